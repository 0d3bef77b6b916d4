"""params.yaml: read, checked as a whole, and resolved into experiments."""

from collections.abc import Collection
from dataclasses import field
from pathlib import Path
from typing import Any

import yaml
from pydantic import JsonValue, PositiveFloat
from pydantic.dataclasses import dataclass

from fullpoint.settings import CHECKED, Count, Experiment, Precision, Recipe, Seed
from fullpoint.validation import suggestion, validated
from fullpoint_core.errors import InputError

FILE = "params.yaml"

Section = dict[str, Any]


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class DataFolders:
    s3dis: Path


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class GeneratedRooms:
    rooms_per_area: Count
    spacing: PositiveFloat
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class GeneratedData:
    s3dis: GeneratedRooms


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Run:
    data: str
    test: str
    network: str
    recipe: str
    seed: Seed = 0
    options: dict[str, JsonValue] = field(default_factory=dict)
    changes: Section = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, config=CHECKED)
class Params:
    budget: str
    data: DataFolders
    device: str
    precision: Precision
    runs: dict[str, Section]
    recipes: dict[str, Section]
    budgets: dict[str, dict[str, Section]]
    generated: dict[str, GeneratedData]

    def experiment(self, name: str) -> Experiment:
        """The run's recipe, changed by the budget and then by the run itself."""
        _require_choice("the run", name, self.runs)
        run = validated(Run, self.runs[name], FILE, f"runs.{name}")
        _require_choice(f"runs.{name}.data", run.data, vars(self.data))
        _require_choice(f"runs.{name}.recipe", run.recipe, self.recipes)
        budget = self.budgets[self.budget]
        if run.recipe not in budget:
            raise InputError(
                f"{FILE}: budgets.{self.budget}.{run.recipe} is missing. "
                f"Add `{run.recipe}: {{}}` there to train the recipe as it is."
            )
        recipe = _changed(_changed(self.recipes[run.recipe], budget[run.recipe]), run.changes)
        return Experiment(
            name=name,
            budget=self.budget,
            dataset=run.data,
            test=run.test,
            network=run.network,
            options=run.options,
            recipe=validated(Recipe, recipe, FILE, f"runs.{name}.changes"),
            precision=self.precision,
            seed=run.seed,
        )


def read_params(path: Path = Path(FILE)) -> Params:
    try:
        values = yaml.safe_load(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"There is no {path.absolute()}. Run this in the project's folder.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{FILE} is not valid YAML: {error}") from None
    params = validated(Params, values, FILE)

    # Sections that today's budget does not use are checked too: a slip should not wait for the long run.
    _require_choice("budget", params.budget, params.budgets)
    if params.budget not in params.generated:
        raise InputError(f"{FILE}: generated.{params.budget} is missing. Copy another budget's entry.")
    for name, recipe in params.recipes.items():
        validated(Recipe, recipe, FILE, f"recipes.{name}")
    for budget, changed_recipes in params.budgets.items():
        for name, changes in changed_recipes.items():
            _require_choice(f"a recipe under budgets.{budget}", name, params.recipes)
            validated(Recipe, _changed(params.recipes[name], changes), FILE, f"budgets.{budget}.{name}")
    for name in params.runs:
        params.experiment(name)
    return params


def _changed(recipe: Section, changes: Section) -> Section:
    """A new length replaces the old one, in whatever unit each is given."""
    overriding = {"points", "steps", "minutes"}
    if changes.keys() & {*overriding, "epochs", "visits_per_epoch"}:
        recipe = {key: value for key, value in recipe.items() if key not in overriding}
    return recipe | changes


def _require_choice(what: str, choice: str, known: Collection[str]) -> None:
    if choice not in known:
        raise InputError(f"{FILE}: {what} is {choice!r}, which is unknown. {suggestion(choice, known)}")
