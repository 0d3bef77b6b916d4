"""mIoU over every original point of the scenes."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from fullpoint.models.rooms import Model
from fullpoint.scoring.base import PLAIN, Scorer
from fullpoint_datasets.perturbations import PERTURBATIONS
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo
from fullpoint_evaluation.confusion import confusion_matrix
from fullpoint_evaluation.scores import Scores, segmentation_scores


class RoomScorer(Scorer):
    """By the full fragment protocol, unless `quick`."""

    probes: ClassVar[Mapping[str, Sequence[str]]] = {"perturbations": list(PERTURBATIONS)}

    def __init__(self, model: Model, data: PreparedScenes, quick: bool = False) -> None:
        super().__init__(model, data)
        self.quick = quick

    def judge(self, scenes: Sequence[SceneInfo], condition: str) -> np.ndarray:
        (cloud,) = map(self.data.load, scenes)
        if condition == PLAIN:
            codes = self.model.predict(cloud, quick=self.quick, force=True).labels
            predicted = np.searchsorted(self.model.codes, codes)
        else:
            predicted = self.model.predictor.by_fragments(cloud, condition).argmax(axis=1)
        return confusion_matrix(cloud.fields["label"], predicted, len(self.model.classes))

    def summarise(self, outcomes: Sequence[np.ndarray]) -> Scores:
        return segmentation_scores(np.sum(outcomes, axis=0), self.model.classes)
