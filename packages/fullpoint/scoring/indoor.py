"""mAP of the boxes found in rooms, from one seeded sample of each."""

from collections.abc import Sequence

import torch

from fullpoint.scoring.base import Scorer
from fullpoint_datasets.prepared import SceneInfo
from fullpoint_datasets.room_objects import objects_of
from fullpoint_evaluation.average_precision import Matches, box_scores, match
from fullpoint_evaluation.scores import Scores


class IndoorScorer(Scorer):
    def judge(self, scenes: Sequence[SceneInfo], condition: str) -> Matches:
        (cloud,) = map(self.data.load, scenes)
        boxes, classes, _ = map(torch.from_numpy, objects_of(cloud))
        return match(self.model.detect(cloud, threshold=0, force=True), boxes, classes)

    def summarise(self, outcomes: Sequence[Matches]) -> Scores:
        return box_scores(outcomes, self.model.classes)
