"""Maps a dbt manifest onto the catalog."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from tacit.catalog.ingest.aspects import clean
from tacit.catalog.ingest.dbt_metrics import Metrics
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.facets import ColumnProfile, Facet, Facets, FieldNote, Profile
from tacit.catalog.model.merging import union
from tacit.catalog.model.naming import UrnScheme
from tacit.catalog.model.types import ColumnValues, Deprecation, ForeignKey
from tacit.references import TableName, entity_urn

Node = Mapping[str, Any]

_RELATIONS = ("model", "seed", "snapshot", "source")
_PERSONAL_FLAGS = ("pii", "is_pii", "contains_pii", "sensitive")
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


class DbtProject:
    """`catalog` is the Trino catalog through which the project's database is reached, if its name differs."""

    def __init__(self, manifest: Node, rule: UrnScheme, catalog: str | None) -> None:
        self.name = str(manifest["metadata"].get("project_name") or "project")
        self._manifest = manifest
        self._rule = rule
        self._nodes: dict[str, Node] = {**manifest["nodes"], **(manifest.get("sources") or {})}
        self._names = {
            key: TableName(
                (catalog or node.get("database") or rule.config.catalog or self.name).lower(),
                node["schema"].lower(),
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
            tables[self._rule.urn(name)][key] = self._facet(key, self._nodes[key])
        return dict(tables)

    def metrics(self) -> tuple[dict[str, Facets], dict[str, list[SqlDefinition]]]:
        """Each metric as a glossary term, and as SQL where it is a measure of one table."""
        metrics, terms = Metrics(self._manifest, self._names), {}
        definitions: dict[str, list[SqlDefinition]] = {}
        for metric in (self._manifest.get("metrics") or {}).values():
            urn, measure = f"urn:li:glossaryTerm:dbt.{self.name}.{metric['name']}", metrics.measure(metric)
            label = clean(metric.get("label") or metric["name"])
            synonyms = (metric["name"],) if metric["name"] != label else ()
            facet = Facet(name=label, description=clean(metric.get("description") or ""), synonyms=synonyms)
            definitions[urn] = []
            if measure:
                definition = SqlDefinition(label, "measure", measure.table.sql, measure.sql, measure.filter, synonyms)
                definitions[urn] = [replace(definition, connection=self._rule.connection or "")]
                formula, facet = definition.statement, replace(facet, table_urns=(self._rule.urn(measure.table),))
            else:
                formula = metrics.formula(metric)
            terms[urn] = {"metric": replace(facet, description=f"{facet.description}\n\n{formula}".strip())}
        return terms, definitions

    def _facet(self, key: str, node: Node) -> Facet:
        fields = [_field(column) for column in (node.get("columns") or {}).values()]
        meta, constraints = _meta(node), _constraints(node)
        declared_key = [c["columns"] for c in constraints if c["type"] == "primary_key"]
        owner = meta.get("owner")
        return Facet(
            description=clean(node.get("description") or ""),
            properties=_properties(meta),
            fields=tuple(fields),
            primary_key=union(declared_key) or tuple(node.get("primary_key") or ()),
            foreign_keys=(*self._relationships(key), *self._declared_foreign_keys(constraints)),
            owners=(f"urn:li:corpuser:{clean(owner).lstrip('@')}",) if isinstance(owner, str) else (),
            tags=_tags(node),
            deprecation=self._deprecation(key, node),
            upstreams=tuple(self._rule.urn(self._names[parent]) for parent in self._parents(node)),
            profile=self._profile(key),
        )

    def _parents(self, node: Node) -> tuple[str, ...]:
        """An ephemeral model is no table, so its own parents stand in for it."""
        parents = [key for key in _depends_on(node) if key in self._nodes]
        return union([key] if key in self._names else self._parents(self._nodes[key]) for key in parents)

    def _deprecation(self, key: str, node: Node) -> Deprecation | None:
        if not node.get("deprecation_date"):
            return None
        moment = datetime.fromisoformat(node["deprecation_date"])
        latest = self._names.get(f"model.{node['package_name']}.{node['name']}.v{node.get('latest_version')}")
        replacement = latest if latest != self._names[key] else None
        return Deprecation(
            note=f"Deprecated in dbt as of {moment.date()}." + (f" Use {replacement} instead." if replacement else ""),
            decommission_at=moment if moment.tzinfo else moment.replace(tzinfo=UTC),
            replacement_urn=self._rule.urn(replacement) if replacement else None,
        )

    def _profile(self, key: str) -> Profile | None:
        columns: dict[str, ColumnProfile] = defaultdict(ColumnProfile)
        for column, arguments in self._checks(key, "accepted_values"):
            values = tuple(clean(str(value)) for value in arguments["values"])
            columns[column.lower()] = ColumnProfile(ColumnValues(values, True, None, "declared"))
        for column, _ in self._checks(key, "unique"):
            columns[column.lower()] = replace(columns[column.lower()], unique=True)
        return Profile(columns=dict(columns)) if columns else None

    def _relationships(self, key: str) -> list[ForeignKey]:
        return [
            ForeignKey((column,), self._rule.urn(self._names[target]), (arguments["field"].strip('"'),))
            for column, arguments in self._checks(key, "relationships")
            if (target := self._referred(arguments["to"]))
        ]

    def _declared_foreign_keys(self, constraints: list[Node]) -> list[ForeignKey]:
        return [
            ForeignKey(
                tuple(constraint["columns"]), self._rule.urn(self._names[target]), tuple(constraint["to_columns"])
            )
            for constraint in constraints
            if constraint["type"] == "foreign_key"
            and len(constraint.get("to_columns") or ()) == len(constraint["columns"]) > 0
            and (target := self._referred(constraint.get("to") or ""))
        ]

    def _checks(self, key: str, name: str) -> list[tuple[str, Node]]:
        """The column and the arguments of each generic test of this name."""
        tests = [test["test_metadata"] for test in self._tests.get(key, ()) if test["test_metadata"]["name"] == name]
        arguments = [{**test["kwargs"], **(test["kwargs"].get("arguments") or {})} for test in tests]
        return [(given["column_name"].strip('"'), given) for given in arguments if given.get("column_name")]

    def _tested(self, test: Node) -> str | None:
        """dbt leaves `attached_node` empty for a test on a source."""
        return test.get("attached_node") or self._referred(test["test_metadata"]["kwargs"].get("model", ""))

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
