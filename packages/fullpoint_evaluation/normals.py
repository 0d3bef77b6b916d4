"""The error of estimated normals, and the classical estimate that a network has to beat."""

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.api import knn
from fullpoint_evaluation.scores import Scores

PLANE_NEIGHBOURS = 16


def normal_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The sums of 1 − cos and of 1 − |cos|, and their count. A true normal of zero is unknown."""
    known = truth.any(axis=1)
    cosines = (predicted[known].astype(np.float64) * truth[known]).sum(axis=1)
    return np.array([(1 - cosines).sum(), (1 - np.abs(cosines)).sum(), len(cosines)])


def normal_scores(errors: np.ndarray, plane_errors: np.ndarray) -> Scores:
    """From `normal_errors` added up, of the network and of `plane_fit`."""
    signed, unsigned, points = errors.tolist()
    if not points:
        raise InputError("No test point has a true normal. Score shapes that have them.")
    if not np.isfinite(signed):
        raise InputError("The network's normals are not finite. Train it again.")
    figures = {
        "normal_error": signed / points,
        "unsigned_normal_error": unsigned / points,
        "plane_fit_error": float(plane_errors[1] / points),
    }
    return Scores(figures, {"points": int(points)})


def plane_fit(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) unsigned normals: the direction in which each point's neighbours spread least."""
    near = xyz[knn(xyz, PLANE_NEIGHBOURS).numpy()].astype(np.float64)
    near -= near.mean(axis=1, keepdims=True)
    return np.linalg.eigh(near.transpose(0, 2, 1) @ near).eigenvectors[:, :, 0]
