"""Object storage on behalf of a caller, within their persona's buckets and prefixes."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from tacit.access.caller import Caller
from tacit.config.exports import ExportsSection
from tacit.connectors.objects import Bucket, ObjectInfo, ObjectStore
from tacit.errors import InvalidArguments, NotFound, TacitError, Unauthorized, Unavailable
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.query.guard import WriteRefused, may_list, may_name
from tacit.query.masking import Masker
from tacit.references import TableName

if TYPE_CHECKING:
    from tacit.connectors.folder import FolderStore
    from tacit.connectors.s3 import S3Store

_PAGE_KEYS = 1000
_MAX_PAGES_SCANNED = 100
_MAX_KEY_BYTES = 1024


@dataclass(frozen=True, slots=True)
class ObjectListing:
    """Objects and folders (as text) in key order."""

    entries: list[ObjectInfo | str]
    truncated: bool


def continuation_token(entry: ObjectInfo | str) -> str:
    """Continues a listing after this entry. It holds only what the caller was shown, unlike the store's own token."""
    return base64.urlsafe_b64encode(_key_of(entry).encode(errors="replace")).decode()


@dataclass(frozen=True)
class ObjectService:
    _connections: Connections
    _masker: Masker
    _exports: ExportsSection

    def connection_for(self, caller: Caller, default: Connection, bucket: str) -> Connection:
        """For a call that names no connection: the data folder for its own bucket, and S3 for any other."""
        visible = self._connections.visible(caller, "s3")
        folder = next((each for each in visible if each.is_embedded), None)
        if folder is None or len(visible) == 1:
            return default
        if any(each.name == bucket for each in self.buckets(caller, folder)):
            return folder
        others = [each for each in visible if each is not folder]
        return others[0] if default is folder and len(others) == 1 else default

    def buckets(self, caller: Caller, connection: Connection) -> list[Bucket]:
        buckets = self._store(caller, connection).buckets()
        return [each for each in buckets if _offers(connection, each.name) and caller.allows_prefix(each.name)]

    def listing(
        self,
        caller: Caller,
        connection: Connection,
        bucket: str,
        *,
        prefix: str,
        delimiter: str,
        limit: int,
        token: str,
    ) -> ObjectListing:
        _check_key(prefix)
        if not _offers(connection, bucket) or not caller.allows_prefix(bucket, prefix):
            raise _barred(bucket, prefix)
        store, after = self._store(caller, connection), _position(token)
        entries: list[ObjectInfo | str] = []
        for scanned in range(_MAX_PAGES_SCANNED):
            size = _PAGE_KEYS if scanned else min(limit + 1, _PAGE_KEYS)
            page = store.page(bucket, prefix=prefix, delimiter=delimiter, max_keys=size, after=after)
            # A store lists again the folder that `after` names, since the keys in it sort later.
            found: list[ObjectInfo | str] = [*page.objects, *(folder for folder in page.prefixes if folder != after)]
            found.sort(key=_key_of)
            entries += [entry for entry in found if self._shows(caller, bucket, entry)]
            if len(entries) > limit or not page.truncated or not found:
                return ObjectListing(entries[:limit], len(entries) > limit)
            after = _key_of(found[-1])
        if entries:
            return ObjectListing(entries, True)
        raise TacitError("The listing was stopped before it found anything.", hint="Give a longer prefix.")

    def head(self, caller: Caller, connection: Connection, bucket: str, key: str) -> ObjectInfo:
        return self._store_for(caller, connection, bucket, key).head(bucket, key)

    def read(
        self, caller: Caller, connection: Connection, bucket: str, key: str, *, offset: int, max_bytes: int
    ) -> tuple[ObjectInfo, bytes]:
        store = self._readable(caller, connection, bucket, key)
        return store.read(bucket, key, offset=offset, max_bytes=min(max_bytes, connection.config.max_get_size))

    def presign(self, caller: Caller, connection: Connection, bucket: str, key: str, method: str, seconds: int) -> str:
        if method == "PUT":
            return self._writable(caller, connection, bucket, key).presign(bucket, key, method, seconds)
        store = self._readable(caller, connection, bucket, key)
        if connection.is_embedded:
            raise Unavailable("The files of the data folder have no URLs.", hint="Read them with s3_get_object.")
        return cast("S3Store", store).presign(bucket, key, method, seconds)

    def put(
        self,
        caller: Caller,
        connection: Connection,
        bucket: str,
        key: str,
        *,
        content: bytes,
        content_type: str,
        metadata: Mapping[str, str],
    ) -> ObjectInfo:
        store = self._writable(caller, connection, bucket, key)
        if len(content) > (most := connection.config.max_put_size):
            raise InvalidArguments(f"The content has {len(content):,} bytes; this connection's limit is {most:,}.")
        _check_headers(content_type, *metadata, *metadata.values())
        return store.put(bucket, key, content, content_type, metadata)

    def copy(
        self,
        caller: Caller,
        connection: Connection,
        source: tuple[str, str],
        target: tuple[str, str],
        metadata: Mapping[str, str],
    ) -> ObjectInfo:
        self._readable(caller, connection, *source)
        _check_headers(*metadata, *metadata.values())
        return self._writable(caller, connection, *target).copy(source, *target, metadata)

    def delete(self, caller: Caller, connection: Connection, bucket: str, key: str) -> None:
        store = self._writable(caller, connection, bucket, key)
        # S3 reports success for a key that was never there, which would hide a typo.
        store.head(bucket, key)
        store.delete(bucket, key)

    def _shows(self, caller: Caller, bucket: str, entry: ObjectInfo | str) -> bool:
        # An export holds what its own caller could read.
        if self._exports.holds(bucket, _key_of(entry)) and not caller.is_admin:
            return False
        return (
            caller.allows_prefix(bucket, entry) if isinstance(entry, str) else caller.allows_object(bucket, entry.key)
        )

    def _store(self, caller: Caller, connection: Connection) -> ObjectStore:
        store = self._connections.object_store(connection)
        if not connection.is_embedded:
            return store
        folder = cast("FolderStore", store)
        if caller.bound_to_tables:
            folder = folder.within(
                lambda name: may_name(caller, TableName(*name)) if len(name) == 3 else may_list(caller, name)
            )
        return folder.showing(caller.allows_object)

    def _store_for(self, caller: Caller, connection: Connection, bucket: str, key: str) -> ObjectStore:
        _check_key(key)
        if not _offers(connection, bucket) or not self._shows(caller, bucket, ObjectInfo(key, 0)):
            raise _barred(bucket, key)
        rules = caller.rules.objects
        # Some stores tidy a key before they look it up, which would step over a rule on its prefix.
        is_untidy = "\\" in key or any(part in ("", ".", "..") for part in key.removesuffix("/").split("/"))
        if is_untidy and (
            rules.allow
            or rules.deny
            or caller.has_masks
            or connection.config.bucket_prefix
            or bucket == self._exports.bucket
        ):
            raise _barred(bucket, key)
        return self._store(caller, connection)

    def _readable(self, caller: Caller, connection: Connection, bucket: str, key: str) -> ObjectStore:
        """The store, if the caller may have the object's content, in which no column can be masked."""
        store = self._store_for(caller, connection, bucket, key)
        if not caller.has_masks:
            return store
        if connection.is_embedded:
            is_clear = self._is_clear_file(caller, cast("FolderStore", store), bucket, key)
        else:
            is_clear = self._masker.policy.allows_object(caller, bucket, key)
        if not is_clear:
            raise Unauthorized(
                f"{f'{bucket}/{key}'[:200]!r} may hold columns that are masked for you.",
                hint="Query its table instead.",
            )
        return store

    def _is_clear_file(self, caller: Caller, folder: "FolderStore", bucket: str, key: str) -> bool:
        folder.head(bucket, key)
        connection = next(each.name for each in self._connections.all("trino") if each.is_embedded)
        known = self._masker.policy.tables(caller, connection, folder.table_names())
        clear = {name for name, table in known.items() if not table.has_masks}
        try:
            folder.within(lambda name: len(name) < 3 or name in clear).head(bucket, key)
        except NotFound:
            return False
        return True

    def _writable(self, caller: Caller, connection: Connection, bucket: str, key: str) -> "S3Store":
        store = self._store_for(caller, connection, bucket, key)
        if connection.config.read_only:
            raise WriteRefused(f"That is a write, and the connection {connection.name!r} is read-only.")
        return cast("S3Store", store)


