"""What every detector's `create_model` does."""

from collections.abc import Callable
from typing import Any, TypeVar

from fullpoint_core.networks.base import Network
from fullpoint_core.networks.options import check_choice, check_count
from fullpoint_core.paths import use_path

Detector = TypeVar("Detector", bound=Network)


def create_detector(
    kind: Callable[[Any, int, int], Detector], design: Any, task: str, in_channels: int, classes: int
) -> Detector:
    check_choice("task", task, ["detection"])
    check_count("in_channels", in_channels, 0)
    check_count("classes", classes)
    detector = kind(design, in_channels, classes)
    use_path(detector, design.path)
    return detector
