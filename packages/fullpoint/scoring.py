"""Scoring a model on the split that it never saw."""

import numpy as np

from fullpoint.prediction import Model
from fullpoint.progress import progress_report
from fullpoint.results import Result
from fullpoint_datasets.prepared import PreparedScenes
from fullpoint_evaluation.confusion import confusion_matrix


def score(model: Model, data: PreparedScenes, *, quick: bool = False) -> Result:
    """Every point of the model's test split, by the full fragment protocol unless `quick`."""
    training = model.card.training
    scenes = [scene for scene in data.scenes if scene.split == training.experiment.test]
    classes = len(model.classes)
    confusion = np.zeros((classes, classes), np.int64)
    with progress_report(f"Scoring {training.experiment.test}", len(scenes)) as progress:
        for scene in scenes:
            cloud = data.load(scene)
            predicted = np.searchsorted(model.codes, model.predict(cloud, quick=quick, force=True).labels)
            confusion += confusion_matrix(cloud.fields["label"], predicted, classes)
            progress.advance()
    return Result.of(confusion, model.classes, [training])
