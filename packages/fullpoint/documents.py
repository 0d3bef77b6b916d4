"""Stored files: written whole or not at all, and marked with their format and its version."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from fullpoint.validation import validated
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import replacing_file

T = TypeVar("T")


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
        content = record if isinstance(record, dict) else asdict(record)
        with replacing_file(path) as temporary:
            temporary.write_text(json.dumps(self.marked(content), indent=2, allow_nan=False) + "\n")

    def read_json(self, path: Path, kind: type[T]) -> T:
        return validated(kind, self.content_of(json_in(path), path), path)


def json_in(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or make it again.") from None
