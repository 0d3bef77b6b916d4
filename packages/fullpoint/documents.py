"""Stored files: written whole or not at all, and marked with their format and its version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from fullpoint.validation import validated
from fullpoint_core.errors import InputError

T = TypeVar("T")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name without its content
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def marked(self, content: dict[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, **content}

    def content_of(self, document: Any, path: Path) -> dict[str, Any]:
        marked = isinstance(document, dict) and isinstance(document.get("version"), int)
        if not marked or document.get("format") != self.name:
            raise InputError(f"{path} is not a {self.name} file.")
        if document["version"] > self.version:
            raise InputError(
                f"{path} has format version {document['version']}, and this fullpoint reads up to "
                f"{self.version}. Upgrade fullpoint."
            )
        return {key: value for key, value in document.items() if key not in ("format", "version")}

    def write_json(self, path: Path, record: Any) -> None:
        with replacing_file(path) as temporary:
            temporary.write_text(json.dumps(self.marked(asdict(record)), indent=2, allow_nan=False) + "\n")

    def read_json(self, path: Path, kind: type[T]) -> T:
        try:
            document = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise InputError(f"{path} is damaged ({error}). Copy or make it again.") from None
        return validated(kind, self.content_of(document, path), path)
