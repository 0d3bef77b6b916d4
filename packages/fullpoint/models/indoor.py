"""A trained detector of the objects in a room."""

import numpy as np

from fullpoint.models.detector import Detector, View
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.room_objects import draw_points, heights_of

WIDEST_ROOM = 50.0  # metres. A fixed number of points says nothing about anything much larger


class IndoorDetector(Detector):
    """Takes one room with z up. Its boxes follow the axes, so the walls should too."""

    def view(self, cloud: Cloud, rng: np.random.Generator, force: bool) -> View:
        preprocessing = self.card.preprocessing
        rows, origin = draw_points(cloud.xyz, preprocessing.crop_points, rng)
        pos = (cloud.xyz.take(rows, axis=0) - origin).astype(np.float32)
        width = 2 * np.median(np.abs(pos).max(1))
        if width > WIDEST_ROOM and not force:
            raise InputError(
                f"The cloud is over {width:.0f} m wide, and this model learned from single rooms. If it is "
                "not in metres, say so with --units. If it is, cut it into rooms, or use --force."
            )
        return View(pos, heights_of(pos, preprocessing.inputs), origin)
