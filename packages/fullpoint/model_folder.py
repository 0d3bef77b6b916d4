"""A trained model on disk: its weights, and all else that is needed to use them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
import torch
from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat
from pydantic.dataclasses import dataclass
from torch.overrides import TorchFunctionMode

from fullpoint.documents import Format
from fullpoint.networks import create_model, design_of
from fullpoint.settings import CHECKED, Count, TrainingRecord
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import replacing_file, sole_writer
from fullpoint_datasets.inputs import Inputs

FORMAT = Format("fullpoint-model", version=2)
CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
_FREE_OPTIONS = ("path", "engine")  # they choose how the same function is computed

Code = Annotated[int, Field(ge=0, lt=2**31)]


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Architecture:
    network: str
    task: str
    in_channels: NonNegativeInt
    classes: Count
    options: dict[str, JsonValue]

    def with_defaults(self, **options: JsonValue) -> "Architecture":
        """For those of the options that the network has."""
        design = design_of(self.network, self.options)
        known = {name: value for name, value in options.items() if hasattr(design, name)}
        return replace(self, options=known | self.options)

    def build(self) -> Any:
        design_of(self.network, self.options)  # names an option that would clash with the arguments below
        return create_model(
            self.network, task=self.task, in_channels=self.in_channels, classes=self.classes, **self.options
        )


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Preprocessing:
    voxel_size: NonNegativeFloat = 0.0  # for segmentation
    crop_points: Count
    inputs: Inputs
    spacing: PositiveFloat | None = None  # of the training data, against which other scans are checked


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Labelling:
    """How the classes are written in people's files."""

    codes: tuple[Code, ...]  # one for each class, ascending
    field: str | None = None  # where the training files held them
    ignored: tuple[int, ...] = ()
    categories: dict[str, tuple[Code, ...]] = Field(default_factory=dict)  # for parts: the classes of each


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class ModelCard:
    architecture: Architecture
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    labelling: Labelling
    training: TrainingRecord

    def __post_init__(self) -> None:
        if not self.architecture.classes == len(set(self.classes)) == len(set(self.labelling.codes)):
            raise ValueError("every output should have a class name and a code of its own")
        if list(self.labelling.codes) != sorted(self.labelling.codes):
            raise ValueError("the codes should ascend")
        if self.architecture.in_channels != self.preprocessing.inputs.channels:
            raise ValueError("in_channels should match the inputs")
        if self.architecture.task != self.training.experiment.task:
            raise ValueError("the architecture and the experiment should name the same task")
        if self.architecture.task == "segmentation" and not self.preprocessing.voxel_size:
            raise ValueError("voxel_size should be positive")

    @property
    def names_by_code(self) -> dict[int, str]:
        return dict(zip(self.labelling.codes, self.classes, strict=True))


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, torch.Tensor]) -> None:
    """The card goes before the weights change and comes back last, so it never describes other weights."""
    content = safetensors.torch.save({name: values.contiguous() for name, values in weights.items()})
    with sole_writer(folder / CARD_FILE):
        with replacing_file(folder / WEIGHTS_FILE) as temporary:
            temporary.write_bytes(content)
            (folder / CARD_FILE).unlink(missing_ok=True)
        FORMAT.write_json(folder / CARD_FILE, card)


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD_FILE).is_file():
        raise InputError(f"{folder} is not a model. Give the folder that holds {CARD_FILE}.")
    return FORMAT.read_json(folder / CARD_FILE, ModelCard)


def read_model(folder: Path, options: Mapping[str, Any] | None = None) -> tuple[ModelCard, Any]:
    card = read_card(folder)
    if unknown := sorted((options or {}).keys() - _FREE_OPTIONS):
        raise InputError(f"A trained model cannot change {unknown[0]}, only {' or '.join(_FREE_OPTIONS)}.")
    saved = {name: value for name, value in card.architecture.options.items() if name != "engine"}
    architecture = replace(card.architecture, options={**saved, **(options or {})})  # it may be absent here
    weights = read_weights(folder)
    try:
        with _NoLargerThan(weights):
            network = architecture.build()
        network.load_state_dict(weights)
    except (RuntimeError, TypeError, OverflowError) as error:  # the last two for sizes beyond 64 bits
        raise _bad_weights(folder) from error
    return card, network.eval()


class _NoLargerThan(TorchFunctionMode):
    """Stops a network from being built far past its weights: a few digits in a card could take all memory."""

    def __init__(self, weights: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self._room = 4 * sum(values.numel() for values in weights.values())

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.empty:  # as every weight begins, before it takes any memory
            self._room -= result.numel()
        if self._room < 0:
            raise RuntimeError("the card describes a larger network")
        return result


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(folder / WEIGHTS_FILE)
    except (OSError, safetensors.SafetensorError) as error:
        raise _bad_weights(folder) from error


def _bad_weights(folder: Path) -> InputError:
    return InputError(
        f"{folder / WEIGHTS_FILE} is missing, damaged or from another model. Copy the folder again."
    )
