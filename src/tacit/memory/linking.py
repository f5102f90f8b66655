"""Links a capture to the tables that it is about."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.mentions import file_mentions
from tacit.catalog.model.types import Table
from tacit.catalog.model.urns import MAX_URN_CHARS
from tacit.errors import InvalidArguments
from tacit.memory.model import FactLink, LinkOrigin, Revision
from tacit.memory.parsing.phrases import QUOTED
from tacit.text.terms import plain, word_set

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.query.services import QueryServices

# So many tables have these, and so many sentences, that as plain words they prove little.
COMMON_COLUMNS = word_set(
    "id name type kind date day week month year time value total count number status state code key description "
    "note notes source category label title text data active flag level size rate user created updated start end "
    "period order group table column row version"
)
_MOST_INFERRED = 4
_WORD = re.compile(r"[^\W\d]\w*")
_AS_CODE = re.compile(
    r"`(\w+)`|\b(\w+_\w+|[a-z]+[A-Z]\w+)\b|\b(\w+) ?(?:[<>!]=?|=)|\w\((\w+)|\b(\w+) (?:column|field)\b|\bcolumn (\w+)"
)
_NAME = re.compile(r"\b[A-Z]\w+(?: [A-Z]\w+)+")


@dataclass
class Filing:
    links: dict[str, FactLink] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    """The linked tables, those given first."""
    notes: list[str] = field(default_factory=list)
    """How near misses were read, and what is unknown."""
    unfiled: Collection[str] = ()
    """URNs that may not be inferred."""

    def add(self, table: Table, origin: LinkOrigin, reason: str = "") -> None:
        if table.urn in self.unfiled:
            return
        self.links.setdefault(table.urn, FactLink(table.urn, origin, reason))
        self.tables.setdefault(table.urn, table)

    def table_called(self, name: str) -> Table | None:
        suffix = "." + name.strip("`'\"").lower()
        return next((table for table in self.tables.values() if ("." + table.name.lower()).endswith(suffix)), None)

    def columns_in(self, text: str) -> tuple[tuple[str, str], ...]:
        """The columns of its tables that the text names."""
        named = (_words(text) - COMMON_COLUMNS) | _identifiers(text) | set(re.findall(r"\w\.(\w+)", text.lower()))
        return tuple(
            (urn, column.name)
            for urn, table in self.tables.items()
            if self.links[urn].origin is not LinkOrigin.LINEAGE
            for column in table.columns
            if column.name.lower() in named
        )


@dataclass(frozen=True)
class Filer:
    """Sees only what the caller may, so that a link never reveals a barred table."""

    _catalog: Catalog
    _query: QueryServices

    def file(
        self,
        caller: Caller,
        text: str,
        given: Sequence[str],
        *,
        queried: Collection[str] = (),
        unfiled: Collection[str] = (),
    ) -> Filing:
        filing = replace(self._as_given(caller, given, LinkOrigin.AUTHOR), unfiled=unfiled)
        for table in self._catalog.tables(caller, queried).values():
            filing.add(table, LinkOrigin.TEXT, "read by its query")
        for mention in file_mentions(text)[:_MOST_INFERRED]:
            if saved := self._catalog.in_file(caller, mention):
                filing.add(saved, LinkOrigin.TEXT, "its file is named in the text")
        loosely_named = self._catalog.mentioned_in(caller, text, inflected=True)
        adds = any(table.urn not in filing.tables for table in loosely_named)
        for table in self._catalog.mentioned_in(caller, text)[: _MOST_INFERRED * 2] if adds else ():
            filing.add(table, LinkOrigin.TEXT, "named in the text")
        self._add_by_contents(caller, plain(text), filing)
        # "An invoice" may be only a word, so it needs one of that table's columns too, or no better candidate.
        words, is_unlinked = _words(text), not filing.tables
        for table in loosely_named[:_MOST_INFERRED]:
            if is_unlinked or any(column.name.lower() in words - COMMON_COLUMNS for column in table.columns):
                filing.add(table, LinkOrigin.TEXT, "named in the text")
        for derived in list(filing.tables.values()):
            sources = self._catalog.tables(caller, derived.derived_from[:_MOST_INFERRED])
            for source in sources.values():
                filing.add(source, LinkOrigin.LINEAGE, f"source of {derived.short_name}")
        return filing

    def refile(
        self, caller: Caller, revision: Revision, names: Sequence[str], origin: LinkOrigin, hidden: Collection[str]
    ) -> Revision:
        """Filed on exactly these, and on the `hidden` links that the caller can't see. A link keeps its origin."""
        filing = self._as_given(caller, names, origin)
        kept = {link.urn: link for link in revision.links if link.urn in filing.links or link.urn in hidden}
        for name in map(str.strip, names):
            link = filing.links.get(self._catalog.canonical_urn(name))
            if link and link.origin is LinkOrigin.UNKNOWN and link.urn not in kept:
                raise self._catalog.unresolved(caller, name, self._catalog.resolve(caller, name))
        links = filing.links | kept
        return replace(
            revision,
            links=tuple(links.values()),
            columns=filing.columns_in(revision.content),
            unfiled=tuple(urn for urn in dict.fromkeys([*revision.unfiled, *revision.entity_urns]) if urn not in links),
        )

    def _as_given(self, caller: Caller, given: Sequence[str], origin: LinkOrigin) -> Filing:
        """Checks each URN or name. One that is unknown is kept and reported."""
        filing = Filing()
        for name in dict.fromkeys(filter(None, map(str.strip, given))):
            if len(name) > MAX_URN_CHARS:
                raise InvalidArguments(f"An entity URN has {len(name):,} characters; the limit is {MAX_URN_CHARS}.")
            resolution = self._catalog.resolve(caller, name)
            if resolution.table:
                filing.add(resolution.table, origin)
                if name not in resolution.table.urns:
                    filing.notes.append(f"Read {name} as {resolution.table.name}.")
            elif known := self._other_entity(caller, name):
                filing.links.setdefault(known, FactLink(known, origin))
            else:
                urn = self._catalog.canonical_urn(name)
                filing.links.setdefault(urn, FactLink(urn, LinkOrigin.UNKNOWN))
                near = ", ".join(t.name for t in resolution.candidates or self._catalog.nearest(caller, name))
                filing.notes.append(
                    f"{name} is not in the catalog; it was kept as given." + (near and f" Nearest: {near}.")
                )
        return filing

    def _other_entity(self, caller: Caller, name: str) -> str | None:
        if entity := self._catalog.entities(caller, [name]).get(name):
            return entity.urn
        if any(connection.reference == name for connection in self._query.connections.visible(caller)):
            return name
        return self._query.apis.resolve_reference(caller, name)

    def _add_by_contents(self, caller: Caller, text: str, filing: Filing) -> None:
        """Adds tables by the columns and values that only they have. A plain word needs a second sign."""
        words, identifiers = _words(text), _identifiers(text)
        quoted = {match["quoted"].lower() for match in QUOTED.finditer(text)} | set(map(str.lower, _NAME.findall(text)))
        schemas = {_schema(table) for table in filing.tables.values()}
        evidence: Counter[str] = Counter()
        found: dict[str, tuple[Table, str]] = {}
        for column, table in _unshared(self._catalog.with_columns(caller, words)):
            telling = column not in COMMON_COLUMNS and (not schemas or _schema(table) in schemas)
            evidence[table.urn] += 2 if telling or column in identifiers else 1
            found.setdefault(table.urn, (table, f"has the column {column}"))
        for value, table in _unshared(self._catalog.with_values(caller, words | quoted)):
            evidence[table.urn] += 2 if value in quoted or not schemas else 1
            found.setdefault(table.urn, (table, f"has the value {value}"))
        for urn, weight in sorted(evidence.items(), key=lambda item: (-item[1], item[0]))[:_MOST_INFERRED]:
            if weight >= 2 and not found[urn][0].deprecation:
                filing.add(found[urn][0], LinkOrigin.TEXT, found[urn][1])


def _unshared(holders: dict[str, list[Table]]) -> Iterable[tuple[str, Table]]:
    return ((name, tables[0]) for name, tables in sorted(holders.items()) if len(tables) == 1)


def _schema(table: Table) -> str:
    return table.name.rpartition(".")[0]


def _words(text: str) -> set[str]:
    return {word for word in _WORD.findall(text.lower()) if len(word) > 2}


def _identifiers(text: str) -> set[str]:
    """Words that are written as code is, and so are not there by chance."""
    return {name.lower() for match in _AS_CODE.findall(text) for name in match if name}
