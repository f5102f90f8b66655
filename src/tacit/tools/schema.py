"""Input schemas that every client takes: a plain object, no `$ref`, every property typed."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

_ANY_TYPE = ["string", "number", "boolean", "object", "array"]
_KEPT = ("type", "description", "enum", "default", "required")


def input_schema(model: type[BaseModel]) -> Schema:
    full = model.model_json_schema()
    schema = _plain(full, full.get("$defs", {}))
    schema.pop("description", None)
    return {**schema, "properties": schema.get("properties", {}), "additionalProperties": False}


def _plain(node: Schema, definitions: dict[str, Schema]) -> Schema:
    if "$ref" in node:
        # A nested model's docstring is written for developers, not for agents.
        target = {k: v for k, v in definitions[node["$ref"].rpartition("/")[2]].items() if k != "description"}
        return _plain(target | {key: value for key, value in node.items() if key != "$ref"}, definitions)
    plain: Schema = {}
    if "anyOf" in node:
        plain = _merge([_plain(option, definitions) for option in node["anyOf"] if option.get("type") != "null"])
    if "const" in node:
        plain["enum"] = [node["const"]]
    plain |= {key: node[key] for key in _KEPT if node.get(key) not in (None, "", [], {}, False)}
    if "properties" in node:
        plain["properties"] = {name: _plain(value, definitions) for name, value in node["properties"].items()}
    plain.setdefault("type", _ANY_TYPE)
    if "array" in plain["type"]:
        plain.setdefault("items", _plain(node["items"], definitions) if node.get("items") else {})
    return plain


def _merge(options: list[Schema]) -> Schema:
    if len(options) == 1:
        return options[0]
    merged = {key: value for option in options for key, value in option.items() if key in ("items", "properties")}
    types = [type_ for option in options for type_ in types_of(option)]
    return merged | {"type": list(dict.fromkeys(types))}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", _ANY_TYPE)
    return [declared] if isinstance(declared, str) else list(declared)
