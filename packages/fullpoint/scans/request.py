"""The options of `fullpoint predict`."""

from dataclasses import dataclass
from pathlib import Path

from fullpoint.units import check_units
from fullpoint_core.errors import InputError

_TASK_OF_OPTION = {
    "set_classification": "segmentation",
    "threshold": "detection",
    "format": "detection",
    "calibration": "detection",
    "category": "parts",
}


@dataclass(frozen=True, kw_only=True)
class Request:
    model: Path
    scans: list[Path]
    out: Path | None
    set_classification: bool
    threshold: float | None
    format: str | None
    calibration: Path | None
    category: str | None
    overwrite: bool
    units: str | None
    force: bool
    device: str

    def check_for(self, task: str) -> None:
        check_units(self.units)
        for name, own_task in _TASK_OF_OPTION.items():
            value = getattr(self, name)
            if task != own_task and value is not None and value is not False:
                raise InputError(
                    f"{self.model} is a model for {task}, and --{name.replace('_', '-')} is for {own_task}. "
                    "Leave it out."
                )

    @property
    def needed_out(self) -> Path:
        if self.out is None:
            raise InputError("Give --out, a file or a folder to write to.")
        return self.out
