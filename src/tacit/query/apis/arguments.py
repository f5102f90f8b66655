"""Checks a call's arguments against its operation, and writes them as HTTP wants them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote, urlencode

from tacit.connectors.http import parse_cookies
from tacit.errors import InvalidArguments, MissingArgument
from tacit.query.apis.calls import ApiCall
from tacit.query.apis.openapi import PLACEHOLDER, Body, Operation, Parameter
from tacit.query.apis.schemas import Schema, type_name
from tacit.text.nearest import nearest, same_spelling

_ARGUMENT = {"path": "path_params", "query": "query_params", "cookie": "cookies"}
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_NUMBER = re.compile(r"-?\d{1,40}(\.\d+)?")
_CHECKED = ("enum", "const", "minLength", "maxLength", "minItems", "maxItems")
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def checked(call: ApiCall, operation: Operation, notes: list[str]) -> ApiCall:
    """The call with every parameter under its own name and in its own place. Raises for what the operation rejects."""
    declared = [parameter for parameter in operation.parameters if parameter.location in _ARGUMENT]
    call = _with_cookie_header_read(call, declared, notes)
    placed: dict[str, dict[str, Any]] = {location: {} for location in _ARGUMENT}
    for location, given in _by_location(call).items():
        for name, value in given.items():
            parameter = _parameter_for(name, location, declared)
            if parameter is None:
                if location == "query" and (_is_open(name, declared) or not all(operation.parameter_nodes())):
                    placed[location][name] = value
                    continue
                raise _unknown_parameter(call, operation, name, location, declared)
            if parameter.name in placed[parameter.location]:
                raise InvalidArguments(f"The parameter {parameter.name!r} is given twice.", hint="Give it once.")
            if (parameter.name, parameter.location) != (name, location):
                notes.append(f"Read {_ARGUMENT[location]}.{name} as {_ARGUMENT[parameter.location]}.{parameter.name}.")
            if value is not None:
                _validate(_typed(value, parameter.schema), parameter.schema, parameter.name)
                placed[parameter.location][parameter.name] = value
    for parameter in declared:
        parts_given = any(name.startswith(parameter.name + "[") for name in placed["query"])
        is_missing = placed[parameter.location].get(parameter.name) in (None, "") and not parts_given
        # The connection may supply a cookie, so those are looked for when the request is made.
        if parameter.required and is_missing and parameter.location != "cookie":
            raise MissingArgument(
                f"{operation.id} needs {_ARGUMENT[parameter.location]}.{parameter.name}.",
                hint=parameter.description or None,
            )
    return replace(_with_parameters(call, placed), body=_body(call, operation))


def _by_location(call: ApiCall) -> dict[str, dict[str, Any]]:
    return {location: dict(getattr(call, argument)) for location, argument in _ARGUMENT.items()}


def _with_parameters(call: ApiCall, groups: Mapping[str, dict[str, Any]]) -> ApiCall:
    return replace(call, path_params=groups["path"], query_params=groups["query"], cookies=groups["cookie"])


def _with_cookie_header_read(call: ApiCall, declared: list[Parameter], notes: list[str]) -> ApiCall:
    header = next((name for name in call.headers if name.lower() == "cookie"), None)
    if header is None or not any(parameter.location == "cookie" for parameter in declared):
        return call
    notes.append(f"Read headers.{header} as cookies.")
    cookies = {name: unquote(value) for name, value in parse_cookies(str(call.headers[header])).items()}
    others = {name: value for name, value in call.headers.items() if name != header}
    return replace(call, headers=others, cookies={**cookies, **call.cookies})


def _parameter_for(name: str, location: str, declared: list[Parameter]) -> Parameter | None:
    in_order = sorted(declared, key=lambda parameter: parameter.location != location)
    names = [parameter.name for parameter in in_order]
    meant = name if name in names else same_spelling(name, names)
    return next((parameter for parameter in in_order if parameter.name == meant), None)


def _is_open(name: str, declared: list[Parameter]) -> bool:
    """Whether an object parameter spreads into query parameters such as this one."""
    return any(
        name.startswith(each.name + "[") or (each.style == "form" and name in each.schema.get("properties", [name]))
        for each in declared
        if each.location == "query" and type_name(each.schema) == "object"
    )


def _unknown_parameter(
    call: ApiCall, operation: Operation, name: str, location: str, declared: list[Parameter]
) -> InvalidArguments:
    given = {*call.path_params, *call.query_params, *call.cookies}
    free = {parameter.name: parameter for parameter in declared if parameter.name not in given}
    unfilled = [each.name for each in free.values() if each.location == location == "path"]
    close = unfilled if len(unfilled) == 1 else nearest(name, free)
    takes = ", ".join(f"{each.name} ({each.location})" for each in declared) or "no parameters"
    retry = None
    if close:
        groups = _by_location(call)
        groups[free[close[0]].location][close[0]] = groups[location].pop(name)
        retry = _with_parameters(call, groups).as_tool_call()
    return InvalidArguments(
        f"{operation.id} has no parameter {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""),
        hint=f"It takes {takes}.",
        retry=retry,
    )


def _typed(value: Any, schema: Schema) -> Any:
    """A parameter travels as text, so "5" and 5 are the same value."""
    kind = type_name(schema)
    if kind == "array":
        items = value if isinstance(value, list) else str(value).split(",")
        return [_typed(item, schema["items"] if isinstance(schema.get("items"), dict) else {}) for item in items]
    if kind in ("integer", "number") and isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    if kind == "boolean" and value in ("true", "false"):
        return value == "true"
    return _text(value) if kind == "string" and isinstance(value, int | float) else value


def _body(call: ApiCall, operation: Operation) -> Any:
    declared, body = operation.body, call.body
    if body is None:
        if declared and declared.required:
            fields = ", ".join(declared.schema.get("properties", ()))
            raise MissingArgument(f"{operation.id} needs a body.", hint=f"Its fields are {fields}." if fields else None)
        return None
    if declared is None:
        if body in ({}, ""):
            return None
        raise InvalidArguments(f"{operation.id} takes no body.", hint="Put its arguments in query_params.")
    if isinstance(body, str) and "json" in declared.content_type and type_name(declared.schema) != "string":
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            raise InvalidArguments("The body is not JSON.", hint="Give it as an object.") from None
    if not isinstance(body, str):
        _check_field_names(call, body, declared.schema, "body")
        _validate(body, declared.schema, "body")
    return body


def _check_field_names(call: ApiCall, value: Any, schema: Schema, where: str) -> None:
    """JSON Schema lets an unknown field pass, and most APIs then ignore it."""
    if isinstance(value, list) and isinstance(schema.get("items"), dict):
        for item in value:
            _check_field_names(call, item, schema["items"], f"{where}[]")
    known = schema.get("properties")
    if not isinstance(value, dict) or not known or "oneOf" in schema or "anyOf" in schema:
        return
    for name, each in value.items():
        if name in known:
            _check_field_names(call, each, known[name], f"{where}.{name}")
        elif schema.get("additionalProperties", False) is False:
            close = nearest(name, known.keys() - value.keys())
            renamed = {close[0] if close and key == name else key: item for key, item in value.items()}
            raise InvalidArguments(
                f"{where} has no field {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""),
                hint=f"Its fields are {', '.join(known)}.",
                retry=replace(call, body=renamed).as_tool_call() if close and where == "body" else None,
            )


def _validate(value: Any, schema: Schema, name: str) -> None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    rules = _rules(schema)
    # A description's own mistakes must not bar a call.
    if Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(rules) and (
        error := best_match(Draft202012Validator(rules).iter_errors(value))
    ):
        place = ".".join([name, *map(str, error.absolute_path)])
        raise InvalidArguments(f"{place}: {error.message[:400]}.", hint="See api_get_endpoint_schema.")


def _rules(schema: Schema) -> Schema:
    """The part of an OpenAPI 3.0 or 3.1 schema that is checked, as JSON Schema. Formats and patterns are the API's."""
    rules = {key: schema[key] for key in _CHECKED if key in schema}
    declared = schema.get("type")
    if types := [each for each in (declared if isinstance(declared, list) else [declared]) if each in _JSON_TYPES]:
        rules["type"] = types[0] if len(types) == 1 else types
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if bound in schema:
            rules[exclusive if schema.get(exclusive) is True else bound] = schema[bound]
        if not isinstance(schema.get(exclusive, False), bool):
            rules[exclusive] = schema[exclusive]
    properties = schema.get("properties", {})
    if properties:
        rules["properties"] = {name: _rules(each) for name, each in properties.items()}
    if required := [name for name in schema.get("required", []) if not properties.get(str(name), {}).get("readOnly")]:
        rules["required"] = required
    if isinstance(schema.get("items"), dict):
        rules["items"] = _rules(schema["items"])
    # Cut short at a cycle or a depth, two branches of a oneOf may both fit.
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        rules["anyOf"] = [_rules(choice) for choice in choices]
    return {"if": {"type": "null"}, "else": rules} if schema.get("nullable") is True else rules


