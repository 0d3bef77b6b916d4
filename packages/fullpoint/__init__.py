"""Full Point Encoding networks for point clouds.

Each name is imported on first use, so that `import fullpoint` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fullpoint.models import load
    from fullpoint.networks import add_network, create_model
    from fullpoint.reading import read
    from fullpoint_core.geometry.api import farthest_points, knn
    from fullpoint_core.geometry.boxes import box_iou_3d
    from fullpoint_datasets.cloud import Cloud
    from fullpoint_datasets.formats.files import write

__all__ = [
    "Cloud",
    "add_network",
    "box_iou_3d",
    "create_model",
    "farthest_points",
    "knn",
    "load",
    "read",
    "write",
]

MODULE_OF = {
    "Cloud": "fullpoint_datasets.cloud",
    "add_network": "fullpoint.networks",
    "box_iou_3d": "fullpoint_core.geometry.boxes",
    "create_model": "fullpoint.networks",
    "farthest_points": "fullpoint_core.geometry.api",
    "knn": "fullpoint_core.geometry.api",
    "load": "fullpoint.models",
    "read": "fullpoint.reading",
    "write": "fullpoint_datasets.formats.files",
}


def __getattr__(name: str) -> Any:
    if name not in MODULE_OF:
        raise AttributeError(f"module 'fullpoint' has no attribute {name!r}")
    return getattr(import_module(MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
