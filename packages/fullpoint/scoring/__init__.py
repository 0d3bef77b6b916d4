"""Scoring a model on the split that it never saw."""

from collections.abc import Sequence
from typing import Any

from fullpoint.hardware import naming_the_cure_for_memory
from fullpoint.models import TrainedModel
from fullpoint.progress import progress_report
from fullpoint.scoring.base import PLAIN, Scorer
from fullpoint.tasks import class_of
from fullpoint.team import current_team
from fullpoint_core.errors import InputError
from fullpoint_evaluation.scores import Scores

_LESS_MEMORY = "Close other programs, set device to cpu, or train with fewer crop_points"


def score(
    model: TrainedModel, data: Any, probe: str | None = None, *, split: str | None = None, **options: Any
) -> Scores:
    """By the benchmark's protocol, on the model's test split unless another is named.

    A probe gives one figure for each of its conditions, such as `oa_at_512`. `options` go to the scorer.
    """
    experiment = model.card.training.experiment
    scorer: Scorer = class_of("scoring", experiment)(model, data, **options)
    split = split or experiment.test
    scenes = [scene for scene in data.scenes if scene.split == split]
    if not scenes:
        raise InputError(f"The data has no split {split!r}. Give the data that trained the model.")
    if probe is None:
        return _under(PLAIN, scorer, scenes, f"Scoring {split}")
    if probe not in scorer.probes:
        known = ", ".join(scorer.probes) or "none"
        raise InputError(f"There is no probe {probe!r} for {experiment.task}. Its probes: {known}.")

    figures = {}
    for condition in scorer.conditions_of(probe):
        scores = _under(condition, scorer, scenes, f"Scoring {split} ({condition})")
        name, value = next(iter(scores.figures.items()))
        figures[f"{name}_{condition}"] = value
    return Scores(figures, scores.counts, notes=scorer.notes_on(probe))


def _under(condition: str, scorer: Scorer, scenes: Sequence[Any], title: str) -> Scores:
    """Processes take the groups in turn. Those are the same for any team, so the result is too."""
    team, size = current_team(), scorer.group_size
    groups = [scenes[start : start + size] for start in range(0, len(scenes), size)]
    own, outcomes = groups[team.rank :: team.size], []
    with progress_report(title, len(own)) as progress, naming_the_cure_for_memory(_LESS_MEMORY):
        for group in own:
            outcomes.append(scorer.judge(group, condition))
            progress.advance()
    shares = team.gathered(outcomes)
    return scorer.summarise(
        [shares[number % team.size][number // team.size] for number in range(len(groups))]
    )
