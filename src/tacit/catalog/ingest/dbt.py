"""Maps a dbt manifest onto the catalog."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from tacit.catalog.ingest.aspects import clean
from tacit.catalog.ingest.dbt_metrics import DbtSemantics
from tacit.catalog.model.facets import ColumnProfile, Facet, Facets, FieldNote, Profile
from tacit.catalog.model.merging import union
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.semantics import SemanticLayer
from tacit.catalog.model.types import ColumnValues, Deprecation, ForeignKey
from tacit.references import TableName, entity_urn

Node = Mapping[str, Any]

_RELATIONS = ("model", "seed", "snapshot", "source")
_PERSONAL_FLAGS = ("pii", "is_pii", "contains_pii", "sensitive")
_JINJA = re.compile(r"\{[{%]")
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


@dataclass(frozen=True, slots=True)
class ColumnTest:
    column: str
    arguments: Node
    is_strict: bool
    """Whether any row that breaks it fails the build. Otherwise it proves nothing of the whole table."""


class DbtProject:
    """`catalog` and `schemas` give the live names of the project's database and schemas, where those differ."""

    def __init__(self, manifest: Node, scheme: UrnScheme, catalog: str | None, schemas: Mapping[str, str]) -> None:
        self.name = _project_name(manifest)
        self._manifest = manifest
        self._scheme = scheme
        self._nodes: dict[str, Node] = {**manifest["nodes"], **(manifest.get("sources") or {})}
        self._names = {
            key: TableName(
                (catalog or node.get("database") or scheme.config.catalog or self.name).lower(),
                schemas.get(node["schema"].lower(), node["schema"].lower()),
                (node.get("alias") or node.get("identifier") or node["name"]).lower(),
            )
            for key, node in self._nodes.items()
            if node["resource_type"] in _RELATIONS and _config(node).get("materialized") != "ephemeral"
        }
        self._tests: dict[str, list[Node]] = defaultdict(list)
        for node in self._nodes.values():
            # A test with a filter says nothing of the whole table.
            if node.get("test_metadata") and not _config(node).get("where") and (tested := self._tested(node)):
                self._tests[tested].append(node)

    def tables(self) -> dict[str, Facets]:
        """A seed or model may also be declared as a source, so one table may have several facets."""
        tables: dict[str, Facets] = defaultdict(dict)
        for key, name in self._names.items():
            tables[self._scheme.urn(name)][key] = self._facet(key, self._nodes[key])
        return dict(tables)

    def semantic_layer(self) -> SemanticLayer:
        return DbtSemantics(self._manifest, self.name, self._names, self._scheme).layer()

    def _facet(self, key: str, node: Node) -> Facet:
        fields = [_field(column) for column in (node.get("columns") or {}).values()]
        meta, constraints = _meta(node), _constraints(node)
        declared_key = [c["columns"] for c in constraints if c["type"] == "primary_key"]
        return Facet(
            description=clean(node.get("description") or ""),
            properties=_properties(meta),
            fields=tuple(fields),
            primary_key=union(declared_key) or self._inferred_key(key, node),
            foreign_keys=(*self._relationships(key), *self._declared_foreign_keys(constraints)),
            owners=_owners(meta.get("owner") or self._group_owner(node)),
            tags=_tags(node),
            deprecation=self._deprecation(key, node),
            upstreams=tuple(self._scheme.urn(self._names[parent]) for parent in self._parents(node)),
            profile=self._profile(key),
        )

    def _group_owner(self, node: Node) -> Any:
        groups = (self._manifest.get("groups") or {}).values()
        return next((group.get("owner") for group in groups if group.get("name") == node.get("group")), None)

    def _parents(self, node: Node) -> tuple[str, ...]:
        """An ephemeral model is no table, so its own parents stand in for it."""
        parents = [key for key in _depends_on(node) if key in self._nodes]
        return union([key] if key in self._names else self._parents(self._nodes[key]) for key in parents)

    def _inferred_key(self, key: str, node: Node) -> tuple[str, ...]:
        """dbt infers a key from any uniqueness test, even one that may fail."""
        tests = [test for test in self._tests.get(key, ()) if "unique" in test["test_metadata"]["name"]]
        columns = tuple(node.get("primary_key") or ())
        tested = (
            {_column_named(name) for name in given.get("combination_of_columns") or [given["column_name"]]}
            for given in map(_arguments, filter(_is_strict, tests))
        )
        return columns if set(columns) in tested else ()

    def _deprecation(self, key: str, node: Node) -> Deprecation | None:
        if not node.get("deprecation_date"):
            return None
        moment = datetime.fromisoformat(node["deprecation_date"])
        latest = self._names.get(f"model.{node['package_name']}.{node['name']}.v{node.get('latest_version')}")
        replacement = latest if latest != self._names[key] else None
        return Deprecation(
            note=f"Deprecated in dbt as of {moment.date()}." + (f" Use {replacement} instead." if replacement else ""),
            decommission_at=moment if moment.tzinfo else moment.replace(tzinfo=UTC),
            replacement_urn=self._scheme.urn(replacement) if replacement else None,
        )

    def _profile(self, key: str) -> Profile | None:
        columns: dict[str, ColumnProfile] = defaultdict(ColumnProfile)
        for test in sorted(self._checks(key, "accepted_values"), key=lambda test: test.is_strict):
            listed = test.arguments.get("values")
            if isinstance(listed, list) and (known := [text for value in listed if (text := _literal(value, test))]):
                is_complete = test.is_strict and len(known) == len(listed)
                columns[test.column.lower()] = ColumnProfile(ColumnValues(tuple(known), is_complete, None, "declared"))
        for test in self._checks(key, "unique"):
            if test.is_strict:
                columns[test.column.lower()] = replace(columns[test.column.lower()], unique=True)
        return Profile(columns=dict(columns)) if columns else None

    def _relationships(self, key: str) -> list[ForeignKey]:
        return [
            ForeignKey((test.column,), self._scheme.urn(self._names[target]), (field,))
            for test in self._checks(key, "relationships")
            if (field := _column_named(test.arguments.get("field")))
            and (target := self._referred(str(test.arguments.get("to"))))
        ]

    def _declared_foreign_keys(self, constraints: list[Node]) -> list[ForeignKey]:
        return [
            ForeignKey(
                tuple(constraint["columns"]), self._scheme.urn(self._names[target]), tuple(constraint["to_columns"])
            )
            for constraint in constraints
            if constraint["type"] == "foreign_key"
            and len(constraint.get("to_columns") or ()) == len(constraint["columns"]) > 0
            and (target := self._referred(constraint.get("to") or ""))
        ]

    def _checks(self, key: str, name: str) -> list[ColumnTest]:
        """The generic tests of this name on the node's columns."""
        return [
            ColumnTest(column, arguments, _is_strict(test))
            for test in self._tests.get(key, ())
            if test["test_metadata"]["name"] == name
            and (column := _column_named((arguments := _arguments(test))["column_name"]))
        ]

    def _tested(self, test: Node) -> str | None:
        """dbt leaves `attached_node` empty for a test on a source."""
        return test.get("attached_node") or self._referred(str(_arguments(test).get("model")))

    def _referred(self, call: str) -> str | None:
        """The node that `ref('name')`, `source('group', 'name')` or a compiled relation name stands for."""
        version = re.search(r"\bv(?:ersion)?\s*=\s*['\"]?([\w.]+)", call)
        names = _QUOTED.findall(call[: version.start()] if version else call)
        if "source(" in call:
            return self._by_call.get(("source", *names[-2:]))
        if "ref(" in call and names:
            return self._by_call.get(("ref", names[-1], version[1] if version else ""))
        return self._by_call.get(("relation", call))

    @cached_property
    def _by_call(self) -> dict[tuple[str, ...], str]:
        calls: dict[tuple[str, ...], str] = {}
        for key in self._names:
            node = self._nodes[key]
            calls["relation", str(node.get("relation_name"))] = key
            if node["resource_type"] == "source":
                calls["source", node["source_name"], node["name"]] = key
                continue
            calls["ref", node["name"], str(node.get("version") or "")] = key
            if str(node.get("version")) == str(node.get("latest_version")):
                calls["ref", node["name"], ""] = key
        return calls


