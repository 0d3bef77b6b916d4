"""Pydantic's checks, with its errors reworded to name the key and the cure."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from fullpoint_core.errors import InputError

T = TypeVar("T")


def validated(kind: type[T], values: Any, file: object, key: str = "") -> T:
    """`values`, which stand under `key` in `file`, as an instance of `kind`."""
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key is a missing one too, and the misspelling is the better clue.
    problem = min(problems, key=lambda problem: problem["type"] != "unexpected_keyword_argument")
    where = ".".join(str(part) for part in (key, *problem["loc"]) if part != "")
    should = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    match problem["type"]:
        case "unexpected_keyword_argument" if is_dataclass(kind) and len(problem["loc"]) == 1:
            known = [field.name for field in fields(kind)]
            message = f"unknown key {where}. {suggestion(str(problem['loc'][0]), known)}"
        case "unexpected_keyword_argument":
            message = f"unknown key {where}. Remove it."
        case "missing":
            message = f"{where} is missing. Add it."
        case "dataclass_type" | "dict_type":
            message = f"{where or 'it'} should hold `key: value` pairs, not {problem['input']!r}."
        case _ if not problem["loc"]:
            message = f"in {where}, {should}." if where else f"{should}."
        case _:
            message = f"{where} is {problem['input']!r}, but {should}."
    raise InputError(f"{file}: {message}")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    close = get_close_matches(wrong, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
