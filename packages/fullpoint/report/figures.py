"""Which figures a table gets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from fullpoint.report.stages import TableStage
from fullpoint.results import Result, pool
from fullpoint.tracking.reading import Records
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_evaluation.report.charts import Curve, confusion_chart, density_chart, loss_chart

LOSS = "train/loss"

_CHOSEN = "The test scenes were chosen by their true labels, not by score."
_ROOMS = f"Input, truth and predictions, without the ceiling and the nearest walls. {_CHOSEN}"
_BOXES = f"True boxes, and found ones that score 0.3 or more: the best 40 at most. {_CHOSEN}"
_PARTS = "True parts above, and predicted ones below: the first test shape of the categories with most parts."

# The function of `predictions` that draws a table's models, and its caption.
_PREDICTIONS = {
    "eval_s3dis_area5": ("labelled_rooms", _ROOMS),
    "eval_scannet": ("labelled_rooms", _ROOMS),
    "eval_scannet_detection": ("boxes_in_rooms", _BOXES),
    "eval_kitti": ("boxes_on_roads", _BOXES),
    "eval_shapenet_part": ("parts", _PARTS),
}
_WITH_CONFUSION = ("eval_s3dis_area5", "eval_scannet", "eval_classification", "eval_mlmspt_modelnet40")
_SAME_MODELS = ("eval_density", "eval_perturbations")  # other tables have their training curves


class Folders(NamedTuple):
    model: Callable[[str], Path]  # of a run
    prepared: Callable[[str], Path]  # of a data set


class Drawing(NamedTuple):
    name: str
    caption: str
    shows: Sequence[Result]
    draw: Callable[[], Figure]


def drawings_of(stage: TableStage, folders: Folders, records: Records) -> Iterator[Drawing]:
    """Predictions and confusion matrices are of each panel's last two runs: the papers' own come last."""
    panels = {panel.name: stage.firsts(panel) for panel in stage.table.panels} if stage.table else {}
    panels = {name: firsts for name, firsts in panels.items() if firsts}
    for number, (name, firsts) in enumerate(panels.items(), start=1):
        suffix, start = f"_{number}" * (number > 1), f"{name}. " if name else ""
        last = dict(list(firsts.items())[-2:])
        if stage.name in _PREDICTIONS:
            function, caption = _PREDICTIONS[stage.name]
            draw = partial(_predictions, function, last, folders)
            yield Drawing(f"predictions{suffix}", start + caption, [*last.values()], draw)
        if stage.pools or stage.name in _WITH_CONFUSION:
            shown = {f"{len(firsts)} folds pooled": pool([*firsts.values()])} if stage.pools else last
            if matrices := {label: one.scores for label, one in shown.items() if one.scores.confusion}:
                caption = f"{start}Confusion, in percent of each true class."
                yield Drawing(
                    f"confusion{suffix}", caption, [*shown.values()], partial(confusion_chart, matrices)
                )
        if curves := _those_with_any({label: density_of(one) for label, one in firsts.items()}):
            caption = f"{start}Accuracy as the test shapes are thinned."
            yield Drawing(f"density{suffix}", caption, [*firsts.values()], partial(density_chart, curves))

    losses = {name: losses_of(firsts, records) for name, firsts in panels.items()}
    if stage.name not in _SAME_MODELS and any(losses.values()):
        shows = [result for firsts in panels.values() for result in firsts.values()]
        draw = partial(loss_chart, {name: curves for name, curves in losses.items() if curves})
        yield Drawing("loss", "Training curves, from MLflow.", shows, draw)


def density_of(result: Result) -> Curve:
    figures = result.scores.figures.items()
    return {int(key.rpartition("_")[2]): value for key, value in figures if key.startswith("oa_at_")}


def losses_of(results: Mapping[str, Result], records: Records) -> dict[str, Curve]:
    return _those_with_any({label: records.curve(one.models[0].key, LOSS) for label, one in results.items()})


def _those_with_any(curves: Mapping[str, Curve]) -> dict[str, Curve]:
    return {label: curve for label, curve in curves.items() if curve}


def _predictions(function: str, results: Mapping[str, Result], folders: Folders) -> Figure:
    from fullpoint.models import load  # with torch, which a report of tables alone does not wait for
    from fullpoint.report import predictions

    *_, last = (result.models[0] for result in results.values())
    data = DATA_SETS[last.experiment.dataset].open(folders.prepared(last.experiment.dataset))
    models = {}
    for label, result in results.items():
        record = result.models[0]
        # On the CPU, because a GPU may be full of the next run's training.
        models[label] = load(folders.model(record.experiment.name), device="cpu", precision="float32")
        if models[label].card.training.key != record.key or data.kind != record.data:
            raise InputError(f"{record.experiment.name} has another model or other data than its result.")
        if (record.experiment.dataset, record.experiment.test) != (
            last.experiment.dataset,
            last.experiment.test,
        ):
            raise InputError(f"{record.experiment.name} and {last.experiment.name} test on different scenes.")
    scenes = [scene for scene in data.scenes if scene.split == last.experiment.test]
    return getattr(predictions, function)(models, data, scenes)
