"""The tables that one request may read, and the routes from a measure's table to the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import RULE_KINDS, Kind, StoredDefinition, rules_among
from tacit.catalog.model.keys import Ownership, keys_of
from tacit.catalog.model.semantics import Dimension, SemanticModel
from tacit.catalog.model.types import Column, Table
from tacit.metrics.vocabulary import Vocabulary
from tacit.query.directory import Directory
from tacit.references import TableName, quote_identifier
from tacit.sql.fragments import column_named

MAX_JOINS = 4
_MAX_ROUTES = 300


@dataclass(frozen=True, eq=False)
class RuledTable:
    """A table with its rules and semantic models. A `JoinGraph` has one object for each table."""

    name: TableName
    entry: Table
    rules: list[StoredDefinition]
    models: list[SemanticModel]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name.lower(): column for column in self.entry.columns if not column.nested}

    @cached_property
    def labels(self) -> set[str]:
        """What its columns may be qualified by."""
        return {self.name.table, *(name for model in self.models for name in model.names)}

    def dimension(self, name: str) -> Dimension | None:
        return next(filter(None, (model.dimension(name) for model in self.models)), None)

    def rules_of(self, kind: Kind) -> list[StoredDefinition]:
        return [stored for stored in self.rules if stored.definition.kind == kind]

    def is_unique(self, keys: Iterable[str]) -> bool | None:
        """Whether they identify a row once the rules are applied. None where only the data can tell."""
        names = set(map(column_named, keys))
        if any({*map(str.lower, stored.definition.key)} <= names for stored in self.rules_of("latest")):
            return True
        known = self.entry.is_unique(names) if all(names) else None
        drops_rows = any(stored.definition.kind in ("always", "snapshot", "latest") for stored in self.rules)
        return None if known is False and drops_rows else known


@dataclass(frozen=True)
class JoinStep:
    """A join to `target`. `to_one` is whether a row matches at most one there, or None if that is not known."""

    keys: tuple[str, ...]
    target: RuledTable
    target_keys: tuple[str, ...]
    to_one: bool | None = field(compare=False)
    role: str = field(default="", compare=False)
    """A semantic model's name for it."""

    @property
    def label(self) -> str:
        """What tells it from another join to the same table."""
        return self.role or column_named(self.keys[0])

    @property
    def labels(self) -> set[str]:
        return {*self.target.labels, self.role, *map(column_named, self.keys)}


Route = tuple[JoinStep, ...]
"""From a measure's table. The empty route stays on it."""


