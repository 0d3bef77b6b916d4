"""The ways to colour a cloud, each as the values and legend that the page's script needs."""

import base64
import colorsys
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fullpoint_datasets.cloud import IGNORE
from fullpoint_datasets.formats.fields import plain_name

Colouring = dict[str, Any]

MOST_CLASSES = 1000

_PALETTE = (
    *("#e8b04b", "#4e9be6", "#58b368", "#e4605e", "#a886e0", "#4cc9c0", "#f08fc0", "#b9814f"),
    *("#c5dc5c", "#f5f0dc", "#5a62d6", "#ff8a3d", "#2f8a7a", "#b8458f", "#a5d8ff", "#8a8f3c"),
)
# People who work with aerial scans expect these.
_NATURAL = {"ground": "#b9814f", "building": "#e4605e", "water": "#4e9be6", "unclassified": "#f5f0dc"}
_NATURAL |= {"lowvegetation": "#c5dc5c", "mediumvegetation": "#58b368", "highvegetation": "#2f8a7a"}
_GREY, _RIGHT, _WRONG = "#5b6270", "#9db8cc", "#ff4d3d"  # the last two differ with any colour vision
_VIRIDIS = ("#482878", "#3e4989", "#31688e", "#26828e", "#1f9e89", "#35b779", "#6ece58", "#b5de2b", "#fde725")
_GOLDEN_TURN = 0.381966  # each new hue falls in the widest gap


def encoded(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def by_rgb(rgb: np.ndarray) -> Colouring:
    return {"name": "RGB", "kind": "rgb", "values": encoded(np.rint(rgb * 255), "u1")}


def by_height(heights: np.ndarray) -> Colouring:
    low, high = np.percentile(heights, [0.5, 99.5])  # a stray bird would take up the whole ramp
    return _ramp("Height", heights, low, high)


def by_confidence(confidence: np.ndarray) -> Colouring:
    return _ramp("Confidence", confidence, 0, np.fmax.reduce(confidence, initial=1))


def by_class(labels: Mapping[str, np.ndarray], class_names: Mapping[int, str]) -> list[Colouring]:
    """One colouring for each array of codes. A class has the same colour in all of them."""
    codes = sorted(
        {*class_names, *(code for values in labels.values() for code in np.unique(values).tolist())}
    )
    names = {code: class_names.get(code, f"class {code}") for code in codes if code != IGNORE}
    natural = {code: _NATURAL.get(plain_name(name)) for code, name in names.items()}
    spare = (colour for colour in map(_colour, itertools.count()) if colour not in natural.values())
    legend = {code: (name, natural[code] or next(spare)) for code, name in names.items()}
    legend[IGNORE] = ("unlabelled", _GREY)
    return [_categories(name, values, legend) for name, values in labels.items()]


def by_errors(truth: np.ndarray, prediction: np.ndarray) -> Colouring:
    outcome = np.where((truth == IGNORE) | (prediction == IGNORE), 2, truth != prediction)
    return _categories(
        "Errors", outcome, {0: ("right", _RIGHT), 1: ("wrong", _WRONG), 2: ("unlabelled", _GREY)}
    )


def _ramp(name: str, values: np.ndarray, low: float, high: float) -> Colouring:
    """Levels 0 to 254 run along the ramp, and 255 marks a gap."""
    levels = np.nan_to_num(np.rint(254 * ((values - low) / ((high - low) or 1)).clip(0, 1)), nan=255)
    ramp = {"stops": _VIRIDIS, "gap": _GREY, "low": f"{low:,.2f}", "high": f"{high:,.2f}"}
    return {"name": name, "kind": "ramp", "values": encoded(levels, "u1"), **ramp}


def _categories(name: str, values: np.ndarray, legend: Mapping[int, tuple[str, str]]) -> Colouring:
    codes, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    entries = [
        {"name": legend[code][0], "colour": legend[code][1], "points": count}
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True)
    ]
    return {"name": name, "kind": "categories", "values": encoded(places, "<u2"), "entries": entries}


def _colour(rank: int) -> str:
    if rank < len(_PALETTE):
        return _PALETTE[rank]
    shade = colorsys.hls_to_rgb(rank * _GOLDEN_TURN % 1, 0.45 + 0.1 * (rank % 3), 0.65)
    return "#" + bytes(round(255 * channel) for channel in shade).hex()
