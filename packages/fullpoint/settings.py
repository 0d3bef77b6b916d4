"""What decides a trained model. Every class here checks its values when it is made."""

from dataclasses import asdict, field
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, NonNegativeFloat, PositiveFloat
from pydantic.dataclasses import dataclass

CHECKED = ConfigDict(extra="forbid", allow_inf_nan=False)

Count = Annotated[int, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Precision = Literal["auto", "float32", "bfloat16"]

# Five levels, each a quarter of the last: below this, the deepest batch norm sees a single point.
FEWEST_POINTS = 512


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Recipe:
    """How to train. Moments of the schedule are fractions of its length, so they fit any budget."""

    optimizer: Literal["adamw", "adam", "sgd"]
    learning_rate: PositiveFloat
    rate_factors: dict[str, PositiveFloat] = field(default_factory=dict)  # by the start of a weight's name
    momentum: Fraction = 0.9  # Adam's first beta
    beta2: Fraction = 0.999
    dampening: Fraction = 0.0  # of SGD's momentum
    weight_decay: NonNegativeFloat = 0.0
    gradient_clip: PositiveFloat | None = None  # the most that the norm of all gradients may be
    schedule: Literal["cosine", "steps", "polynomial", "one_cycle"] = "cosine"
    warmup: Fraction = 0.0  # for one_cycle, the rising part
    final_rate: NonNegativeFloat = 0.0  # which the schedule falls towards
    drops: tuple[Fraction, ...] = ()  # where the steps schedule divides the rate by ten
    label_smoothing: Fraction = 0.0
    class_balance: Annotated[float, Field(ge=0, le=1)] = 0.0  # a class weighs its share to minus this power
    signed_normals: bool = True  # without it, a normal that points inwards costs nothing
    # The last part of the run, in which batch norm uses its running statistics, as prediction does. With few
    # crops in a batch, a network otherwise leans on the statistics of each.
    frozen_norms: Fraction = 0.0
    norm_momentum: Annotated[float, Field(gt=0, le=1)] | None = None  # replaces the network's own
    norm_halvings: Annotated[int, Field(ge=0, le=100)] = 0  # of that momentum, at even intervals

    epochs: Count = 1
    visits_per_epoch: Count = 1  # of each scene
    # Any one of these replaces the two above.
    points: Count | None = None
    steps: Count | None = None
    minutes: PositiveFloat | None = None

    voxel_size: NonNegativeFloat = 0.0  # for segmentation
    crop_points: Count  # a crop is one sample: part of a room, a shape or a frame
    crops_per_step: Count = 1
    crops_per_device: Count = 1  # at most. They share batch-norm statistics; accumulation makes up the step
    augmentations: tuple[str, ...] = ()
    visits: Literal["equal", "by_size"] = "equal"  # how the crops are shared among the scenes

    def __post_init__(self) -> None:
        if len(self.lengths) > 1:
            raise ValueError(f"only one of {' and '.join(self.lengths)} should be set")
        if self.final_rate > self.learning_rate:
            raise ValueError("final_rate should not be above learning_rate")
        if self.norm_halvings and self.norm_momentum is None:
            raise ValueError("norm_halvings should come with a norm_momentum")

    @property
    def lengths(self) -> list[str]:
        return [name for name in ("points", "steps", "minutes") if getattr(self, name) is not None]


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Experiment:
    """One model to train: on every split of the data set but `test`."""

    name: str
    budget: str
    dataset: str
    test: str
    task: str = "segmentation"
    network: str
    options: dict[str, JsonValue] = field(default_factory=dict)
    recipe: Recipe
    precision: Precision = "auto"
    seed: Seed = 0
    start_from: str | None = None  # the hash of the weights that training starts from

    def flat_settings(self) -> dict[str, Any]:
        """The settings that take effect, under one level of keys."""
        settings = asdict(self)
        del settings["name"]
        recipe, options = settings.pop("recipe"), settings.pop("options")
        if self.recipe.lengths:
            del recipe["epochs"], recipe["visits_per_epoch"]
        if self.recipe.schedule != "steps":
            del recipe["drops"]
        if self.task != "normals":
            del recipe["signed_normals"]
        del recipe["beta2" if self.recipe.optimizer == "sgd" else "dampening"]
        given = {key: value for key, value in (settings | recipe).items() if value is not None}
        return given | {f"network.{key}": value for key, value in options.items()}


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class TrainingRecord:
    """Where a model came from. It travels in the model's folder and in its results."""

    key: str  # the hash of settings, data and code that names its checkpoint and finds its MLflow run
    experiment: Experiment
    data: str  # generated, partial or complete; own for people's own scans
    parameters: int
    trained_points: int
    steps: int
    skipped_steps: int
    seconds: float

    @property
    def summary(self) -> str:
        skipped = f" {self.skipped_steps} non-finite steps were skipped." if self.skipped_steps else ""
        effort = f"{self.trained_points:,} points in {self.steps:,} steps and {self.seconds:.0f} s"
        return f"Trained on {effort}.{skipped}"

    def metrics(self) -> dict[str, float]:
        return {
            "parameters": self.parameters,
            "points_per_second": round(self.trained_points / self.seconds),
            "train/points": self.trained_points,
            "train/seconds": self.seconds,
            "train/skipped_steps": self.skipped_steps,
        }
