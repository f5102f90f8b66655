"""Trino's JSON functions, which give NULL for text that is not JSON, and have paths of their own."""

import re

from sqlglot import exp

from tacit.connectors.embedded.translation.fragments import fragment, scalar
from tacit.connectors.engine import QueryError

_IF_ARRAY = "CASE WHEN json_type({{0}}) = 'ARRAY' THEN {} END"
_SCALAR = "CASE WHEN json_type({0}, {1}) NOT IN ('OBJECT', 'ARRAY') THEN json_extract_string({0}, {1}) END"

# By name and number of arguments. The first is given as JSON.
JSON_TEMPLATES = {
    ("is_json_scalar", 1): "(json_type({0}) NOT IN ('OBJECT', 'ARRAY'))",
    ("json_array_length", 1): _IF_ARRAY.format("CAST(json_array_length({0}) AS BIGINT)"),
    ("json_array_contains", 2): _IF_ARRAY.format(
        "list_contains(list_transform(CAST(json_extract({0}, '$[*]') AS JSON[]), "
        "lambda item_: json_type(item_) NOT IN ('OBJECT', 'ARRAY') AND json_contains(item_, to_json({1}))), true)"
    ),
    ("json_array_get", 2): "json_extract({0}, {1})",
    ("json_extract", 2): "json_extract({0}, {1})",
    ("json_extract_scalar", 2): _SCALAR,
    ("json_size", 2): "greatest(CAST(json_array_length({0}, {1}) AS BIGINT), len(json_keys({0}, {1})))",
    ("json_value", 2): _SCALAR,
    ("json_query", 2): "CAST(json_extract({0}, {1}) AS VARCHAR)",
    ("json_exists", 2): "coalesce(json_exists({0}, {1}), false)",
}
_TAKE_A_PATH = ("json_extract", "json_extract_scalar", "json_size", "json_value", "json_query", "json_exists")
_STEP = r"""\.([^\s.\[\]"*()?]+)|\."([^"]*)"|\["([^"]*)"\]|\['([^']*)'\]|\[(?!last\b)([\w:]+)\]"""
_PATH = re.compile(rf"\s*(?:(?:lax|strict)\s+)?\$((?:{_STEP})*+)\s*")


def json_call(name: str, arguments: list[exp.Expr]) -> exp.Expr:
    text, *others = arguments
    if name in _TAKE_A_PATH and others[0].is_string:
        others = [exp.Literal.string(_pointer(name, others[0].name))]
    return scalar(JSON_TEMPLATES[name, len(arguments)], fragment("TRY_CAST({0} AS JSON)", text), *others)


def _pointer(function: str, path: str) -> str:
    """The path as a JSON Pointer, in which, as in Trino, a step of digits is a key or an index."""
    match = _PATH.fullmatch(path)
    if match is None:
        raise QueryError(
            f"The path {path[:80]!r} of {function} is not supported on a data folder.",
            name="NOT_SUPPORTED",
            hint="Use only keys and indexes, as in $.items[0].name. For every item, CAST to an array and UNNEST it.",
        )
    steps = ("".join(step) for step in re.findall(_STEP, match[1]))
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps) or "$"
