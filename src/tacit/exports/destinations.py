"""Where finished exports go: a folder of this machine, or a prefix in S3. Each file has its record beside it."""

import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from tacit.clock import now, rfc3339
from tacit.config.exports import ExportsSection
from tacit.errors import TacitError, Unavailable
from tacit.query.connections import Connections

if TYPE_CHECKING:
    from tacit.connectors.s3 import S3Store

RECORD_SUFFIX = ".about.json"
_PAGE_KEYS = 1000


class Destination(Protocol):
    def publish(self, file: Path, record: bytes) -> dict[str, Any]:
        """Takes the file, under its own name if that is free, and says where it is. On failure nothing is left."""
        ...

    def delete_before(self, moment: datetime) -> None:
        """Deletes only what `publish` put there."""
        ...


@dataclass(frozen=True)
class FolderDestination:
    _folder: Path

    def publish(self, file: Path, record: bytes) -> dict[str, Any]:
        target = self._claim(file)
        about = _record_of(target)
        try:
            about.write_bytes(record)
            file.replace(target)
        except OSError:
            about.unlink()
            raise
        return {"path": str(target), "record": str(about)}

    def delete_before(self, moment: datetime) -> None:
        for about in self._folder.glob(f"*{RECORD_SUFFIX}"):
            file = about.with_name(about.name.removesuffix(RECORD_SUFFIX))
            with suppress(FileNotFoundError):
                # A file that someone has since worked on is as young as their last save.
                if max(each.lstat().st_mtime for each in (about, file) if each.exists()) < moment.timestamp():
                    file.unlink(missing_ok=True)
                    about.unlink()

    def _claim(self, file: Path) -> Path:
        """The first free name. Creating its record keeps another export from taking it too."""
        for number in count(1):
            target = self._folder / (f"{file.stem}-{number}{file.suffix}" if number > 1 else file.name)
            if not os.path.lexists(target):
                with suppress(FileExistsError):
                    _record_of(target).touch(exist_ok=False)
                    break
        return target


@dataclass(frozen=True)
class BucketDestination:
    """The administrator chose the bucket, so neither the caller's rights in S3 nor `read_only` apply to it."""

    _settings: ExportsSection
    _connections: Connections

    def publish(self, file: Path, record: bytes) -> dict[str, Any]:
        settings, store = self._settings, self._store()
        bucket, key = settings.bucket, f"{settings.key_prefix}{uuid.uuid4().hex}/{file.name}"
        store.put(bucket, key + RECORD_SUFFIX, record, "application/json", {})
        try:
            store.upload(bucket, key, file)
        except TacitError:
            with suppress(TacitError):
                store.delete(bucket, key + RECORD_SUFFIX)
            raise
        return {
            "path": f"s3://{bucket}/{key}",
            "record": f"s3://{bucket}/{key}{RECORD_SUFFIX}",
            "url": store.presign(bucket, key, "GET", int(settings.link_lifetime.total_seconds())),
            "url_expires_at": rfc3339(now() + settings.link_lifetime),
        }

    def delete_before(self, moment: datetime) -> None:
        store, bucket, prefix, after = self._store(), self._settings.bucket, self._settings.key_prefix, ""
        ours = re.compile(rf"{re.escape(prefix)}[0-9a-f]{{32}}/[^/]+")
        while objects := store.page(bucket, prefix=prefix, delimiter="", max_keys=_PAGE_KEYS, after=after).objects:
            for each in objects:
                if ours.fullmatch(each.key) and each.last_modified and each.last_modified < moment:
                    store.delete(bucket, each.key)
            after = objects[-1].key

    def _store(self) -> "S3Store":
        wanted = self._settings.connection
        stores = [each for each in self._connections.all("s3") if not each.is_embedded]
        named = [each for each in stores if not wanted or wanted in (each.name, each.instance)]
        if len(named) != 1:
            raise Unavailable(
                "Exports go to S3, and it is not clear through which connection.",
                hint="An administrator must set exports.connection to one under toolkits.s3.",
            )
        return cast("S3Store", self._connections.object_store(named[0]))


def _record_of(file: Path) -> Path:
    return file.with_name(file.name + RECORD_SUFFIX)
