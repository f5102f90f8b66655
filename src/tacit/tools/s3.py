"""The s3_* tools, on S3 or on the data folder."""

import base64
import binascii
import codecs
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tacit.clock import now, rfc3339
from tacit.config import Settings
from tacit.connectors.objects import ObjectInfo
from tacit.enrichment.subject import ObjectSubject
from tacit.errors import InvalidArguments, NotFound, TacitError, ToolCall
from tacit.text.nearest import nearest
from tacit.text.output import json_size, without_empty
from tacit.textfile import decode_text
from tacit.tools.base import Call, Pageable, Result, tool
from tacit.tools.connection import ConnectionArguments, connect, corrected

if TYPE_CHECKING:
    from tacit.query.connection import Connection
    from tacit.query.services import QueryServices

_MAX_KEYS = 1000
_LONGEST_EXPIRY = 604_800
_BUCKET_ALIASES = {"bucket_name": "bucket"}
_OBJECT_ALIASES = {**_BUCKET_ALIASES, **dict.fromkeys(("path", "object", "object_key", "file"), "key")}


class S3ListArguments(ConnectionArguments):
    bucket: str = Field(min_length=1, max_length=2000)
    prefix: str = ""
    delimiter: str = Field("", max_length=10)
    max_keys: int = Field(0, ge=0)
    continuation_token: str = Field("", max_length=2000)


class ObjectArguments(ConnectionArguments):
    bucket: str = Field(min_length=1, max_length=2000)
    key: str = Field(min_length=1)


class GetArguments(ObjectArguments):
    offset: int = Field(0, ge=0, le=2**50)


class PresignArguments(ObjectArguments):
    method: Literal["GET", "PUT"] = "GET"
    expires_in: int = Field(3600, ge=1)


class PutArguments(ObjectArguments):
    content: str
    content_type: str = ""
    is_base64: bool = False
    metadata: dict[str, str] = Field({})


class CopyArguments(ConnectionArguments):
    source_bucket: str = Field(min_length=1)
    source_key: str = Field(min_length=1)
    dest_bucket: str = Field(min_length=1)
    dest_key: str = Field(min_length=1)
    metadata: dict[str, str] = Field({})


