"""Gives an undocumented column the notes of the upstream column that it comes from."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.types import Column, Inheritance, MatchMethod, Table
from tacit.config.catalog import LineageAlias, LineageSection

Source = tuple[Column, Inheritance]
TableReader = Callable[[Collection[str]], Mapping[str, Table]]

_MAX_UPSTREAMS = 50
_FIELDS = {"descriptions": "description", "glossary_terms": "terms", "tags": "tags"}


@dataclass(frozen=True)
class Inheritor:
    _settings: LineageSection

    def inherit(self, tables: Mapping[str, Table], locator: UrnLocator, read: TableReader) -> dict[str, Table]:
        """`read` gives upstream tables as they are before any inheritance of their own."""
        heirs = {urn: table for urn, table in tables.items() if self._may_inherit(table)}
        upstreams = _Upstreams(self._ancestors(heirs.values(), locator, read), _has_notes)
        return {**tables, **{urn: self._table(table, locator, upstreams) for urn, table in heirs.items()}}

    def origins(self, table: Table, locator: UrnLocator, read: TableReader) -> list[tuple[Column, Inheritance]]:
        """Each column with each upstream one that it may come from, whether or not either has notes."""
        upstreams = _Upstreams(self._ancestors([table], locator, read), lambda column: True)
        return [(column, origin) for column, found in self._sources(table, locator, upstreams) for _, origin in found]

    def _ancestors(self, tables: Iterable[Table], locator: UrnLocator, read: TableReader) -> dict[str, Table]:
        known: dict[str, Table] = {}
        wanted = {urn for table in tables for urn in self._parents(table, locator)}
        for _ in range(self._settings.max_hops):
            if not wanted:
                break
            found = read(wanted)
            known |= found
            wanted = {urn for table in found.values() for urn in table.upstreams[:_MAX_UPSTREAMS]} - known.keys()
        return known

    def _may_inherit(self, table: Table) -> bool:
        return self._settings.enabled and bool(table.columns) and bool(table.upstreams or self._alias(table))

    def _parents(self, table: Table, locator: UrnLocator) -> list[str]:
        alias = self._alias(table)
        return locator.beside(table, alias.source.lower()) if alias else list(table.upstreams[:_MAX_UPSTREAMS])

    def _alias(self, table: Table) -> LineageAlias | None:
        for alias in self._settings.aliases:
            if any(fnmatchcase(table.name, pattern.lower()) for pattern in alias.targets):
                return alias
        return None

    def _table(self, table: Table, locator: UrnLocator, upstreams: "_Upstreams") -> Table:
        sources = self._sources(table, locator, upstreams)
        columns = [self._column(column, found) if found else column for column, found in sources]
        return replace(table, columns=tuple(columns)) if any(c.inherited_from for c in columns) else table

    def _sources(
        self, table: Table, locator: UrnLocator, upstreams: "_Upstreams"
    ) -> Iterator[tuple[Column, list[Source]]]:
        settings, alias = self._settings, self._alias(table)
        traced = {step.column.lower() for step in table.column_lineage} if settings.prefer_column_lineage else set()
        levels = [self._parents(table, locator)] if alias else upstreams.levels(table, settings.max_hops)
        renamed = {own.lower(): other.lower() for own, other in alias.column_mapping.items()} if alias else {}
        for column in table.columns:
            name = column.name.lower()
            if alias:
                sources = upstreams.by_name(levels, {renamed.get(name, name): "alias"})
            elif name in traced:
                sources = upstreams.traced(table, name, settings.max_hops)
            else:
                sources = upstreams.by_name(levels, self._upstream_names(name))
            yield column, sources

    def _upstream_names(self, name: str) -> dict[str, MatchMethod]:
        names: dict[str, MatchMethod] = {name: "name_exact"}
        for rule in self._settings.column_transforms:
            if fnmatchcase(name, rule.target_pattern.lower()):
                stripped = name.removeprefix(rule.strip_prefix.lower()).removesuffix(rule.strip_suffix.lower())
                names.setdefault(stripped, "name_transformed")
        return names

    def _column(self, column: Column, sources: list[Source]) -> Column:
        useful = [(source, origin) for source, origin in sources if self._gaps_filled(column, source)]
        if not useful or (self._settings.conflict_resolution == "skip" and len(useful) > 1):
            return column
        for source, _ in useful if self._settings.conflict_resolution == "all" else useful[:1]:
            column = replace(column, **self._gaps_filled(column, source), inherited_from=useful[0][1])
        return column

    def _gaps_filled(self, column: Column, source: Column) -> dict[str, Any]:
        fields = (_FIELDS[kind] for kind in self._settings.inherit)
        return {name: getattr(source, name) for name in fields if getattr(source, name) and not getattr(column, name)}


def _has_notes(column: Column) -> bool:
    return bool(column.description or column.tags or column.terms)


class _Upstreams:
    def __init__(self, tables: Mapping[str, Table], is_source: Callable[[Column], bool]) -> None:
        self._tables = tables
        self._noted = {urn: {c.name.lower(): c for c in table.columns if is_source(c)} for urn, table in tables.items()}

    def levels(self, table: Table, max_hops: int) -> list[list[str]]:
        levels, seen, level = [], {table.urn}, [table]
        for _ in range(max_hops):
            urns = [u for u in dict.fromkeys(u for t in level for u in t.upstreams[:_MAX_UPSTREAMS]) if u not in seen]
            seen.update(urns)
            levels.append(urns)
            level = [self._tables[urn] for urn in urns if urn in self._tables]
        return levels

    def by_name(self, levels: list[list[str]], names: Mapping[str, MatchMethod]) -> list[Source]:
        return [
            (column, Inheritance(urn, column.name, hops, method))
            for hops, level in enumerate(levels, 1)
            for urn in level
            for name, method in names.items()
            if urn in self._noted and (column := self._noted[urn].get(name))
        ]

    def traced(self, table: Table, name: str, max_hops: int) -> list[Source]:
        sources, level = [], [(table, name)]
        for hops in range(1, max_hops + 1):
            steps = [step for t, column in level for step in t.column_lineage if step.column.lower() == column]
            known = [(s.upstream_urn, s.upstream_column.lower()) for s in steps if s.upstream_urn in self._tables]
            for urn, upstream_name in known[:_MAX_UPSTREAMS]:
                if column := self._noted[urn].get(upstream_name):
                    sources.append((column, Inheritance(urn, column.name, hops, "column_lineage")))
            level = [(self._tables[urn], upstream_name) for urn, upstream_name in known[:_MAX_UPSTREAMS]]
        return sources
