"""Operations as search documents: found by their parameters and reply fields, shown with enough to call them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tacit.index.documents import Document, Source
from tacit.query.apis.api import Api
from tacit.query.apis.openapi import PLACEHOLDER, Operation
from tacit.query.apis.references import operation_reference
from tacit.query.apis.schemas import Schema, fields_of, type_name
from tacit.references import connection_reference
from tacit.text.output import clip
from tacit.text.terms import term_key, term_keys
from tacit.text.words import identifier_words

_REPLY_DEPTH = 3
_MAX_INDEXED_FIELDS = 60
_MAX_SHOWN_FIELDS = 16
_MAX_LOOKUPS = 2
_TALLY = re.compile(r"(.+)[/:]_?(?:counts?|aggregates?|stats|statistics|summary|totals?|metrics)/?")
_SEARCH = re.compile(r"[/:]_?(search|query|filter|list)/?$")
_AFTER_RESOURCE = re.compile(r"(/\{[^/]*\})?(:[\w-]+)?/?$")
_ID_WORDS = ("id", "ids", "uuid", "key", "slug")


def documents_of(connection: str, api: Api) -> Iterator[Document]:
    lookups = _Lookups(api)
    reads = {key: each for key, each in api.operations.items() if each.method == "GET" and not each.deprecated}
    tallies = {match[1]: key for key, each in reads.items() if (match := _TALLY.fullmatch(each.path))}
    for key, operation in api.operations.items():
        reference = operation_reference(connection, key)
        reply = _leaves(operation.reply_schema(_REPLY_DEPTH))
        hit = {
            "connection": connection,
            "operation_id": operation.id,
            "method": operation.method,
            "path": operation.path,
        }
        tally = tallies.get(_AFTER_RESOURCE.sub("", operation.path))
        yield Document(
            Source.ENDPOINTS,
            reference,
            title=f"{' '.join(identifier_words(operation.id))}: {operation.summary}",
            text=_indexed(operation, reply),
            terms=[operation.id],
            entity_urns=[connection_reference("api", connection), reference],
            connection=connection,
            payload={
                "shown": _shown(operation, reply),
                "hit": hit | ({"spec": operation.spec} if len(api.specs) > 1 else {}),
                "brings": [operation_reference(connection, api.key_of(each)) for each in lookups.of(operation)],
                "writes": operation.method not in ("GET", "HEAD") and not _SEARCH.search(operation.path),
                **({"tally": operation_reference(connection, tally)} if tally else {}),
            },
        )


def _leaves(schema: Schema) -> dict[str, Schema]:
    fields = dict(fields_of(schema))
    parents = {path.rpartition(".")[0].removesuffix("[]") for path in fields}
    return {path: field for path, field in fields.items() if path not in parents}


def _body_fields(operation: Operation) -> dict[str, Schema]:
    fields = _leaves(operation.body.schema) if operation.body else {}
    return {path: field for path, field in fields.items() if not field.get("readOnly")}


def _indexed(operation: Operation, reply: dict[str, Schema]) -> str:
    lines = [f"{operation.method} {operation.path}", " ".join(operation.tags)]
    if operation.description != operation.summary:
        lines.append(operation.description[:1500])
    lines += [_line(each.name, {"description": each.description, **each.schema}) for each in operation.parameters]
    for fields in (_body_fields(operation), reply):
        lines += [_line(path.rpartition(".")[2], field) for path, field in list(fields.items())[:_MAX_INDEXED_FIELDS]]
    return "\n".join(line for line in dict.fromkeys(lines) if line)


def _line(name: str, schema: Schema) -> str:
    choices = schema["enum"][:20] if isinstance(schema.get("enum"), list) else []
    return f"{name}: {str(schema.get('description', ''))[:200]} {' '.join(map(str, choices))}".strip(": ")


def _shown(operation: Operation, reply: dict[str, Schema]) -> str:
    deprecated = " (deprecated)" if operation.deprecated else ""
    lines = [f"{operation.method} {operation.path}{deprecated}: {operation.summary}"]
    for location, argument in (
        ("path", "path_params"),
        ("query", "query_params"),
        ("header", "headers"),
        ("cookie", "cookies"),
    ):
        found = [each for each in operation.parameters if each.location == location]
        if found := sorted(found, key=lambda each: not each.required):
            shown = [_argument(each.name, each.required, each.schema, each.description) for each in found]
            lines.append(f"{argument}: {_some(shown, '; ')}")
    if operation.body:
        required = operation.body.schema.get("required", [])
        fields = sorted(_body_fields(operation).items(), key=lambda entry: entry[0] not in required)
        shown = [_argument(path, path in required, field, str(field.get("description", ""))) for path, field in fields]
        lines.append(f"body: {_some(shown, '; ') or operation.body.content_type}")
    if reply:
        groups = defaultdict(list)
        for path in reply:
            groups[path.rpartition(".")[0]].append(path.rpartition(".")[2])
        parts = [
            f"{parent}{{{_some(names, ',')}}}" if parent else _some(names, ", ") for parent, names in groups.items()
        ]
        lines.append(f"returns: {_some(parts, ', ', 4)}")
    return "\n".join(lines)


def _argument(name: str, required: bool, schema: Schema, description: str) -> str:
    choices = schema["enum"] if isinstance(schema.get("enum"), list) else []
    kind = _some([str(choice) for choice in choices], "|", 8) or schema.get("format") or type_name(schema)
    note = " ".join(description.split())
    note = clip(note, 90)
    return f"{name}{'*' if required else ''} {kind}".strip() + (f" ({note})" if note else "")


def _some(items: list[str], separator: str, most: int = _MAX_SHOWN_FIELDS) -> str:
    return separator.join([*items[:most], f"+{len(items) - most} more"] if len(items) > most else items)


class _Lookups:
    """Finds the operation that lists the things whose id another one needs."""

    def __init__(self, api: Api) -> None:
        listings = [each for each in api.operations.values() if each.method == "GET" and not each.path.endswith("}")]
        self._by_path = {PLACEHOLDER.sub("{}", each.path).rstrip("/"): each for each in listings}
        self._by_noun: dict[str, Operation] = {}
        for each in sorted(listings, key=lambda each: (each.deprecated, each.path.count("{"), each.path.count("/"))):
            self._by_noun.setdefault(
                term_key(" ".join(identifier_words(each.path.rstrip("/").rpartition("/")[2]))), each
            )

    def of(self, operation: Operation) -> list[Operation]:
        found = []
        for match in PLACEHOLDER.finditer(operation.path):
            collection = PLACEHOLDER.sub("{}", operation.path[: match.start()]).rstrip("/")
            found.append(self._by_path.get(collection) or self._named(match[1]))
        parameters = sorted(operation.parameters, key=lambda each: not each.required)
        found += map(
            self._named, [*(each.name for each in parameters if each.location == "query"), *_body_fields(operation)]
        )
        distinct = {each.id: each for each in found if each and each is not operation}
        return list(distinct.values())[:_MAX_LOOKUPS]

    def _named(self, field: str) -> Operation | None:
        words = identifier_words(field.rpartition(".")[2])
        if len(words) < 2 or words[-1] not in _ID_WORDS:
            return None
        nouns = (key for start in range(len(words) - 1) for key in sorted(term_keys(" ".join(words[start:-1]))))
        return next((self._by_noun[noun] for noun in nouns if noun in self._by_noun), None)