class S3Tools:
    def __init__(self, query: "QueryServices") -> None:
        self._query = query
        self._objects = query.objects

    @staticmethod
    def any_writable(settings: Settings) -> bool:
        toolkit = settings.toolkits.s3
        stored_may_write = str(toolkit.config.get("read_only")).lower() == "false"
        return stored_may_write or any(not instance.read_only for instance in toolkit.active.values())

    @tool("s3_list_buckets", "s3", "List buckets.")
    def list_buckets(self, call: Call, args: ConnectionArguments) -> Result:
        found = self._objects.buckets(call.caller, connect(self._query, call, "s3_list_buckets", args))
        buckets = [
            without_empty(name=each.name, creation_date=each.created_at and rfc3339(each.created_at)) for each in found
        ]
        return Result({"buckets": buckets, "count": len(buckets)})

    @tool(
        "s3_list_objects",
        "s3",
        "List a bucket's objects; with delimiter /, one folder level.",
        aliases={**_BUCKET_ALIASES, "limit": "max_keys", "path": "prefix", "folder": "prefix"},
    )
    def list_objects(self, call: Call, args: S3ListArguments) -> Result:
        from tacit.query.objects import continuation_token

        bucket, prefix = _place(call, args.bucket, args.prefix)
        if args.max_keys > _MAX_KEYS:
            call.note_resolved(f"max_keys lowered to {_MAX_KEYS}")
        with self._in(call, "s3_list_objects", args, bucket) as connection:
            listing = self._objects.listing(
                call.caller,
                connection,
                bucket,
                prefix=prefix,
                delimiter=args.delimiter,
                limit=min(args.max_keys or _MAX_KEYS, _MAX_KEYS),
                token=args.continuation_token,
            )
        shown = [entry if isinstance(entry, str) else _listed(entry) for entry in listing.entries]

        def first(count: int) -> dict[str, Any]:
            objects = [entry for entry in shown[:count] if not isinstance(entry, str)]
            truncated = listing.truncated or count < len(shown)
            return {
                **without_empty(bucket=bucket, prefix=prefix, delimiter=args.delimiter),
                "objects": objects,
                **without_empty(common_prefixes=[entry for entry in shown[:count] if isinstance(entry, str)]),
                "count": len(objects),
                "is_truncated": truncated,
                **without_empty(
                    next_continuation_token=truncated and count and continuation_token(listing.entries[count - 1])
                ),
            }

        subject = ObjectSubject(connection.name, bucket, prefix)
        return Result(first(len(shown)), subject=subject, pageable=Pageable(len(shown), first))

    @tool("s3_get_object", "s3", "Read an object, as text or base64, from a byte offset.", aliases=_OBJECT_ALIASES)
    def get_object(self, call: Call, args: GetArguments) -> Result:
        bucket, key = _place(call, args.bucket, args.key)
        with self._in(call, "s3_get_object", args, bucket, key) as connection:
            info, content = self._objects.read(
                call.caller, connection, bucket, key, offset=args.offset, max_bytes=2 * call.budget
            )
        encoding = _encoding_of(content, whole=len(content) == info.size)
        text, used = _decoded(content, encoding)
        # Sized here, with room left for context, because only a cut made here can say where to go on.
        while (excess := json_size(text) / (0.6 * call.budget)) > 1:
            text, used = _decoded(content[: int(used / excess) - 1], encoding)
        reached = args.offset + used
        data = _described(bucket, info) | {"content": text, "is_base64": not encoding, "truncated": reached < info.size}
        if encoding not in (None, "utf-8"):
            data["encoding"] = encoding
        if reached < info.size:
            data |= {"next_offset": reached, "note": f"Call again with offset={reached} for the next bytes."}
        return Result(data, subject=ObjectSubject(connection.name, bucket, key))

    @tool("s3_get_object_metadata", "s3", "An object's size, type and metadata.", aliases=_OBJECT_ALIASES)
    def get_object_metadata(self, call: Call, args: ObjectArguments) -> Result:
        bucket, key = _place(call, args.bucket, args.key)
        with self._in(call, "s3_get_object_metadata", args, bucket, key) as connection:
            info = self._objects.head(call.caller, connection, bucket, key)
        data = _described(bucket, info) | {"content_length": info.size}
        return Result(data, subject=ObjectSubject(connection.name, bucket, key))

    @tool(
        "s3_presign_url",
        "s3",
        "A URL that gets or puts an object for expires_in seconds.",
        read_only=False,
        aliases=_OBJECT_ALIASES,
        writes_backend=lambda args: args.method == "PUT",
    )
    def presign_url(self, call: Call, args: PresignArguments) -> Result:
        bucket, key = _place(call, args.bucket, args.key)
        if (seconds := min(args.expires_in, _LONGEST_EXPIRY)) < args.expires_in:
            call.note_resolved(f"expires_in lowered to {seconds}")
        with self._in(call, "s3_presign_url", args, bucket) as connection:
            url = self._objects.presign(call.caller, connection, bucket, key, args.method, seconds)
        expiry = {"expires_in_seconds": seconds, "expires_at": rfc3339(now() + timedelta(seconds=seconds))}
        data = {"bucket": bucket, "key": key, "url": url, "method": args.method, **expiry}
        return Result(data, subject=ObjectSubject(connection.name, bucket, key))

    @tool(
        "s3_put_object",
        "s3",
        "Write an object.",
        read_only=False,
        destructive=True,
        aliases={**_OBJECT_ALIASES, "body": "content"},
        writes_backend=lambda args: True,
        listed="any_writable",
    )
    def put_object(self, call: Call, args: PutArguments) -> Result:
        connection = connect(self._query, call, "s3_put_object", args)
        try:
            content = (
                base64.b64decode("".join(args.content.split()), validate=True)
                if args.is_base64
                else args.content.encode()
            )
        except (binascii.Error, ValueError):
            raise InvalidArguments(f"content is not valid {'base64' if args.is_base64 else 'Unicode text'}.") from None
        info = self._objects.put(
            call.caller,
            connection,
            args.bucket,
            args.key,
            content=content,
            content_type=args.content_type or "application/octet-stream",
            metadata=args.metadata,
        )
        data = {"bucket": args.bucket, "key": args.key, "size": info.size}
        subject = ObjectSubject(connection.name, args.bucket, args.key)
        return Result(data | without_empty(etag=info.etag, version_id=info.version_id), subject=subject)

    @tool(
        "s3_copy_object",
        "s3",
        "Copy an object.",
        read_only=False,
        destructive=True,
        aliases={"destination_bucket": "dest_bucket", "destination_key": "dest_key"},
        writes_backend=lambda args: True,
        listed="any_writable",
    )
    def copy_object(self, call: Call, args: CopyArguments) -> Result:
        connection = connect(self._query, call, "s3_copy_object", args)
        source, target = (args.source_bucket, args.source_key), (args.dest_bucket, args.dest_key)
        info = self._objects.copy(call.caller, connection, source, target, args.metadata)
        modified = info.last_modified and rfc3339(info.last_modified)
        data = args.model_dump(exclude={"connection", "metadata"})
        return Result(data | without_empty(etag=info.etag, last_modified=modified, version_id=info.version_id))

    @tool(
        "s3_delete_object",
        "s3",
        "Delete an object.",
        read_only=False,
        destructive=True,
        aliases=_OBJECT_ALIASES,
        writes_backend=lambda args: True,
        listed="any_writable",
    )
    def delete_object(self, call: Call, args: ObjectArguments) -> Result:
        connection = connect(self._query, call, "s3_delete_object", args)
        self._objects.delete(call.caller, connection, args.bucket, args.key)
        return Result({"bucket": args.bucket, "key": args.key, "deleted": True})

    @contextmanager
    def _in(
        self, call: Call, name: str, args: ConnectionArguments, bucket: str, key: str = ""
    ) -> Iterator["Connection"]:
        """The connection that holds the bucket. A missing bucket or key inside the block gains the nearest ones."""
        connection = connect(self._query, call, name, args)
        if not args.connection.strip():
            connection = self._objects.connection_for(call.caller, connection, bucket)
            call.connection = connection.name
        try:
            yield connection
        except NotFound as error:
            if key.startswith(("mcp:", "urn:li:")) and call.caller.allows_tool("fetch"):
                error.hint, error.retry = "That is a reference, not an object.", ToolCall("fetch", {"reference": key})
            else:
                with suppress(TacitError):
                    self._suggest(call, connection, corrected(name, args, bucket=bucket, key=key or None), error)
            raise

    def _suggest(self, call: Call, connection: "Connection", failed: ToolCall, error: NotFound) -> None:
        bucket, key = failed.arguments["bucket"], failed.arguments.get("key", "")
        buckets = [each.name for each in self._objects.buckets(call.caller, connection)]
        if bucket not in buckets:
            close = nearest(bucket, buckets) or buckets[: len(buckets) == 1]
            error.hint = f"The buckets are: {', '.join(dict.fromkeys([*close, *buckets[:30]])) or 'none'}."
            error.retry = ToolCall(failed.tool, {**failed.arguments, "bucket": close[0]}) if close else None
            return
        listing = self._objects.listing(
            call.caller, connection, bucket, prefix="", delimiter="", limit=_MAX_KEYS, token=""
        )
        close = nearest(key, (entry.key for entry in listing.entries if not isinstance(entry, str)))
        error.hint = f"Did you mean {', '.join(close)}?" if close else "s3_list_objects lists the keys."
        error.retry = ToolCall(failed.tool, {**failed.arguments, "key": close[0]}) if close else None


