"""The data of `dvc plots`. Each line's name says what data and budget it is from."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence

from fullpoint.report.figures import density_of, losses_of
from fullpoint.report.stages import TableStage
from fullpoint.results import Result
from fullpoint.tracking.reading import Records
from fullpoint_evaluation.report.charts import Curve, averaged


def density_files(stages: Sequence[TableStage]) -> Iterator[tuple[str, str]]:
    """The name and text of each."""
    for stage in stages:
        curves = {name: density_of(result) for name, result in _by_name(stage).items()}
        if any(curves.values()):
            yield f"{stage.name}.csv", _as_csv(curves, "points", "oa")


def loss_files(stages: Sequence[TableStage], records: Records) -> Iterator[tuple[str, str]]:
    for stage in stages:
        if curves := {name: averaged(curve) for name, curve in losses_of(_by_name(stage), records).items()}:
            yield f"{stage.name}.csv", _as_csv(curves, "training_step", "loss")


def _by_name(stage: TableStage) -> dict[str, Result]:
    return {f"{run} ({one.data} data, {one.budget} budget)": one for run, (one, *_) in stage.results.items()}


def _as_csv(curves: Mapping[str, Curve], x: str, y: str) -> str:
    text = io.StringIO()
    rows = ((name, *point) for name, curve in curves.items() for point in curve.items())
    csv.writer(text, lineterminator="\n").writerows([("run", x, y), *rows])
    return text.getvalue()