@dataclass
class JoinGraph:
    """It is built as it is asked, from the catalog as this caller sees it: a barred table is simply not there."""

    caller: Caller
    vocabulary: Vocabulary
    _catalog: Catalog
    _connection: str
    # None where the engine must not be asked.
    _directory: Directory | None
    _tables: dict[str, RuledTable | None] = field(default_factory=dict)
    _steps: dict[RuledTable, list[JoinStep]] = field(default_factory=dict)

    def table(self, urn: str, name: TableName | None = None) -> RuledTable | None:
        """With its `name`, a table that the catalog has yet to learn of is found too."""
        if urn not in self._tables:
            entry = self._catalog.table(self.caller, urn, connection=self._connection)
            if entry and entry.urn != urn:
                return self.table(entry.urn, name)
            self._tables[urn] = self._ruled(entry or Table(urn, str(name)), name)
        return self._tables[urn]

    def routes(self, base: RuledTable, *, longest: int = MAX_JOINS, to_many: bool = False) -> list[Route]:
        """The shortest first. Only with `to_many` do they take joins that would repeat the base's rows."""
        routes: list[Route] = [()]
        for route in routes:
            if len(route) == longest or len(routes) > _MAX_ROUTES:
                break
            visited = [base, *(step.target for step in route)]
            steps = (step for step in self._steps_from(visited[-1]) if step.target not in visited)
            routes += [(*route, step) for step in steps if to_many or step.to_one is not False]
        return routes

    def _ruled(self, entry: Table, name: TableName | None) -> RuledTable | None:
        if place := entry.location:
            if place.connection != self._connection:
                return None
            name = place.name
        if name is None:
            return None
        if self._directory and not entry.live:
            # Until a crawl, the catalog has only the columns that someone described.
            if (info := self._directory.table(name)) is None:
                return None
            entry = replace(entry, columns=tuple(Column(column.name, column.type) for column in info.columns))
        rules = rules_among(self.vocabulary.definitions(self.caller, RULE_KINDS, entry.urns), entry.urns)
        return RuledTable(name, entry, rules, self.vocabulary.layers.models_of(entry.urns))

    def _steps_from(self, table: RuledTable) -> list[JoinStep]:
        if table not in self._steps:
            stated, observed = list(self._modelled(table)), list[JoinStep]()
            for step, is_observed in self._catalogued(table):
                (observed if is_observed else stated).append(step)
            # A join that someone once ran may be a mistake, so it counts only where nothing else leads there.
            for guesses in (list(self._to_versioned(table)), observed):
                reached = {step.target for step in stated}
                stated += [step for step in guesses if step.target not in reached]
            self._steps[table] = list(dict.fromkeys(stated))
        return self._steps[table]

    def _modelled(self, table: RuledTable) -> Iterator[JoinStep]:
        for each in (each for model in table.models for each in model.relationships):
            if target := self.table(each.target_urn):
                keys, target_keys = _spelled(each.keys), _spelled(each.target_keys)
                yield JoinStep(keys, target, target_keys, target.is_unique(target_keys), each.name)

    def _catalogued(self, table: RuledTable) -> Iterator[tuple[JoinStep, bool]]:
        for join in self._catalog.joins(self.caller, [table.entry.urn]):
            ends = [(join.left_columns, join.left_urn), (join.right_columns, join.right_urn)]
            is_forward, is_observed = join.left_urn == table.entry.urn, join.source == "observed"
            (own, _), (theirs, urn) = ends if is_forward else reversed(ends)
            if target := self.table(urn):
                keys, target_keys = _quoted(own), _quoted(theirs)
                to_one, from_one = target.is_unique(target_keys), table.is_unique(keys)
                # Going against a reference leads to many rows, unless the data says that it points the other way.
                if to_one is None and not is_forward and (from_one or (from_one is None and not is_observed)):
                    to_one = False
                yield JoinStep(keys, target, target_keys, to_one), is_observed

    def _to_versioned(self, table: RuledTable) -> Iterator[JoinStep]:
        """The key of a table that keeps versions repeats, so the catalog infers no join to it."""
        held = [key for key in keys_of(table.entry) if key.ownership is not Ownership.CERTAIN]
        for urn, column, names in self._versioned_keys:
            for key in held:
                if key.name in names and (target := self.table(urn)):
                    yield JoinStep(_quoted([key.column]), target, _quoted([column]), True)

    @cached_property
    def _versioned_keys(self) -> list[tuple[str, str, set[str]]]:
        """For each table with a `latest` rule on one key: that column, and the names by which others refer to it."""
        rules = [stored.definition for stored in self.vocabulary.definitions(self.caller, ["latest"])]
        entries, found = self._catalog.tables(self.caller, [rule.urn for rule in rules]), []
        for rule in rules:
            if len(rule.key) == 1 and (entry := entries.get(rule.urn)) and (column := entry.column(rule.key[0])):
                current = replace(entry, columns=(replace(column, unique=True),), primary_key=rule.key)
                found.append((rule.urn, column.name, {key.name for key in keys_of(current) if key.ownership}))
        return found


def _quoted(columns: Iterable[str]) -> tuple[str, ...]:
    return tuple(quote_identifier(column.lower()) for column in columns)


def _spelled(keys: Iterable[str]) -> tuple[str, ...]:
    """So that a join which both a model and the catalog know is seen to be one."""
    return tuple(quote_identifier(name) if (name := column_named(key)) else key for key in keys)
