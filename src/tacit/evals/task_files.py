"""Reads tasks from YAML or JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tacit.errors import InvalidArguments
from tacit.evals.tasks import RequiredFact, Task
from tacit.textfile import read_text

MAX_FILE_BYTES = 50_000_000

_SHAPE = "Each task has an id, a prompt and a grading; see docs/evaluation.md."


def load_tasks(path: Path, facts_path: Path | None = None) -> list[Task]:
    """`facts_path` names facts, which a task then needs by listing them in `needs` or `trap_classes`."""
    entries, named = _entries(path)
    if facts_path:
        named = {**named, **_named_facts(_yaml(facts_path), facts_path)}
    tasks = [_task(entry, named, f"{path}, {place}") for place, entry in entries]
    if not tasks:
        raise InvalidArguments(f"{path} holds no tasks.", hint=_SHAPE)
    if repeated := [name for name, count in Counter(task.id for task in tasks).items() if count > 1]:
        raise InvalidArguments(f"{path} uses the id {repeated[0]!r} more than once.", hint="Give each task its own.")
    return tasks


def write_tasks(tasks: list[Task], path: Path) -> None:
    entries = [task.model_dump(mode="json", exclude_defaults=True) for task in tasks]
    path.write_text(yaml.safe_dump(entries, sort_keys=False, width=200), encoding="utf-8")


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON Lines file, with its place for messages."""
    for number, line in enumerate(read_text(path, max_bytes=MAX_FILE_BYTES).split("\n"), 1):
        if line.strip():
            try:
                yield f"line {number}", json.loads(line)
            except (ValueError, RecursionError) as error:
                hint = "Put one JSON object on each line."
                raise InvalidArguments(f"{path}, line {number} is not JSON: {error}.", hint=hint) from error


def describe(error: ValidationError) -> str:
    problems = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for problem in error.errors()
    ]
    return "; ".join(problems)


def _entries(path: Path) -> tuple[list[tuple[str, Any]], dict[str, RequiredFact]]:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return list(json_lines(path)), {}
    document, named = _yaml(path), {}
    if isinstance(document, dict) and document.keys() <= {"facts", "tasks"}:
        named = _named_facts(document.get("facts"), path)
        document = document.get("tasks")
    if not isinstance(document, list | None):
        raise InvalidArguments(f"{path} must be a list of tasks, or have the keys tasks and facts.", hint=_SHAPE)
    return [(f"task {number}", entry) for number, entry in enumerate(document or [], 1)], named


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as they were typed, so that the aliases `NO`, `007` and `1.10` stay what they are."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        counts = Counter(key.value for key in keys)
        for key in reversed(keys):
            if counts[key.value] > 1:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path, max_bytes=MAX_FILE_BYTES), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "Use plain spaces, not tabs or no-break spaces, and quote text that holds a colon."
        raise InvalidArguments(f"{path}{line} is not valid YAML: {error.problem}.", hint=hint) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidArguments(f"{path} is not valid YAML: {error}", hint="Save it as plain text.") from error


def _named_facts(given: Any, path: Path) -> dict[str, RequiredFact]:
    if not isinstance(given, dict | None):
        raise InvalidArguments(f"{path}: facts must map each name to its phrases.", hint="Write `name: [phrase]`.")
    return {name: _fact(name, value, f"{path}, fact {name}") for name, value in (given or {}).items()}


def _fact(name: str, value: Any, place: str) -> RequiredFact:
    try:
        if isinstance(value, dict):
            return RequiredFact.model_validate({"id": name, **value})
        phrases = _listed(value)
        if not all(isinstance(phrase, str | int | float) and str(phrase).strip() for phrase in phrases):
            raise InvalidArguments(f"{place}: a fact is a phrase, a list of phrases, or {{patterns: [...]}}.")
        return RequiredFact.saying(name, *map(str, phrases))
    except ValidationError as error:
        raise InvalidArguments(f"{place}: {describe(error)}.") from error


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _task(entry: Any, named: Mapping[str, RequiredFact], place: str) -> Task:
    if not isinstance(entry, dict):
        raise InvalidArguments(f"{place} is not a task.", hint=_SHAPE)
    given = {key: value for key, value in entry.items() if value is not None}
    given["trap_classes"] = _listed(given.get("trap_classes"))
    for key in ("needs", "forbids"):
        given[key] = [
            named.get(str(fact)) or _fact(str(fact.get("id") if isinstance(fact, dict) else fact), fact, place)
            for fact in _listed(given.get(key))
        ]
    given["needs"] = given["needs"] or [named[name] for name in map(str, given["trap_classes"]) if name in named]
    try:
        task = Task.model_validate(given)
    except ValidationError as error:
        raise InvalidArguments(f"{place}: {describe(error)}.", hint=_SHAPE) from error
    if task.needs or task.forbids:
        return task.model_copy(update={"naive_sql": task.naive_sql or task.expected_sql})
    tables = _tables_of(task.expected_sql)
    return task.model_copy(update={"needs": tables, "tables_only": bool(tables)})


def _tables_of(sql: str) -> tuple[RequiredFact, ...]:
    """A task that names no facts needs at least to be told of the tables that answer it."""
    from tacit.sql.statement import parse

    if not sql:
        return ()
    names = sorted({".".join(table.parts) for table in parse(sql).tables})
    return tuple(RequiredFact.saying(name, name) for name in names)