def filled_path(template: str, values: Mapping[str, Any]) -> str:
    def value_of(match: re.Match[str]) -> str:
        if values.get(match[1]) in (None, ""):
            raise MissingArgument(f"The path needs path_params.{match[1]}.")
        value = values[match[1]]
        return ",".join(quote(_text(each), safe=":@") for each in (value if isinstance(value, list) else [value]))

    return PLACEHOLDER.sub(value_of, template)


def query_pairs(values: Mapping[str, Any], operation: Operation | None) -> list[tuple[str, str]]:
    declared = {each.name: each for each in operation.parameters if each.location == "query"} if operation else {}
    return [pair for name, value in values.items() for pair in _pairs(name, value, declared.get(name))]


def _pairs(name: str, value: Any, parameter: Parameter | None) -> Iterator[tuple[str, str]]:
    style, explode = (parameter.style, parameter.explode) if parameter else ("form", True)
    if value is None:
        return
    if style == "json" or not isinstance(value, list | dict):
        yield name, _text(value)
    elif isinstance(value, list) and explode:
        yield from ((name, _text(item)) for item in value)
    elif isinstance(value, list):
        yield name, _SEPARATORS.get(style, ",").join(map(_text, value))
    elif style == "deepObject" or parameter is None:
        for key, item in value.items():
            yield from _pairs(f"{name}[{key}]", item, None)
    elif explode:
        yield from ((key, _text(item)) for key, item in value.items())
    else:
        yield name, ",".join(_text(part) for entry in value.items() for part in entry)


def encoded_body(body: Any, declared: Body | None, content_type: str | None) -> tuple[bytes, str]:
    content_type = content_type or (declared.content_type if declared else "")
    if not content_type or "*" in content_type:
        content_type = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
    if isinstance(body, str) and not (declared and "json" in content_type):
        return body.encode(), content_type
    if "urlencoded" in content_type and isinstance(body, dict):
        return urlencode(query_pairs(body, None)).encode(), content_type
    if "json" not in content_type:
        raise InvalidArguments(f"This operation takes {content_type}.", hint="Give the body as text in that format.")
    return json.dumps(body).encode(), content_type


def header_values(headers: Mapping[str, Any]) -> dict[str, str]:
    return {name.lower(): _text(value).strip() for name, value in headers.items() if value is not None}


def cookie_values(cookies: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: ",".join(map(_text, value)) if isinstance(value, list) else _text(value)
        for name, value in cookies.items()
    }


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
