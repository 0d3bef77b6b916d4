"""Training augmentations by name, for rooms and for shapes.

A room is moved before voxel sampling, and only the points kept are displaced and recoloured.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError

Move = Callable[[Generator], np.ndarray]  # draws a (3, 3) linear map
Choice = Callable[[np.ndarray, Generator], np.ndarray]  # among a sample's (n,) rows; all columns follow
Displacement = Callable[[np.ndarray, Generator], np.ndarray]  # of (n, 3) positions; normals stay
Recolouring = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]  # kept (n, 3) and the room's (N, 3)

_IDENTITY = np.eye(3)
_IDENTITY.flags.writeable = False


def rotate_z(rng: Generator, angles: tuple[float, float] = (0, 2 * np.pi)) -> np.ndarray:
    angle = rng.uniform(*angles)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def flip(rng: Generator) -> np.ndarray:
    """Mirror x and y, each half of the time."""
    return np.diag([*rng.choice([-1.0, 1.0], 2), 1.0])


def scale(rng: Generator) -> np.ndarray:
    return _IDENTITY * rng.uniform(0.9, 1.1)


def wide_scale(rng: Generator) -> np.ndarray:
    return _IDENTITY * rng.uniform(0.6, 1.55)


def stretch(rng: Generator) -> np.ndarray:
    """Scale each axis on its own."""
    return _IDENTITY * rng.uniform(2 / 3, 3 / 2, 3)


def point_dropout(rows: np.ndarray, rng: Generator) -> np.ndarray:
    """Overwrite up to seven eighths of the points with the first, so that the count stays."""
    return np.where(rng.random(len(rows), np.float32) < rng.uniform(0, 0.875), rows[0], rows)


def shift(xyz: np.ndarray, rng: Generator) -> np.ndarray:
    offset = rng.uniform(-0.2, 0.2, (1, 3)).astype(xyz.dtype)
    return xyz + offset.repeat(len(xyz), axis=0)  # NumPy is slow to broadcast over rows of three


def jitter(xyz: np.ndarray, rng: Generator, deviation: float = 0.01, limit: float = 0.05) -> np.ndarray:
    return xyz + (deviation * rng.standard_normal(xyz.shape, np.float32)).clip(-limit, limit)


def auto_contrast(rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """One time in five, blend with each channel stretched so that the whole room spans 0..1."""
    if rng.random() >= 0.2:
        return rgb
    low, high = np.array([(channel.min(), channel.max()) for channel in room_rgb.T]).T
    stretched = np.divide(rgb - low, high - low, out=rgb.copy(), where=high > low)
    return rgb + rng.random() * (stretched - rgb)


def colour_shift(rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() >= 0.95:
        return rgb
    return (rgb + rng.uniform(-0.05, 0.05, 3).astype(np.float32)).clip(0, 1)


def colour_jitter(rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() >= 0.95:
        return rgb
    return (rgb + 0.005 * rng.standard_normal(rgb.shape, np.float32)).clip(0, 1)


def hue_saturation(rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Turn the hue by up to half a circle either way, and scale the saturation by 0.8 to 1.2."""
    turn, gain = rng.uniform(-0.5, 0.5), rng.uniform(0.8, 1.2)
    r, g, b = channels = np.ascontiguousarray(rgb.T)
    value = channels.max(axis=0)
    chroma = value - channels.min(axis=0)  # value × saturation
    divisor = np.where(chroma > 0, chroma, 1)
    hue = np.select(
        [r == value, g == value], [(g - b) / divisor, 2 + (b - r) / divisor], 4 + (r - g) / divisor
    )
    phase = hue + 6 * turn + np.array([[5], [3], [1]], np.float32)  # (3, n), in sixths of a circle
    phase -= 6 * np.floor(phase / 6)
    return (value - np.minimum(gain * chroma, value) * np.minimum(phase, 4 - phase).clip(0, 1)).T


MOVES: dict[str, Move] = {
    "rotate_z": rotate_z,
    "turn_slightly": partial(rotate_z, angles=(-np.pi / 36, np.pi / 36)),  # 5° either way
    "flip": flip,
    "scale": scale,
    "wide_scale": wide_scale,
    "stretch": stretch,
}
CHOICES: dict[str, Choice] = {"point_dropout": point_dropout}
DISPLACEMENTS: dict[str, Displacement] = {
    "shift": shift,
    "jitter": jitter,
    "fine_jitter": partial(jitter, deviation=0.005, limit=0.02),  # ScanNet's
}
RECOLOURINGS: dict[str, Recolouring] = {
    "auto_contrast": auto_contrast,
    "colour_shift": colour_shift,
    "colour_jitter": colour_jitter,
    "hue_saturation": hue_saturation,
}

# Each is in the order of application. A room's crop is measured from its corner, which undoes any shift.
FOR_ROOMS = (*MOVES, "jitter", "fine_jitter", *RECOLOURINGS)
FOR_SHAPES = (*MOVES, *DISPLACEMENTS, *CHOICES)


def check_names(names: Sequence[str], offered: Collection[str]) -> None:
    for name in names:
        if name not in offered:
            raise InputError(f"This task has no augmentation {name!r}. Choose from {', '.join(offered)}.")


def draw_move(names: Sequence[str], rng: Generator) -> np.ndarray:
    """The named moves as one (3, 3) matrix."""
    matrix = _IDENTITY
    for name, move in MOVES.items():
        if name in names:
            matrix = move(rng).dot(matrix)
    return matrix


def displace(names: Sequence[str], xyz: np.ndarray, rng: Generator) -> np.ndarray:
    for name, displacement in DISPLACEMENTS.items():
        if name in names:
            xyz = displacement(xyz, rng)
    return xyz


def recolour(names: Sequence[str], rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    for name, recolouring in RECOLOURINGS.items():
        if name in names:
            rgb = recolouring(rgb, room_rgb, rng)
    return rgb
