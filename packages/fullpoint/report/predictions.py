"""What trained models say of a few test scenes, drawn beside the truth.

Scenes are chosen by their true labels alone, never by how well a model does on them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from fullpoint.models.detector import THRESHOLD
from fullpoint_core.geometry.boxes_plain import box_corners
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.room_objects import objects_of
from fullpoint_datasets.shape_sampling import fixed_shape
from fullpoint_evaluation.report.charts import PALETTE, colour_of
from fullpoint_evaluation.report.clouds import Shot, View, cloud_chart, panel_size

Models = Mapping[str, Any]  # by their label

_SCENES, _CANDIDATES, _SHAPES, _MOST_BOXES = 2, 24, 6, 40
_UNLABELLED = "#d9dce1"
_QUIET = {"wall": "#b9cbe3", "floor": "#e3d9c6", "ceiling": "#f0e8a0", "clutter": "#6f7887"}  # most points
_NEAR_WALLS, _TOP = 0.3, 0.9  # metres, and a share of the height: what is cut away to see into a room
_AHEAD, _ASIDE = 48.0, 16.0  # metres of road that are drawn


def labelled_rooms(models: Models, data: Any, scenes: Sequence[Any]) -> Figure:
    colours = _class_colours(data.classes) | {"unlabelled": _UNLABELLED}  # the last, where the label −1 leads
    table, rows, seen = _rgb(list(colours.values())), [], set()
    for scene in _richest(scenes, lambda scene: len(np.unique(data.load(scene).fields["label"]))):
        cloud = data.load(scene)
        labels = {"Truth": cloud.fields["label"]} | {
            label: np.searchsorted(model.codes, model.predict(cloud, force=True).labels)
            for label, model in models.items()
        }
        kept, view = _into_room(cloud.xyz, columns=len(labels) + 1)
        rows.append([Shot(scene.name, view, _own_colours(cloud)[kept])])
        rows[-1] += [Shot(title, view, table[values[kept]]) for title, values in labels.items()]
        seen |= {int(number) % len(table) for values in labels.values() for number in np.unique(values[kept])}
    return cloud_chart(rows, {name: colours[name] for place, name in enumerate(colours) if place in seen})


def boxes_in_rooms(models: Models, data: Any, scenes: Sequence[Any]) -> Figure:
    def staged(scene: Any) -> tuple[Cloud, Shot, np.ndarray, np.ndarray]:
        cloud = data.load(scene)
        kept, view = _into_room(cloud.xyz, columns=len(models) + 1)
        return cloud, Shot(scene.name, view, 0.55 + 0.45 * _own_colours(cloud)[kept]), *objects_of(cloud)[:2]

    return _with_boxes(models, _richest(scenes, lambda scene: len(objects_of(data.load(scene))[0])), staged)


def boxes_on_roads(models: Models, data: Any, scenes: Sequence[Any]) -> Figure:
    def staged(scene: Any) -> tuple[Cloud, Shot, np.ndarray, np.ndarray]:
        frame = data.load(scene)
        (boxes, classes), xyz = frame.boxes(), frame.points[:, :3]
        near = _unless_empty(xyz, (xyz[:, 0] < _AHEAD) & (np.abs(xyz[:, 1]) < _ASIDE))
        view = View(xyz[near], panel_size(len(models) + 1, 1.25), azimuth=-75, elevation=35, radius=2.3)
        greys = np.interp(xyz[near, 2:], (-1.7, -0.7), (0.8, 0.45)).repeat(
            3, axis=1
        )  # the road is the lightest
        cloud = Cloud(xyz, fields={"reflectance": frame.points[:, 3]})
        return cloud, Shot(f"Frame {scene.name}", view, greys), boxes[classes >= 0], classes[classes >= 0]

    return _with_boxes(
        models, _richest(scenes, lambda scene: (data.load(scene).boxes()[1] >= 0).sum()), staged
    )


def parts(models: Models, data: Any, scenes: Sequence[Any]) -> Figure:
    firsts = list({scene.category: scene for scene in reversed(scenes)}.values())
    firsts.sort(key=lambda scene: (-len(data.parts[scene.category]), scene.category))
    columns = []
    for scene in firsts[:_SHAPES]:
        shape, name = fixed_shape(data, scene, points=min(scene.points, 2048)), data.classes[scene.category]
        view = View(shape.xyz, panel_size(_SHAPES, 1), azimuth=50, elevation=25, radius=8)
        labels = {name: np.asarray(shape.parts)} | {
            label: model.predict(Cloud(shape.xyz), name).labels for label, model in models.items()
        }
        first = data.parts[scene.category].start
        columns.append([Shot(title, view, _rgb(PALETTE)[own - first]) for title, own in labels.items()])
    return cloud_chart(list(zip(*columns, strict=True)), {})


def _with_boxes(
    models: Models, scenes: Sequence[Any], staged: Callable[[Any], tuple[Cloud, Shot, np.ndarray, np.ndarray]]
) -> Figure:
    """`staged` gives a scene's cloud, its picture, and its true boxes and their classes."""
    rows, seen = [], set()
    for cloud, shot, *truth in map(staged, scenes):
        panels = {f"{shot.title}: truth": list(map(torch.tensor, truth))}
        for label, model in models.items():
            found = model.detect(cloud, threshold=THRESHOLD, force=True)
            best = found[:_MOST_BOXES]
            panels[f"{label}: {len(found)} found"] = [best.boxes, best.classes]
        rows.append(
            [
                Shot(
                    title,
                    shot.view,
                    shot.colours,
                    box_corners(boxes).numpy(),
                    [*map(colour_of, classes.tolist())],
                )
                for title, (boxes, classes) in panels.items()
            ]
        )
        seen |= {number for _, classes in panels.values() for number in classes.tolist()}
    names = next(iter(models.values())).classes
    return cloud_chart(rows, {names[number]: colour_of(number) for number in sorted(seen)})


def _richest(scenes: Sequence[Any], richness: Callable[[Any], int]) -> list[Any]:
    candidates = scenes[:: -(-len(scenes) // _CANDIDATES)]
    return sorted(candidates, key=richness, reverse=True)[:_SCENES]


def _into_room(xyz: np.ndarray, columns: int) -> tuple[np.ndarray, View]:
    """The points that remain without the ceiling and the two nearest walls, and a view of them."""
    x, y, z = (xyz - xyz.min(axis=0)).T
    in_the_way = (z > _TOP * z.max()) | ((np.minimum(x, y) < _NEAR_WALLS) & (z > _NEAR_WALLS))
    kept, size = _unless_empty(xyz, ~in_the_way), panel_size(columns, 1.25)
    radius = np.clip(1.05 * np.sqrt(np.prod(size) / kept.sum()), 2, 14)
    return kept, View(xyz[kept], size, azimuth=-32, elevation=42, radius=radius)


def _unless_empty(xyz: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return chosen if chosen.any() else np.ones(len(xyz), bool)


def _class_colours(classes: Sequence[str]) -> dict[str, str]:
    loud = [name for name in classes if name not in _QUIET]
    return {name: _QUIET.get(name) or colour_of(loud.index(name)) for name in classes}


def _own_colours(cloud: Cloud) -> np.ndarray:
    return np.full((len(cloud), 3), 0.7) if cloud.rgb is None else cloud.rgb


def _rgb(colours: Sequence[str]) -> np.ndarray:
    return to_rgba_array(colours)[:, :3]
