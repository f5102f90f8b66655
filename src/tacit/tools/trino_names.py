"""Finds what a short, misplaced or misspelt name was meant to be, among the names that the caller may see."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.errors import TacitError
from tacit.query.connection import Connection
from tacit.query.directory import Directory
from tacit.query.guard import HiddenOrMissing, may_name
from tacit.references import TableName, parse_dataset_urn, plain_name, table_file_stem
from tacit.sql.tokens import dotted_name, tokenize
from tacit.text.nearest import nearest
from tacit.text.words import squash

_MAX_SUGGESTIONS = 5


@dataclass(frozen=True, slots=True)
class Guess:
    """`certain` is the one table that a short name can mean. Otherwise `nearest` holds candidates, best first."""

    certain: TableName | None = None
    nearest: Sequence[TableName] = ()


def name_parts(*texts: str) -> tuple[str, ...]:
    """The parts of a name spread over several arguments, each of which may be blank, dotted, quoted or a URN."""
    parts: list[str] = []
    for text in filter(None, (text.strip() for text in texts)):
        urn = parse_dataset_urn(text)
        text = urn.name if urn else text.replace("`", '"')
        tokens = tokenize(text) if '"' in text else []
        own, after = dotted_name(tokens, 0)
        if not tokens or after < len(tokens):
            own = tuple(part for part in re.split(r"[./]", text.lower()) if part)
        # `catalog="a", table="a.b.c"` names the catalog twice.
        sizes = range(min(len(parts), len(own) - 1), 0, -1)
        parts += own[next((size for size in sizes if tuple(parts[-size:]) == own[:size]), 0) :]
    return tuple(parts)


class NameFinder:
    def __init__(self, caller: Caller, connection: Connection, directory: Directory, catalog: Catalog) -> None:
        self._caller = caller
        self._connection = connection
        self._catalog = catalog
        self.directory = directory

    @cached_property
    def _sweep(self) -> tuple[list[TableName], list[str]]:
        return self.directory.sweep()

    @property
    def all_tables(self) -> list[TableName]:
        return self._sweep[0]

    @property
    def unswept_catalogs(self) -> list[str]:
        return self._sweep[1]

    @cached_property
    def _nearby_schemas(self) -> list[tuple[str, str]]:
        """Those of the default catalog, which cost one quick query where a sweep may run out of time."""
        default = self.directory.default_catalog
        return [(default, schema) for schema in self.directory.schemas(default) or []] if default else []

    @cached_property
    def _schemas(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys([*self._nearby_schemas, *(table[:2] for table in self.all_tables)]))

    def guess(self, parts: Sequence[str]) -> Guess:
        """For a name that is not a table as it stands."""
        text, short = ".".join(parts), parts[-1]
        resolution = self._catalog.resolve(self._caller, text, connection=self._connection.name)
        known = self._live([*filter(None, [resolution.table]), *resolution.candidates])
        is_settled = len(known) == 1 and not self._catalog.status(self._caller).notice
        if is_settled and known[0][-len(parts) :] == tuple(parts) and self.directory.table(known[0]):
            return Guess(certain=known[0])
        known += self._live(self._catalog.nearest(self._caller, text, limit=5, connection=self._connection.name))
        # The catalog may be behind, or still on its first crawl.
        names = list(dict.fromkeys([*self.all_tables, *known]))
        namesakes = [name for name in names if squash(name.table) == squash(short)]
        endings = [name for name in namesakes if [*map(squash, name[-len(parts) :])] == [*map(squash, parts)]]
        if len(endings) == 1 and self.directory.table(endings[0]):
            return Guess(certain=endings[0])
        if not namesakes and (stem := table_file_stem(text)):
            return self.guess([plain_name(part) for part in stem.split(".")])
        close = nearest(short, (name.table for name in names), _MAX_SUGGESTIONS)
        ranked = sorted(
            endings or namesakes or [name for name in names if name.table in close],
            key=lambda name: (close.index(name.table) if name.table in close else 0, -len(set(name) & set(parts))),
        )
        return Guess(nearest=[name for name in ranked if name != tuple(parts)][:_MAX_SUGGESTIONS])

    def schemas_named(self, name: str) -> list[tuple[str, str]]:
        """The default catalog's schema of that name, or else those of any catalog."""
        nearby = [scope for scope in self._nearby_schemas if squash(scope[1]) == squash(name)]
        return nearby or [scope for scope in self._schemas if squash(scope[1]) == squash(name)]

    def nearest_schemas(self, names: Sequence[str]) -> list[tuple[str, str]]:
        schemas = self._schemas
        close = [found for name in reversed(names) for found in nearest(name, (schema for _, schema in schemas))]
        exact = [scope for name in reversed(names) for scope in self.schemas_named(name)]
        return list(dict.fromkeys([*exact, *(scope for name in close for scope in schemas if scope[1] == name)]))

    def not_found(self, error: type[TacitError], what: str) -> TacitError:
        return HiddenOrMissing(what) if self._caller.bound_to_tables else error(f"{what} does not exist.")

    def _live(self, tables: Sequence[Table]) -> list[TableName]:
        here = [t.location for t in tables if t.live and t.location and self._connection.name in t.connections]
        names = [TableName(place.catalog, place.schema, place.table) for place in here]
        return [name for name in names if may_name(self._caller, name)]
