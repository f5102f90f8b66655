"""Gives an undocumented column the notes of the upstream column that it comes from."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from tacit.catalog.model import Column, Inheritance, Table
from tacit.catalog.places import Places
from tacit.config.catalog import LineageAlias, LineageSection

Source = tuple[Column, Inheritance]
TableReader = Callable[[Collection[str]], Mapping[str, Table]]

_MAX_UPSTREAMS = 50


class Inheritor:
    def __init__(self, settings: LineageSection) -> None:
        self._settings = settings

    def inherit(self, tables: Mapping[str, Table], places: Places, read: TableReader) -> dict[str, Table]:
        """`read` gives upstream tables as they are before any inheritance of their own."""
        heirs = {urn: table for urn, table in tables.items() if self._may_inherit(table)}
        known: dict[str, Table] = {}
        wanted = {urn for table in heirs.values() for urn in self._parents(table, places)}
        for _ in range(self._settings.max_hops):
            if not wanted:
                break
            found = read(wanted)
            known |= found
            wanted = {urn for table in found.values() for urn in table.upstreams[:_MAX_UPSTREAMS]} - known.keys()
        return {**tables, **{urn: self._table(table, places, known) for urn, table in heirs.items()}}

    def _may_inherit(self, table: Table) -> bool:
        return self._settings.enabled and bool(table.columns) and bool(table.upstreams or self._alias(table))

    def _parents(self, table: Table, places: Places) -> list[str]:
        alias = self._alias(table)
        return places.beside(table, alias.source.lower()) if alias else list(table.upstreams[:_MAX_UPSTREAMS])

    def _alias(self, table: Table) -> LineageAlias | None:
        for alias in self._settings.aliases:
            if any(fnmatchcase(table.name, pattern.lower()) for pattern in alias.targets):
                return alias
        return None

    def _table(self, table: Table, places: Places, known: Mapping[str, Table]) -> Table:
        upstreams = _Upstreams(known)
        if alias := self._alias(table):
            renamed = {own.lower(): other for own, other in alias.column_mapping.items()}
            parents = self._parents(table, places)

            def sources(column: Column) -> Iterator[Source]:
                name = renamed.get(column.name.lower(), column.name)
                for urn in parents:
                    yield from upstreams.source(urn, name, Inheritance(urn, name, 1, "alias"))
        else:
            traced = {step.column.lower() for step in table.column_lineage}
            levels = upstreams.levels(table, self._settings.max_hops)

            def sources(column: Column) -> Iterator[Source]:
                if self._settings.prefer_column_lineage and column.name.lower() in traced:
                    return upstreams.traced(table, column.name, self._settings.max_hops)
                return self._by_name(column, levels, upstreams)

        return replace(table, columns=tuple(self._column(column, list(sources(column))) for column in table.columns))

    def _by_name(self, column: Column, levels: list[list[str]], upstreams: "_Upstreams") -> Iterator[Source]:
        folded = column.name.lower()
        transformed = [
            name
            for rule in self._settings.column_transforms
            if fnmatchcase(folded, rule.target_pattern.lower())
            and (name := folded.removeprefix(rule.strip_prefix.lower()).removesuffix(rule.strip_suffix.lower()))
            != folded
        ]
        for hops, level in enumerate(levels, 1):
            for urn in level:
                yield from upstreams.source(urn, folded, Inheritance(urn, folded, hops, "name_exact"))
                for name in transformed:
                    yield from upstreams.source(urn, name, Inheritance(urn, name, hops, "name_transformed"))

    def _column(self, column: Column, sources: list[Source]) -> Column:
        useful = [(source, origin) for source, origin in sources if self._fill(column, source) != column]
        if not useful or (self._settings.conflict_resolution == "skip" and len(useful) > 1):
            return column
        for source, _ in useful if self._settings.conflict_resolution == "all" else useful[:1]:
            column = self._fill(column, source)
        return replace(column, inherited_from=useful[0][1])

    def _fill(self, column: Column, source: Column) -> Column:
        kinds = self._settings.inherit
        return replace(
            column,
            description=column.description or (source.description if "descriptions" in kinds else ""),
            terms=column.terms or (source.terms if "glossary_terms" in kinds else ()),
            tags=column.tags or (source.tags if "tags" in kinds else ()),
        )


class _Upstreams:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables = tables
        self._columns: dict[str, dict[str, Column]] = {}

    def source(self, urn: str, name: str, origin: Inheritance) -> Iterator[Source]:
        """That column, if it has anything to pass on."""
        if urn not in self._columns:
            columns = self._tables[urn].columns if urn in self._tables else ()
            self._columns[urn] = {c.name.lower(): c for c in columns if c.description or c.tags or c.terms}
        if column := self._columns[urn].get(name.lower()):
            yield column, replace(origin, source_column=column.name)

    def levels(self, table: Table, max_hops: int) -> list[list[str]]:
        levels, seen, level = [], {table.urn}, [table]
        for _ in range(max_hops):
            urns = [u for u in dict.fromkeys(u for t in level for u in t.upstreams[:_MAX_UPSTREAMS]) if u not in seen]
            seen.update(urns)
            levels.append(urns)
            level = [self._tables[urn] for urn in urns if urn in self._tables]
        return levels

    def traced(self, table: Table, name: str, max_hops: int) -> Iterator[Source]:
        level = [(table, name.lower())]
        for hops in range(1, max_hops + 1):
            steps = [step for t, column in level for step in t.column_lineage if step.column.lower() == column]
            level = []
            for step in steps[:_MAX_UPSTREAMS]:
                origin = Inheritance(step.upstream_urn, step.upstream_column, hops, "column_lineage")
                yield from self.source(step.upstream_urn, step.upstream_column, origin)
                if step.upstream_urn in self._tables:
                    level.append((self._tables[step.upstream_urn], step.upstream_column.lower()))
