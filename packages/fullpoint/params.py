"""params.yaml: read, checked as a whole, and resolved into experiments."""

from collections.abc import Collection
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field, JsonValue, PositiveFloat
from pydantic.dataclasses import dataclass

from fullpoint.networks import add_network, network_names
from fullpoint.settings import CHECKED, Experiment, Precision, Recipe, Seed
from fullpoint.validation import suggestion, validated
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS

FILE = "params.yaml"
NETWORKS = Path("networks")  # the project's own, one to a file
FULL_BUDGET = "paper"  # the recipes as they stand

Section = dict[str, Any]
Options = dict[str, JsonValue]
Seeds = Annotated[list[Seed], Field(min_length=1)]


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Run:
    data: str
    task: str | None = None  # left out, the data set's first
    test: str
    network: str
    recipe: str
    seeds: Seeds | None = None  # left out, those at the top of the file
    options: Options = field(default_factory=dict)
    changes: Section = field(default_factory=dict)
    times: dict[str, PositiveFloat] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Params:
    budget: str
    seeds: Seeds = field(default_factory=lambda: [0])
    data: dict[str, Path]
    device: str
    precision: Precision
    launcher: str = ""
    runs: dict[str, Section]
    recipes: dict[str, Section]
    budgets: dict[str, dict[str, Section]]
    generated: dict[str, dict[str, dict[str, int | float]]]

    def seeds_of(self, name: str) -> list[int]:
        seeds = self._run(name).seeds or self.seeds
        if len(set(seeds)) < len(seeds):
            raise InputError(f"{FILE}: the seeds {seeds} would count one model twice. Give each one once.")
        return seeds

    def repeats(self, name: str) -> list[Experiment]:
        """The run, from each of its seeds."""
        first = self.experiment(name)
        return [replace(first, seed=seed) for seed in self.seeds_of(name)]

    def experiment(self, name: str) -> Experiment:
        """The run's recipe and network, changed by the budget and then by the run, with its first seed."""
        run, where = self._run(name), f"runs.{name}"
        _require_choice(f"{where}.data", run.data, self.data)
        _require_choice(f"{where}.recipe", run.recipe, self.recipes)
        _require_choice(f"{where}.network", run.network, network_names())
        tasks = DATA_SETS[run.data].tasks
        _require_choice(f"{where}.task, for {run.data},", run.task or tasks[0], tasks)

        if run.recipe not in self.budgets[self.budget] and self.budget != FULL_BUDGET:
            raise InputError(
                f"{FILE}: budgets.{self.budget}.{run.recipe} is missing. "
                f"Add `{run.recipe}: {{}}` there to train the recipe as it is."
            )
        recipe, options = self.recipe_within(self.budget, run.recipe)
        recipe, options = _changed(recipe, run.changes), options | run.options
        for key, factor in run.times.items():
            _multiply(options if key in options else recipe, key, factor, where)
        return Experiment(
            name=name,
            budget=self.budget,
            dataset=run.data,
            task=run.task or tasks[0],
            test=run.test,
            network=run.network,
            options=options,
            recipe=validated(Recipe, recipe, FILE, f"{where}.changes"),
            precision=self.precision,
            seed=self.seeds_of(name)[0],
        )

    def _run(self, name: str) -> Run:
        _require_choice("the run", name, self.runs)
        return validated(Run, self.runs[name], FILE, f"runs.{name}")

    def recipe_within(self, budget: str, name: str) -> tuple[Section, Options]:
        """A recipe as a budget changes it, and apart from it the options that both give the network."""
        recipe, options = _apart(self.recipes[name], f"recipes.{name}")
        changes, smaller = _apart(self.budgets[budget].get(name, {}), f"budgets.{budget}.{name}")
        return _changed(recipe, changes), options | smaller

    def stand_in(self, key: str) -> dict[str, int | float]:
        """The arguments of a data set's generator at this budget."""
        if self.budget not in self.generated.get(key, {}):
            raise InputError(
                f"{FILE}: generated.{key}.{self.budget} is missing. Copy another budget's entry."
            )
        return self.generated[key][self.budget]


def read_params(path: Path = Path(FILE)) -> Params:
    params = validated(Params, read_yaml(path), FILE)
    for file in sorted(set(NETWORKS.glob("*.py")) - {NETWORKS / "__init__.py"}):
        if file.stem.isidentifier() or any(run.get("network") == file.stem for run in params.runs.values()):
            add_network(file)  # a stray "layer copy.py" stops nothing

    # Sections that today's budget does not use are checked too: a slip should not wait for the long run.
    _require_choice("budget", params.budget, params.budgets)
    for section, keys in ("data", params.data), ("generated", params.generated):
        for key in keys:
            _require_choice(f"a key under {section}", key, DATA_SETS)
    for key in params.data:
        params.stand_in(key)
    for name, recipe in params.recipes.items():
        validated(Recipe, _apart(recipe, f"recipes.{name}")[0], FILE, f"recipes.{name}")
    for budget, entries in params.budgets.items():
        for name in entries:
            _require_choice(f"a recipe under budgets.{budget}", name, params.recipes)
            validated(Recipe, params.recipe_within(budget, name)[0], FILE, f"budgets.{budget}.{name}")
    for name in params.runs:
        params.experiment(name)
    return params


def read_yaml(path: Path) -> Any:
    try:
        # The loader in C, where there is one, saves every stage a tenth of a second.
        return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except FileNotFoundError:
        raise InputError(f"There is no {path.absolute()}. Run this in the project's folder.") from None
    except OSError:
        raise
    except Exception as error:  # a value that looks like a date or a number fails with Python's own errors
        raise InputError(f"{path.name} is not valid YAML: {error}") from None


def _apart(entry: Section, where: str) -> tuple[Section, Options]:
    changes = dict(entry)
    return changes, validated(Options, changes.pop("options", {}), FILE, f"{where}.options")


def _changed(recipe: Section, changes: Section) -> Section:
    """A new length replaces the old one, in whatever unit each is given."""
    overriding = {"points", "steps", "minutes"}
    if changes.keys() & {*overriding, "epochs", "visits_per_epoch"}:
        recipe = {key: value for key, value in recipe.items() if key not in overriding}
    return recipe | changes


def _multiply(settings: Section, key: str, factor: float, where: str) -> None:
    numbers = [name for name, value in settings.items() if type(value) in (int, float)]
    _require_choice(f"a key under {where}.times", key, numbers)
    product = round(settings[key] * factor, 12)
    settings[key] = int(product) if isinstance(settings[key], int) and product.is_integer() else product


def _require_choice(what: str, choice: str, known: Collection[str]) -> None:
    if choice not in known:
        raise InputError(f"{FILE}: {what} is {choice!r}, which is unknown. {suggestion(choice, known)}")
