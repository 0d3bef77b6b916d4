"""A trained detector of cars, pedestrians and cyclists."""

import numpy as np

from fullpoint.models.detector import Detector, View
from fullpoint.networks import design_of
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.kitti.sampling import sampled_points

REFLECTANCE_FIELDS = "reflectance", "intensity"
BEYOND_ANY_SCANNER = 1000.0  # metres


class DrivingDetector(Detector):
    """Takes one sweep in the scanner's own frame: x forward, y left, z up."""

    def view(self, cloud: Cloud, rng: np.random.Generator, force: bool) -> View:
        nearest = np.abs(cloud.xyz).max(1).min()
        if nearest > BEYOND_ANY_SCANNER and not force:
            raise InputError(
                f"The nearest point is {nearest:,.0f} m from the origin, where the scanner should be. "
                "Give one sweep in the scanner's frame, with x forward and z up. If it is not in metres, "
                "say so with --units."
            )
        architecture, points = self.card.architecture, self.card.preprocessing.crop_points
        design = design_of(architecture.network, architecture.options)
        pos, features = sampled_points(
            np.column_stack([cloud.xyz, reflectance_of(cloud, force)]),
            rng,
            points=points if design.repeats_points else None,
            extent=design.extent,
        )
        return View(pos[:points], features[:points], np.zeros(3))


def reflectance_of(cloud: Cloud, force: bool) -> np.ndarray:
    """In 0..1. Larger values are read as 8 bits, or as 16 if they need them."""
    values = next((field for name, field in cloud.fields.items() if name.lower() in REFLECTANCE_FIELDS), None)
    if values is None:
        if force:
            return np.zeros(len(cloud))
        raise InputError(
            f"This model reads each point's {' or '.join(REFLECTANCE_FIELDS)}, and the cloud has neither. "
            "Export it with that field, or use --force to go on with zeros."
        )
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    most = values.max()
    return (values / (1 if most <= 1 else 255 if most <= 255 else 65535)).clip(0, 1)