def _project_name(manifest: Node) -> str:
    """Before v10 a manifest has only `project_id`, which is the MD5 of the name."""
    metadata = manifest["metadata"]
    if name := metadata.get("project_name"):
        return str(name)
    nodes = [*manifest["nodes"].values(), *(manifest.get("sources") or {}).values()]
    packages = sorted({node["package_name"] for node in nodes if node.get("package_name")})
    by_id = {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in packages}
    project_id = metadata.get("project_id")
    return str(by_id.get(project_id or "") or project_id or "+".join(packages) or "project")


def _arguments(test: Node) -> Node:
    given = test["test_metadata"].get("kwargs") or {}
    nested = given.get("arguments")
    return {"column_name": test.get("column_name"), **given, **(nested if isinstance(nested, dict) else {})}


def _is_strict(test: Node) -> bool:
    config = _config(test)
    threshold = str(config.get("error_if") or "!=0").replace(" ", "")
    is_error = str(config.get("severity") or "error").lower() == "error"
    return is_error and threshold in ("!=0", ">0", ">=1", "<>0")


def _column_named(argument: Any) -> str:
    """Empty for an argument that is absent, or a template: dbt renders those only when it runs the test."""
    return argument.strip('"`') if isinstance(argument, str) and not _JINJA.search(argument) else ""


