"""Checks of a network's options, which arrive as JSON values from people's files."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from fullpoint_core.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Chosen = TypeVar("Chosen")
Design = TypeVar("Design", bound="DataclassInstance")


def check_choice(kind: str, name: Any, choices: Collection[str]) -> None:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"Unknown {kind} {name!r}. Choose from {', '.join(choices)}.")


def choose(kind: str, name: str, choices: Mapping[str, Chosen]) -> Chosen:
    check_choice(kind, name, choices)
    return choices[name]


def with_options(design: Design, options: Mapping[str, Any]) -> Design:
    """A dataclass of options with some of them changed. Its `__post_init__` checks the values."""
    for option in options:
        check_choice("option", option, [field.name for field in fields(design)])
    return replace(design, **options)


def check_count(name: str, value: Any, least: int = 1) -> None:
    if type(value) is not int or value < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def check_counts(name: str, values: Any, least: int = 1) -> None:
    if not (isinstance(values, Sequence) and values and all(type(v) is int and v >= least for v in values)):
        raise InputError(f"{name} must be a list of whole numbers from {least} up, not {values!r}.")


def check_numbers(name: str, values: Any, count: int) -> None:
    listed = isinstance(values, Sequence) and len(values) == count
    if not (listed and all(type(value) in (int, float) and math.isfinite(value) for value in values)):
        raise InputError(f"{name} must be a list of {count} numbers, not {values!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def check_share(name: str, value: Any) -> None:
    if type(value) not in (int, float) or not 0 <= value < 1:
        raise InputError(f"{name} must be a number from 0 up to, but not including, 1, not {value!r}.")
