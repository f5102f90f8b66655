"""Reads a DataHub metadata file or a dbt manifest. A metadata file is streamed, so its size does not matter."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import ijson

from tacit.errors import InvalidArguments
from tacit.nesting import MAX_JSON_DEPTH, json_is_too_deep
from tacit.textfile import read_text

_EXPECTED = "Give a DataHub metadata file (a JSON list of MCEs or MCPs), dbt's manifest.json, or an OSI model."


@dataclass(frozen=True, slots=True)
class AspectChange:
    """One aspect of one entity. `aspect` is empty when the whole entity is deleted."""

    item: int
    urn: str
    aspect: str
    action: Literal["upsert", "delete", "patch"]
    value: Any = None


@dataclass(frozen=True, slots=True)
class Unreadable:
    item: int
    reason: str


class MetadataFile:
    """Opening it reads it through once, so that nothing is imported from a file that is cut short.

    `document` is all of a dbt manifest or an OSI model.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._decoded: bytes | None = None
        try:
            self.count, self.document = self._survey()
        except (ijson.JSONError, UnicodeDecodeError):
            # Either it is broken, or it was saved in another encoding than plain UTF-8.
            self._decoded = read_text(path).encode()
            try:
                self.count, self.document = self._survey()
            except ijson.JSONError as error:
                cause = str(error).splitlines()[0].rstrip(".")
                raise InvalidArguments(f"{path} is not valid JSON: {cause}.", hint=_EXPECTED) from error

    def changes(self) -> Iterator[AspectChange | Unreadable]:
        for number, item in enumerate(self._items(), 1):
            try:
                yield from _changes(number, item)
            except (ValueError, TypeError, KeyError, AttributeError):
                yield Unreadable(number, "it is not a well-formed MCE or MCP")

    def _survey(self) -> tuple[int, dict[str, Any] | None]:
        count = recognised = 0
        with self._open() as file:
            if json_is_too_deep(iter(lambda: file.read(1 << 20), b"")):
                raise InvalidArguments(
                    f"{self._path} is nested more than {MAX_JSON_DEPTH} levels deep.", hint=_EXPECTED
                )
        for item in self._items():
            count += 1
            if isinstance(item, dict):
                header = item.get("metadata")
                is_manifest = isinstance(header, dict) and "/manifest/" in str(header.get("dbt_schema_version"))
                if is_manifest or "semantic_model" in item:
                    return 1, item
                recognised += not item.keys().isdisjoint(("entityUrn", "proposedSnapshot", "proposal"))
        if count and not recognised:
            raise InvalidArguments(f"{self._path} holds no catalog metadata.", hint=_EXPECTED)
        return count, None

    def _items(self) -> Iterator[Any]:
        """The items of a list, or else each object of a file that has one, or one a line."""
        with self._open() as file:
            is_list = file.read(4096).lstrip().startswith(b"[")
            file.seek(0)
            yield from ijson.items(file, "item" if is_list else "", multiple_values=True, use_float=True)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        try:
            with self._path.open("rb") if self._decoded is None else io.BytesIO(self._decoded) as file:
                yield file
        except OSError as error:
            raise InvalidArguments(f"Cannot read {self._path}: {error.strerror}.", hint=_EXPECTED) from error


def _changes(number: int, item: dict[str, Any]) -> list[AspectChange]:
    item = item.get("proposal", item)
    if snapshot := item.get("proposedSnapshot"):
        [entity] = snapshot.values()
        aspects = [(name.rpartition(".")[2], value) for wrapped in entity["aspects"] for name, value in wrapped.items()]
        urn = _text(entity["urn"])
        return [AspectChange(number, urn, name[:1].lower() + name[1:], "upsert", value) for name, value in aspects]
    urn, name, action = _text(item["entityUrn"]), _text(item.get("aspectName") or ""), item.get("changeType")
    if action == "DELETE":
        return [AspectChange(number, urn, "" if name.endswith("Key") else name, "delete")]
    aspect = item["aspect"]
    value = aspect["json"] if "json" in aspect else aspect["value"]
    value = json.loads(value) if isinstance(value, str) else value
    return [AspectChange(number, urn, name, "patch" if action == "PATCH" else "upsert", value)]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value.strip()