def _place(call: Call, bucket: str, path: str) -> tuple[str, str]:
    """The bucket and the key or prefix, also where they were given as `s3://bucket/path`."""
    name, _, folder = bucket.strip().removeprefix("s3://").partition("/")
    inner = path.removeprefix(f"s3://{name}/")
    if folder and inner == path and inner != folder:
        inner = f"{folder.removesuffix('/')}/{inner}" if inner else folder
    if (name, inner) != (bucket, path):
        call.note_resolved(f"read that as bucket {name!r} and path {inner!r}")
    return name, inner


def _encoding_of(content: bytes, whole: bool) -> str | None:
    """None for what is not text."""
    with suppress(UnicodeDecodeError):
        if "\0" not in codecs.getincrementaldecoder("utf-8")().decode(content, final=whole):
            return "utf-8"
    with suppress(TacitError, UnicodeDecodeError):
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = decode_text(content, "")
        if "".join(text.split()).isprintable() and (is_utf16 or b"\0" not in content):
            content.decode("utf-16" if is_utf16 else "cp1252")
            return "utf-16" if is_utf16 else "cp1252"
    return None


def _decoded(content: bytes, encoding: str | None) -> tuple[str, int]:
    """The text, and how many bytes it holds: a cut never splits a character."""
    if encoding is None:
        return base64.b64encode(content).decode(), len(content)
    decoder = codecs.getincrementaldecoder(encoding)()
    return decoder.decode(content), len(content) - len(decoder.getstate()[0])


def _listed(info: ObjectInfo) -> dict[str, Any]:
    modified = info.last_modified and rfc3339(info.last_modified)
    optional = without_empty(last_modified=modified, etag=info.etag, storage_class=info.storage_class)
    return {"key": info.key, "size": info.size, **optional}


def _described(bucket: str, info: ObjectInfo) -> dict[str, Any]:
    return {"bucket": bucket, **_listed(info), **without_empty(content_type=info.content_type, metadata=info.metadata)}
