"""What dvc.yaml says that a stage needs, so that a table names its runs in one place."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fullpoint.params import Params, read_yaml
from fullpoint.repeats import read_repeats
from fullpoint.results import Result
from fullpoint_core.errors import InputError
from pipelines.stage import result_file

PROBES = ("voting", "density", "perturbations")

_RESULT = re.compile(r"out/\$\{budget\}/([^/$]+)/(\w+)\.json")


def read_stages() -> dict[str, dict[str, Any]]:
    return read_yaml(Path("dvc.yaml"))["stages"]


def results_of(table: str) -> list[tuple[str, str]]:
    """The run of each result that a stage depends on, and the file's stem: `result`, or a probe."""
    if results := results_in(read_stages().get(table, {})):
        return results
    raise InputError(f"dvc.yaml has no stage {table} that depends on out/${{budget}}/RUN/result.json.")


def read_results(table: str, budget: str, *, skip_missing: bool = False) -> dict[str, list[Result]]:
    """Of each run of a table: every seed's results, in the order of the stage's dependencies."""
    results: dict[str, list[Result]] = {}
    for run, stem in results_of(table):
        if (path := result_file(budget, run, stem)).exists() or not skip_missing:
            results.setdefault(run, []).extend(read_repeats(path))
    return results


def results_so_far(table: str, budget: str) -> dict[str, list[Result]]:
    return read_results(table, budget, skip_missing=True)


def results_in(stage: dict[str, Any]) -> list[tuple[str, str]]:
    matches = (_RESULT.fullmatch(path) for path in stage.get("deps", ()))
    return [(match[1], match[2]) for match in matches if match]


@dataclass
class Needs:
    runs: dict[str, list[str]] = field(default_factory=dict)  # with the stages of each, in order
    data: list[str] = field(default_factory=list)
    folds: list[list[str]] = field(default_factory=list)  # runs that are pooled

    def add(self, run: str, group: str) -> None:
        self.runs[run] = list(dict.fromkeys([*self.runs.get(run, ()), f"train@{run}", f"{group}@{run}"]))


def needs_of(arguments: list[str], params: Params) -> Needs:
    """What the stages among DVC's arguments depend on. For none, or the report, that is everything."""
    stages, needs = read_stages(), Needs()
    named = (argument.removeprefix("dvc.yaml:").partition("@")[::2] for argument in arguments)
    targets = [pair for pair in named if pair[0] in stages]
    if not targets or ("report", "") in targets:
        targets = [(name, "") for name in stages]
    for name, member in targets:
        each = stages[name].get("foreach", ())
        if each == "${data}":
            needs.data += [key for key in params.data if member in ("", key) and name != "generate"]
        elif each == "${runs}" or name in PROBES:
            for run in [member] if member else params.runs if each == "${runs}" else each:
                needs.add(run, name)
        results = results_in(stages[name])
        for run, stem in results:
            needs.add(run, "evaluate" if stem == "result" else stem)
        if "pipelines.pool" in stages[name].get("cmd", ""):
            needs.folds.append([run for run, _ in results])
    needs.data = list(dict.fromkeys(needs.data + [params.experiment(run).dataset for run in needs.runs]))
    return needs
