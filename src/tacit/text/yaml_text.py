"""YAML that people edit by hand, read and written without surprises. JSON is read too."""

import json
from contextlib import suppress
from typing import Any

import yaml

from tacit.errors import InvalidArguments

_MAX_DEPTH = 20
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_yaml(text: str) -> Any:
    """Only JSON's own spellings are numbers and booleans, so `NO`, `007`, `1.10` and dates stay text."""
    try:
        depth = 0
        for event in yaml.parse(text, Loader=_SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InvalidArguments("The YAML uses an alias, or is nested too deeply.", hint="Write it out plainly.")
        node = yaml.compose(text, Loader=_SafeLoader)
        return None if node is None else _value(node)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        raise InvalidArguments(
            f"Line {mark.line + 1 if mark else 1} is not valid YAML: {problem.splitlines()[0]}.",
            hint="Indent with spaces, and quote text that holds a colon.",
        ) from error


def write_yaml(value: Any) -> str:
    """Keys keep their order, and no line is folded, so that a diff shows only what changed."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        values: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in values:
                raise yaml.MarkedYAMLError(problem="a key is repeated, or is not text", problem_mark=key.start_mark)
            values[key.value] = _value(item)
        return values
    if node.tag.endswith(":null"):
        return None
    if not node.tag.endswith(":str"):
        with suppress(ValueError):
            if json.dumps(parsed := json.loads(node.value)) == node.value.replace(".0e", "e"):
                return parsed
    return node.value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if text.isprintable() else "|" if text.replace("\n", "").isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(tuple, _Dumper.represent_list)
