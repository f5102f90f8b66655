"""Schemas of an OpenAPI description, with their `$ref`s followed within bounds."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_MAX_HOPS = 32
_MAX_DEPTH = 8
_MAX_NODES = 1500
_SINGLE = ("items", "additionalProperties")
_CHOICES = ("oneOf", "anyOf")
_KEPT = frozenset(
    {"type", "format", "description", "enum", "const", "default", "required", "nullable", "readOnly", "deprecated"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"}
    | {"pattern"}
)


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def follow(document: Mapping[str, Any], node: Any) -> dict[str, Any]:
    """`node`, or what its `$ref` names. A reference to another file or a URL is never fetched: it gives nothing."""
    current = as_dict(node)
    for _ in range(_MAX_HOPS):
        reference = current.get("$ref")
        if not isinstance(reference, str):
            return current
        siblings = {key: value for key, value in current.items() if key != "$ref"}
        current = {**_target(document, reference), **siblings}
    return {}


def _target(document: Mapping[str, Any], reference: str) -> dict[str, Any]:
    if not reference.startswith("#/"):
        return {}
    node: Any = document
    for step in unquote(reference[2:]).split("/"):
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
            node = node[int(key)]
        else:
            node = as_dict(node).get(key)
    return as_dict(node)


def expand(document: Mapping[str, Any], node: Any, max_depth: int = _MAX_DEPTH) -> Schema:
    """The schema with no `$ref` or `allOf` left, as deep as fits a budget. A cycle ends in an open schema."""
    for depth in range(max_depth, 1, -1):
        try:
            return _Expansion(document, _MAX_NODES).schema(node, depth, ())
        except _TooLargeError:
            continue
    try:
        return _Expansion(document, 20 * _MAX_NODES).schema(node, 1, ())
    except _TooLargeError:
        return {}


class _TooLargeError(Exception):
    pass


class _Expansion:
    def __init__(self, document: Mapping[str, Any], budget: int) -> None:
        self._document = document
        self._budget = budget

    def schema(self, node: Any, depth: int, path: tuple[str, ...]) -> Schema:
        self._budget -= 1
        if self._budget < 0 or len(path) > 4 * _MAX_HOPS:
            raise _TooLargeError
        reference = as_dict(node).get("$ref")
        if reference and reference in path:
            return {"description": f"A {str(reference).rsplit('/', 1)[-1]}, as above"}
        path = (*path, reference if isinstance(reference, str) else "")
        source = follow(self._document, node)
        result = {key: value for key, value in source.items() if key in _KEPT}
        if not isinstance(result.get("required", []), list):
            del result["required"]
        if depth > 0:
            self._add_children(source, result, depth, path)
        for part in reversed(as_list(source.get("allOf"))):
            result = _merged(self.schema(part, depth, path), result)
        return result

    def _add_children(self, source: Schema, result: Schema, depth: int, path: tuple[str, ...]) -> None:
        if properties := as_dict(source.get("properties")):
            result["properties"] = {name: self.schema(each, depth - 1, path) for name, each in properties.items()}
        for key in _SINGLE:
            if isinstance(child := source.get(key), dict):
                result[key] = self.schema(child, depth, path)
            elif isinstance(child, bool):
                result[key] = child
        if "patternProperties" in source:
            result["additionalProperties"] = True
        for key in _CHOICES:
            if choices := as_list(source.get(key)):
                result[key] = [self.schema(choice, depth, path) for choice in choices]


def _merged(base: Schema, over: Schema) -> Schema:
    result = {**base, **over}
    if "properties" in result:
        result["properties"] = {**base.get("properties", {}), **over.get("properties", {})}
    if "required" in result:
        result["required"] = list(dict.fromkeys(map(str, [*base.get("required", []), *over.get("required", [])])))
    return result


def type_name(schema: Schema) -> str:
    """The schema's one type, setting aside that it may be null. Empty if it has none or several."""
    declared = schema.get("type")
    names = [name for name in (declared if isinstance(declared, list) else [declared]) if name and name != "null"]
    if not names and len(choices := [each for each in _choices(schema) if each.get("type") != "null"]) == 1:
        return type_name(choices[0])
    return str(names[0]) if len(names) == 1 else ""


def fields_of(schema: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    """Each named field at any depth, with a path such as `items[].id`."""
    for name, field in schema.get("properties", {}).items():
        path = f"{prefix}.{name}" if prefix else name
        yield path, field
        yield from fields_of(field, path)
    if isinstance(items := schema.get("items"), dict):
        yield from fields_of(items, prefix + "[]")
    for choice in _choices(schema):
        yield from fields_of(choice, prefix)


def _choices(schema: Schema) -> list[Schema]:
    return [choice for key in _CHOICES for choice in schema.get(key, [])]
