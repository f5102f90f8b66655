"""A check as its author writes it: one read-only call, and what that call should give."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tacit.errors import InvalidArguments, ToolCall
from tacit.references import connection_reference, mcp_reference

MAX_CHECK_CHARACTERS = 20_000

_FORMS = (
    'Write {"sql": "SELECT count(*) FROM t", "expect": 3}, or {"connection": "crm", '
    '"operation_id": "listUsers", "expect": {"pointer": "/total", "value": 3}}. '
    "`expect` is a value, or has `value` (with `tolerance`), `row_count` and `pointer`."
)
_SPELLINGS = {
    "query": "sql",
    "operation": "operation_id",
    "get": "path",
    "expected": "expect",
    "equals": "value",
    "rows": "row_count",
    "json_pointer": "pointer",
}
_EXPECTATION_KEYS = ("value", "tolerance", "row_count", "pointer")
_SQL_KEYS = ("sql", "connection")
_API_KEYS = ("connection", "operation_id", "spec", "path", "path_params", "query_params")


@dataclass(frozen=True)
class Expectation:
    """`tolerance` is a distance, or a share of the value such as "0.5%"."""

    value: Any = None
    tolerance: float | str | None = None
    row_count: int | None = None
    pointer: str | None = None

    @property
    def claimed(self) -> Any:
        return self.value if self.row_count is None else self.row_count

    def to_json(self) -> Any:
        given = {key: value for key, value in vars(self).items() if value is not None}
        if given.keys() == {"value"} and not isinstance(self.value, dict):
            return self.value
        return given


@dataclass(frozen=True)
class Check:
    """`arguments` are those of `query_tool`, or of `api_invoke_endpoint` for a GET."""

    arguments: dict[str, Any]
    expect: Expectation
    # Follows from the connection, so it is not stored.
    query_tool: str = field(default="trino_query", compare=False)

    @classmethod
    def parse(cls, raw: object) -> "Check":
        """Read the `check` of a capture or a page; raises `InvalidArguments`."""
        if not isinstance(raw, Mapping):
            raise _invalid("must be an object")
        given = _respelled(_plain(raw))
        loose = {key: given.pop(key) for key in _EXPECTATION_KEYS if key in given}
        expect = _expectation(given.pop("expect", None), loose)
        return cls(_arguments(given), expect)

    @classmethod
    def of_call(cls, arguments: Mapping[str, Any], connection: str | None) -> "Check":
        """An earlier call as a check whose expectation is still to be filled in."""
        if arguments.get("body") is not None:
            raise _invalid("may only call a GET operation")
        given = _respelled({**arguments, "connection": connection or arguments.get("connection")})
        keys = _SQL_KEYS if "sql" in given else (*_API_KEYS, "method")
        return cls(_arguments({key: given[key] for key in keys if key in given}), Expectation("<the value claimed>"))

    @property
    def sql(self) -> str | None:
        return self.arguments.get("sql")

    @property
    def connection(self) -> str | None:
        return self.arguments.get("connection")

    @property
    def subject(self) -> str | None:
        """The reference of the operation, or else the API, that a GET check reads."""
        if self.sql or not self.connection:
            return None
        if operation := self.arguments.get("operation_id"):
            return mcp_reference("endpoint", f"({self.connection},{operation})")
        return connection_reference("api", self.connection)

    @property
    def call(self) -> ToolCall:
        if self.sql:
            return ToolCall(self.query_tool, dict(self.arguments))
        method = {"method": "GET"} if "path" in self.arguments else {}
        return ToolCall("api_invoke_endpoint", {**self.arguments, **method})

    def describe(self) -> str:
        call = self.call
        return f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False, separators=(',', ':'))}"

    def to_json(self) -> dict[str, Any]:
        """The form that `parse` reads back."""
        return {**self.arguments, "expect": self.expect.to_json()}


def _invalid(problem: str) -> InvalidArguments:
    return InvalidArguments(f"check {problem}", hint=_FORMS)


def _plain(raw: Mapping[Any, Any]) -> dict[str, Any]:
    """Strict JSON values only: YAML reads `2025-01-31` as a date, and allows `.nan`."""
    try:
        text = json.dumps(dict(raw), default=str, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise _invalid(f"is not valid JSON: {error}") from error
    if len(text) > MAX_CHECK_CHARACTERS:
        raise _invalid(f"is longer than {MAX_CHECK_CHARACTERS:,} characters")
    plain: dict[str, Any] = json.loads(text)
    return plain


def _respelled(given: Mapping[str, Any]) -> dict[str, Any]:
    return {_SPELLINGS.get(key, key): value for key, value in given.items() if value is not None}


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    if "sql" not in given and str(given.pop("method", "GET")).upper() != "GET":
        raise _invalid("may only call a GET operation")
    allowed = _SQL_KEYS if "sql" in given else _API_KEYS
    for key, value in given.items():
        if key not in allowed:
            raise _invalid(f"does not take {key!r} here; it takes {', '.join(allowed)} and expect")
        if key.endswith("_params"):
            if not isinstance(value, dict):
                raise _invalid(f"{key} must be an object")
        elif not isinstance(value, str) or not value.strip():
            raise _invalid(f"{key} must be text")
    if "sql" not in given and ("operation_id" in given) == ("path" in given):
        raise _invalid("needs exactly one of sql, operation_id and path")
    return {key: given[key] for key in allowed if key in given}


def _expectation(expect: Any, loose: dict[str, Any]) -> Expectation:
    if isinstance(expect, dict):
        given = {**loose, **_respelled(expect)}
    else:
        given = loose if expect is None else {**loose, "value": expect}
    if unknown := sorted(given.keys() - set(_EXPECTATION_KEYS)):
        raise _invalid(f"expect does not take {unknown[0]!r}")
    if isinstance(given.get("row_count"), list) and "value" not in given:
        given["value"] = given.pop("row_count")  # `rows` may give the rows, not their number
    if ("value" in given) == ("row_count" in given):
        raise _invalid("must expect either a value or a row_count")
    if "row_count" in given:
        if not str(given["row_count"]).isdecimal():
            raise _invalid("row_count must be a whole number")
        given["row_count"] = int(given["row_count"])
    if "tolerance" in given:
        given["tolerance"] = _tolerance(given["tolerance"])
    pointer = given.get("pointer", "")
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
        raise _invalid('pointer must be a JSON pointer, such as "/items/0/name"')
    return Expectation(**given)


def _tolerance(given: Any) -> float | str:
    text = str(given).strip()
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 <= size < math.inf:
        raise _invalid('tolerance must be a number from 0 up, or a share such as "1%"')
    return text if text.endswith("%") else size
