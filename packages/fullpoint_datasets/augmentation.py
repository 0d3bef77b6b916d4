"""Training augmentations. Moves come before voxel sampling; only the points kept are recoloured."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError

Move = Callable[[Generator], np.ndarray]  # draws a (3, 3) linear map
Recolouring = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]  # kept (n, 3) and the room's (N, 3)


def rotate_z(rng: Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def flip(rng: Generator) -> np.ndarray:
    """Mirror x and y, each half of the time."""
    return np.diag([*rng.choice([-1.0, 1.0], 2), 1.0])


def scale(rng: Generator) -> np.ndarray:
    return np.eye(3) * rng.uniform(0.9, 1.1)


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


MOVES: dict[str, Move] = {"rotate_z": rotate_z, "flip": flip, "scale": scale}
RECOLOURINGS: dict[str, Recolouring] = {
    "auto_contrast": auto_contrast,
    "colour_shift": colour_shift,
    "colour_jitter": colour_jitter,
    "hue_saturation": hue_saturation,
}
AUGMENTATIONS: dict[str, Move | Recolouring] = {**MOVES, **RECOLOURINGS}  # in the order of application


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if name not in AUGMENTATIONS:
            raise InputError(f"There is no augmentation {name!r}. Choose from: {', '.join(AUGMENTATIONS)}.")


def draw_move(names: Sequence[str], rng: Generator) -> np.ndarray:
    """The named moves as one (3, 3) matrix."""
    matrix = np.eye(3)
    for name, move in MOVES.items():
        if name in names:
            matrix = move(rng) @ matrix
    return matrix


def recolour(names: Sequence[str], rgb: np.ndarray, room_rgb: np.ndarray, rng: Generator) -> np.ndarray:
    for name, recolouring in RECOLOURINGS.items():
        if name in names:
            rgb = recolouring(rgb, room_rgb, rng)
    return rgb
