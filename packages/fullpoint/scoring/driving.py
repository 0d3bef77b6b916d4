"""KITTI's average precision of the boxes found in each frame, against all of its labels."""

from collections.abc import Sequence

import numpy as np

from fullpoint.scoring.base import Scorer
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.kitti.store import FrameInfo
from fullpoint_evaluation.kitti import score_frames
from fullpoint_evaluation.scores import Scores

HEADLINE = "car_moderate_r40"


class DrivingScorer(Scorer):
    def judge(self, scenes: Sequence[FrameInfo], condition: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a frame's label file, and those of its result file."""
        (frame,) = map(self.data.load, scenes)
        cloud = Cloud(frame.points[:, :3], fields={"reflectance": frame.points[:, 3]})
        found = self.model.detect(cloud, threshold=0, force=True)
        types = [self.model.classes[number] for number in found.classes.tolist()]
        return np.array(frame.objects), frame.camera.objects_of(
            found.boxes.numpy(), found.scores.numpy(), types
        )

    def summarise(self, outcomes: Sequence[tuple[np.ndarray, np.ndarray]]) -> Scores:
        labels, results = zip(*outcomes, strict=True)
        scores = score_frames(labels, results)
        figures = scores.figures()
        return Scores(
            {HEADLINE: figures[HEADLINE]} | figures, {"frames": len(outcomes)}, notes=tuple(scores.ceilings())
        )
