"""Validates a call's arguments. A plain near miss is resolved and reported; nothing is ever ignored."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tacit.errors import InvalidArguments, MissingArgument, NotFound, ToolCall
from tacit.text.nearest import nearest
from tacit.text.words import identifier_words
from tacit.tools.base import Arguments, ToolSchema
from tacit.tools.schema import Schema, types_of

_MAX_ARGUMENTS = 50
_SHOWN = 60
# Names that agents bring from other servers.
_OTHER_TOOL_NAMES = {
    r".*_search|search_.*": "search",
    r".*_list_connections": "list_connections",
    r"trino_list_(catalogs|schemas|tables)": "trino_browse",
    r"datahub_get_column_lineage": "datahub_get_lineage",
    r"(execute|run)_(query|sql).*|query": "trino_query",
    r"memory_(recall|get)": "search",
}


def read_arguments(tool: ToolSchema, sent: Mapping[str, Any], resolved: list[str]) -> Arguments:
    """Appends to `resolved` how each near miss was read."""
    if len(sent) > _MAX_ARGUMENTS:
        raise InvalidArguments(f"{tool.name} was sent {len(sent)} arguments.", hint=_takes(tool))
    values, unknown = _split_known(tool, sent, resolved)
    if unknown:
        raise _unknown_arguments(tool, values, unknown)
    try:
        return tool.arguments.model_validate(values)
    except ValidationError as error:
        raise _invalid_values(tool, values, error.errors(include_url=False)) from None


def argument_named(tool: ToolSchema, name: str) -> str | None:
    """The argument that a name plainly means."""
    known = tool.own_input["properties"]
    if name in known:
        return name
    plain = "_".join(identifier_words(name[:_SHOWN]))
    candidates = (plain, tool.aliases.get(plain), f"{plain}s", plain.removesuffix("s"))
    return next((candidate for candidate in candidates if candidate in known), None)


def unknown_tool(name: str, sent: Mapping[str, Any], visible: list[ToolSchema]) -> NotFound:
    tools = {tool.name: tool for tool in visible}
    name = name[:_SHOWN]
    renamed = [real for pattern, real in _OTHER_TOOL_NAMES.items() if re.fullmatch(pattern, name) and real in tools]
    if renamed == ["trino_query"] and "sql_query" in tools and not name.startswith("trino"):
        renamed = ["sql_query"]
    near = renamed or nearest(name, tools, 1, cutoff=80, parts=False)
    message = f"There is no tool named {name!r}."
    if not near:
        return NotFound(message, hint=f"The tools are: {', '.join(tools)}.")
    tool = tools[near[0]]
    values, unknown = _split_known(tool, dict(list(sent.items())[:_MAX_ARGUMENTS]), [])
    return NotFound(message, hint=f"Use {near[0]}.", retry=_corrected(tool, values | _guesses(tool, values, unknown)))


def _split_known(
    tool: ToolSchema, sent: Mapping[str, Any], resolved: list[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    values: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for name, value in sent.items():
        real = argument_named(tool, name)
        if real is None or (real != name and (sent.get(real) is not None or real in values)):
            unknown[name] = value
        elif value is not None:
            if real != name:
                resolved.append(f"read `{name}` as `{real}`")
            values[real] = _coerce(real, value, tool.own_input["properties"][real], resolved)
    return values, unknown


def _coerce(name: str, value: Any, schema: Schema, resolved: list[str]) -> Any:
    types = types_of(schema)
    if not _is_one_of(value, types):
        converted = _convert(value, types)
        if converted is not None:
            resolved.append(f"read `{name}` as {_json_type(converted)}")
            value = converted
    if isinstance(value, str) and value not in schema.get("enum", (value,)):
        plain = re.sub(r"[- ]", "_", value.strip()).lower()
        if same := [option for option in schema["enum"] if str(option).lower() == plain]:
            resolved.append(f"read `{name}` as {same[0]!r}")
            return same[0]
    if isinstance(value, list) and schema.get("items"):
        return [_coerce(f"{name}[{n}]", item, schema["items"], resolved) for n, item in enumerate(value)]
    if isinstance(value, dict) and (properties := schema.get("properties")):
        return {
            key: _coerce(f"{name}.{key}", item, properties[key], resolved) if key in properties else item
            for key, item in value.items()
        }
    return value


def _convert(value: Any, types: list[str]) -> Any:
    if isinstance(value, str):
        try:
            parsed = json.loads(value.lower() if "boolean" in types else value)
        except (ValueError, RecursionError):
            parsed = None
        if parsed is not None and _is_one_of(parsed, types):
            return parsed
    if "array" in types and value is not None:
        return [value] if value != "" else []
    if "string" in types and _json_type(value) == "integer":
        return str(value)
    if isinstance(value, list) and len(value) == 1 and _is_one_of(value[0], types):
        return value[0]
    return None


def _json_type(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")


def _is_one_of(value: Any, types: list[str]) -> bool:
    return _json_type(value) in types or (_json_type(value) == "integer" and "number" in types)


def _guesses(tool: ToolSchema, values: Mapping[str, Any], unknown: Mapping[str, Any]) -> dict[str, Any]:
    """Unknown arguments under the names that they probably meant."""
    free = [name for name in tool.own_input["properties"] if name not in values]
    guessed = {
        near[0]: value for name, value in unknown.items() if (near := nearest(name, free, 1, cutoff=70, parts=False))
    }
    missing = [name for name in tool.own_input.get("required", ()) if name in free and name not in guessed]
    texts = [value for value in unknown.values() if isinstance(value, str) and value not in guessed.values()]
    if len(missing) == len(texts) == 1:
        guessed[missing[0]] = texts[0]
    return guessed


def _unknown_arguments(tool: ToolSchema, values: dict[str, Any], unknown: dict[str, Any]) -> InvalidArguments:
    guessed = _guesses(tool, values, unknown)
    names = ", ".join(f"`{name[:_SHOWN]}`" for name in unknown)
    meant = f"Did you mean {', '.join(f'`{name}`' for name in guessed)}? " if guessed else ""
    return InvalidArguments(
        f"{tool.name} does not take {names}.",
        hint=meant + _takes(tool),
        retry=_corrected(tool, values | guessed),
    )


def _invalid_values(tool: ToolSchema, values: dict[str, Any], faults: list[ErrorDetails]) -> InvalidArguments:
    described, fixed = [], dict(values)
    for fault in faults[:8]:
        place = ".".join(str(part)[:_SHOWN] for part in fault["loc"])
        problem = "is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        described.append(f"`{place}`: {problem}" if place else problem)
        if len(fault["loc"]) == 1 and (value := _nearest_valid(tool, str(fault["loc"][0]), fault)) is not None:
            fixed[str(fault["loc"][0])] = value
    kind = MissingArgument if all(fault["type"] == "missing" for fault in faults) else InvalidArguments
    message = f"{tool.name}: {'; '.join(described).rstrip('.')}."
    return kind(message, hint=_takes(tool), retry=_corrected(tool, fixed))


def _nearest_valid(tool: ToolSchema, name: str, fault: ErrorDetails) -> Any:
    context = fault.get("ctx", {})
    if fault["type"] in ("greater_than_equal", "less_than_equal"):
        return context.get("ge", context.get("le"))
    options = [str(option) for option in tool.own_input["properties"].get(name, {}).get("enum", ())]
    return next(iter(nearest(str(fault["input"]), options, 1, cutoff=60)), None)


def _corrected(tool: ToolSchema, values: dict[str, Any]) -> ToolCall | None:
    """The call, if it would pass validation."""
    try:
        tool.arguments.model_validate(values)
    except (ValidationError, InvalidArguments):
        return None
    return ToolCall(tool.name, values)


def _takes(tool: ToolSchema) -> str:
    required = tool.own_input.get("required", ())
    names = [f"{name} (required)" if name in required else name for name in tool.own_input["properties"]]
    return f"Its arguments: {', '.join(names)}." if names else "It takes no arguments."
