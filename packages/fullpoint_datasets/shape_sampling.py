"""From a stored shape to the n points that a network takes: in training, at test, and for voting."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import (
    CHOICES,
    FOR_SHAPES,
    MOVES,
    check_names,
    displace,
    draw_move,
    stretch,
)
from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeInfo
from fullpoint_datasets.shapes import Shape, generator_for

VOTES = 10
_VOTE_POOL = 1200 / 1024  # a vote draws its 1,024 points from the 1,200 farthest


def training_shape(
    data: PreparedShapes, info: ShapeInfo, rng: Generator, *, points: int, augmentations: Sequence[str] = ()
) -> Shape:
    """`points` points by the data set's protocol, shuffled and augmented. A shape with fewer repeats some."""
    check_names(augmentations, FOR_SHAPES)
    rows = _draw(data, info, points, points if data.sampling == "first" else info.points, rng)
    shape = data.load(info).take(rows)
    if not MOVES.keys().isdisjoint(augmentations):
        shape = shape.moved(draw_move(augmentations, rng).T)
    shape = Shape(displace(augmentations, shape.xyz, rng), *shape[1:])
    for name, choice in CHOICES.items():
        if name in augmentations:
            shape = shape.take(choice(np.arange(points), rng))
    return shape


def fixed_shape(data: PreparedShapes, info: ShapeInfo, *, points: int) -> Shape:
    """The test sample, which is the same at every call."""
    if data.sampling == "replacement":
        return data.load(info).take(_draw(data, info, points, info.points, generator_for(info.name)))
    _check_count(points)
    return data.load(info).take(np.arange(points) % info.points)


def votes(
    data: PreparedShapes, info: ShapeInfo, *, points: int, count: int = VOTES, seed: int = 0
) -> Iterator[Shape]:
    """Views whose softmax outputs are to be averaged. Each draws anew; all but the first are stretched."""
    rng, shape = generator_for(info.name, seed), data.load(info)
    for vote in range(count):
        view = shape.take(_draw(data, info, points, round(points * _VOTE_POOL), rng))
        yield view.moved(stretch(rng)) if vote else view


def _draw(data: PreparedShapes, info: ShapeInfo, points: int, pool: int, rng: Generator) -> np.ndarray:
    """`points` of the first `pool` rows in random order, or of all rows if the data set replaces them."""
    _check_count(points)
    if data.sampling == "replacement":
        return rng.integers(info.points, size=points)
    pool = min(pool, info.points)
    return rng.permutation(pool)[:points] if pool >= points else rng.permutation(points) % pool


def _check_count(points: int) -> None:
    if points < 1:
        raise InputError(f"points is {points}. Give the number of points in a sample, such as 1024.")