def _offers(connection: Connection, bucket: str) -> bool:
    # A name with a colon is an ARN, which reaches a bucket under another name.
    return bucket.startswith(connection.config.bucket_prefix) and "/" not in bucket and not bucket.startswith("arn:")


def _barred(bucket: str, key: str) -> Unauthorized:
    return Unauthorized(
        f"{f'{bucket}/{key}'[:200]!r} is outside what you may use on this connection.",
        hint="s3_list_buckets and s3_list_objects show what is inside.",
    )


def _key_of(entry: ObjectInfo | str) -> str:
    return entry if isinstance(entry, str) else entry.key


def _position(token: str) -> str:
    try:
        return base64.b64decode(token, altchars=b"-_", validate=True).decode()
    except ValueError:
        raise InvalidArguments(
            "continuation_token is not one that this tool gave.", hint="Pass next_continuation_token unchanged."
        ) from None


def _check_key(key: str) -> None:
    if len(key.encode(errors="replace")) > _MAX_KEY_BYTES:
        raise InvalidArguments(f"A key or prefix has at most {_MAX_KEY_BYTES} bytes.")


def _check_headers(*texts: str) -> None:
    if not all(text.isascii() and text.isprintable() for text in texts):
        raise InvalidArguments("S3 takes a content type and metadata only as single lines of ASCII text.")
