"""mIoU over every original point of the scenes."""

from collections.abc import Sequence

import numpy as np

from fullpoint.prediction import Model
from fullpoint.scoring.base import Scorer
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo
from fullpoint_evaluation.confusion import confusion_matrix
from fullpoint_evaluation.scores import Scores, segmentation_scores


class RoomScorer(Scorer):
    """By the full fragment protocol, unless `quick`."""

    def __init__(self, model: Model, data: PreparedScenes, quick: bool = False) -> None:
        super().__init__(model, data)
        self.quick = quick

    def judge(self, scenes: Sequence[SceneInfo], condition: str) -> np.ndarray:
        (cloud,) = map(self.data.load, scenes)
        codes = self.model.predict(cloud, quick=self.quick, force=True).labels
        predicted = np.searchsorted(self.model.codes, codes)
        return confusion_matrix(cloud.fields["label"], predicted, len(self.model.classes))

    def summarise(self, outcomes: Sequence[np.ndarray]) -> Scores:
        return segmentation_scores(np.sum(outcomes, axis=0), self.model.classes)
