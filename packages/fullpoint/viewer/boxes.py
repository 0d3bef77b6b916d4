"""Boxes as the values and legend that the page's script needs."""

from collections import Counter
from typing import Any

import numpy as np

from fullpoint.scans.box_files import BoxFile

_TURN = 137  # degrees of hue from class to class: each new one falls in the widest gap


def drawn_boxes(found: BoxFile, origin: np.ndarray) -> dict[str, Any]:
    """A class keeps its colour from scan to scan, whether or not the others were found."""
    counts = Counter(box.label for box in found.boxes)
    names = list(dict.fromkeys([*found.classes, *sorted(counts)]))
    return {
        "classes": [
            {"name": name, "colour": f"hsl({(25 + _TURN * place) % 360} 100% 72%)", "count": counts[name]}
            for place, name in enumerate(names)
        ],
        "boxes": [
            {
                "class": names.index(box.label),
                "score": box.score,
                "centre": (box.centre - origin).tolist(),
                "size": box.size,
                "yaw": box.yaw,
            }
            for box in found.boxes
        ],
    }