def _literal(value: Any, test: ColumnTest) -> str:
    """An accepted value as the column holds it. Empty for a template, or for SQL under `quote: false`."""
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, int | float) else ""
    if _JINJA.search(value):
        return ""
    if test.arguments.get("quote", True):
        return clean(value.replace("''", "'"))
    if quoted := re.fullmatch(r"'((?:[^']|'')*)'", value):
        return clean(quoted[1].replace("''", "'"))
    return value.lower() if re.fullmatch(r"(?i)-?[\d.]+|true|false", value) else ""


def _owners(given: Any) -> tuple[str, ...]:
    """An owner is a name, an object with `name` or `email`, or a list of those."""
    if isinstance(given, list):
        return union(map(_owners, given))
    if isinstance(given, dict):
        return _owners(given.get("name") or given.get("email") or given.get("team"))
    name = clean(given).lstrip("@") if isinstance(given, str) else ""
    return (name if name.startswith("urn:li:") else f"urn:li:corpuser:{name}",) if name else ()


def _config(node: Node) -> Node:
    return node.get("config") or {}


def _depends_on(node: Node) -> list[str]:
    return list((node.get("depends_on") or {}).get("nodes") or ())


def _meta(node: Node) -> dict[str, Any]:
    return {**(node.get("meta") or {}), **(_config(node).get("meta") or {})}


def _properties(meta: Node) -> dict[str, str]:
    return {clean(key): clean(str(value)) for key, value in meta.items() if isinstance(value, str | int | float)}


def _tags(node: Node) -> tuple[str, ...]:
    meta = _meta(node)
    flags = [flag for flag in _PERSONAL_FLAGS if meta.get(flag) is True]
    names = union((node.get("tags") or (), _config(node).get("tags") or (), flags))
    return tuple(entity_urn("tag", clean(name)) for name in names)


def _constraints(node: Node) -> list[Node]:
    columns = (node.get("columns") or {}).values()
    on_columns = [{**c, "columns": [column["name"]]} for column in columns for c in column.get("constraints") or ()]
    return [*(node.get("constraints") or ()), *on_columns]


def _field(column: Node) -> FieldNote:
    name = clean(column["name"]).strip('"')
    return FieldNote(
        name=name,
        type=clean(column.get("data_type") or "").lower(),
        description=clean(column.get("description") or ""),
        nested="." in name,
        tags=_tags(column),
        properties=_properties(_meta(column)),
    )
