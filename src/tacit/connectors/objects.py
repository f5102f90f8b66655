"""What an object store offers: S3 and the `--data` folder both answer in these terms."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Bucket:
    name: str
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size: int
    last_modified: datetime | None = None
    etag: str | None = None
    storage_class: str | None = None
    content_type: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    version_id: str | None = None


@dataclass(frozen=True, slots=True)
class ObjectPage:
    """Objects and, under a delimiter, the folders beside them. Both are in key order."""

    objects: list[ObjectInfo]
    prefixes: list[str]
    truncated: bool


class ObjectStore(Protocol):
    """A bucket or key that does not exist raises `NotFound`."""

    def buckets(self) -> list[Bucket]: ...

    def page(self, bucket: str, *, prefix: str, delimiter: str, max_keys: int, after: str) -> ObjectPage:
        """The first `max_keys` entries whose keys sort after `after`."""
        ...

    def head(self, bucket: str, key: str) -> ObjectInfo: ...

    def read(self, bucket: str, key: str, *, offset: int, max_bytes: int) -> tuple[ObjectInfo, bytes]: ...

    def close(self) -> None: ...
