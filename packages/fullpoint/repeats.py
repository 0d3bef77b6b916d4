"""The same run from several seeds: the mean and spread of its figures, and the file that holds them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from fullpoint.documents import Format, json_in
from fullpoint.results import Result
from fullpoint.validation import validated
from fullpoint_core.errors import InputError

FORMAT = Format("fullpoint-repeats", version=1)


def by_seed(results: Iterable[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.seed].append(result)
    return list(groups.values())


def check_same_seeds(seeds_of_folds: Mapping[str, Sequence[int]]) -> None:
    (first, expected), *others = seeds_of_folds.items()
    for fold, seeds in others:
        if set(seeds) != set(expected):
            raise InputError(f"{fold} and {first} differ in seeds. Give all the folds the same ones.")


def mean_and_spread(repeats: Sequence[Mapping[str, float]]) -> tuple[dict[str, float], dict[str, float]]:
    """The spread is the sample standard deviation, of the figures that two or more repeats have."""
    values = defaultdict(list)
    for figures in repeats:
        for key, figure in figures.items():
            values[key].append(figure)
    mean = {key: fmean(own) for key, own in values.items()}
    return mean, {key: stdev(own) for key, own in values.items() if len(own) > 1}


def write_repeats(path: Path, results: Sequence[Result]) -> None:
    """One result for each seed. A single one makes a plain result file."""
    first, *others = results
    if not others:
        return first.write(path)
    mean, spread = mean_and_spread([result.scores.figures for result in results])
    about = {"seeds": len(results), "parameters": first.parameters, "data": first.data}
    documents = [result.document() for result in results]
    FORMAT.write_json(path, mean | {"spread": spread, **about, "budget": first.budget, "results": documents})


def read_repeats(path: Path) -> list[Result]:
    document = json_in(path)
    if not (isinstance(document, dict) and document.get("format") == FORMAT.name):
        return [Result.read(path)]
    documents = FORMAT.content_of(document, path).get("results")
    if not documents:
        raise InputError(f"{path} holds no results. Make it again.")
    return [Result.parse(one, path) for one in validated(list[dict[str, Any]], documents, path, "results")]
