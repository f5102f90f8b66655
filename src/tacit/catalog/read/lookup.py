"""Finds tables by what people call them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from rapidfuzz import fuzz, process

from tacit.access.caller import Caller
from tacit.catalog.model import mentions as prose
from tacit.catalog.model.types import Table
from tacit.catalog.model.urns import MAX_URN_CHARS, canonical_urn, default_name, family
from tacit.catalog.read.cache import Snapshot
from tacit.catalog.read.loading import load_tables
from tacit.catalog.read.reader import CatalogReader
from tacit.catalog.read.visibility import Visibility
from tacit.query.names import name_in
from tacit.references import DatasetUrn, TableName, parse_dataset_urn
from tacit.store.rows import KEYS, select_by, starting_with
from tacit.store.tables.catalog import entries, words
from tacit.text.output import without_empty

MAX_CANDIDATES = 10
_NEAR_ENOUGH = 70
_IS_TABLE = sa.and_(entries.c.kind == "dataset", entries.c.alias_of.is_(None))
_BY_SHORT_NAME = sa.select(entries.c.short_name, entries.c.urn, entries.c.name, entries.c.is_live).where(
    entries.c.short_name.in_(KEYS), entries.c.alias_of.is_(None)
)


@dataclass(frozen=True, slots=True)
class Resolution:
    """What a name or URN, as someone typed it, stands for."""

    table: Table | None = None
    note: str = ""
    """How a near miss was read; empty for an exact name."""
    candidates: tuple[Table, ...] = ()
    """With no `table`: the several that it could equally mean."""


@dataclass(frozen=True, slots=True)
class TablePage:
    tables: tuple[Table, ...]
    total: int


class _Named(NamedTuple):
    urn: str
    name: str
    is_live: bool


@dataclass(frozen=True)
class TableLookup:
    """Looks up the tables of one snapshot that one caller may see."""

    _caller: Caller
    _snapshot: Snapshot
    _reader: CatalogReader
    _visibility: Visibility

    def resolve(self, text: str, connection: str | None) -> Resolution:
        text = text.strip()
        if len(text) > MAX_URN_CHARS:
            return Resolution()
        if parse_dataset_urn(text) and (table := self._exactly(text, connection)):
            return Resolution(table)
        name = name_in(text)
        meant = self._meant_by(spellings := [name, *prose.tables_of_file(name)], connection)
        urns = next((meant[spelling] for spelling in spellings if meant[spelling]), [])
        tables = self._read(urns[:MAX_CANDIDATES], connection)
        if len(tables) != 1:
            return Resolution(candidates=tuple(tables))
        return Resolution(tables[0], "" if text == tables[0].name else f"Read {text} as {tables[0].name}.")

    def nearest(self, text: str, limit: int, connection: str | None) -> list[Table]:
        name = name_in(text[:MAX_URN_CHARS])
        distinct = sa.select(entries.c.short_name).where(_IS_TABLE).distinct()
        known = self._snapshot.names.one("short names", "", lambda db: db.scalars(distinct).all())
        close = process.extract(
            _last_part(name), known, scorer=fuzz.WRatio, score_cutoff=_NEAR_ENOUGH, limit=20 * limit
        )
        named = self._by_short_name([short for short, _, _ in close])
        scores = {
            entry.urn: score + fuzz.ratio(name, entry.name[-max(len(name), len(short)) :])
            for short, score, _ in close
            for entry in named.get(short, ())
        }
        best = self._open(sorted(scores, key=lambda urn: (-scores[urn], urn)))
        return self._read(best[:limit], connection)

    def mentioned_in(self, text: str, inflected: bool) -> list[Table]:
        cited = prose.DATASET_URN.findall(text)
        mentions = list(prose.mentions(prose.unquoted(prose.DATASET_URN.sub(",", text)), inflected=inflected))
        # A dotted name may end in a column.
        mentions = [m._replace(name=name) for m in mentions for name in (m.name, m.name.rpartition(".")[0]) if name]
        meant = self._meant_by({mention.name for mention in mentions}, None)
        return self._read([*cited, *prose.longest((m, meant[m.name][0]) for m in mentions if len(meant[m.name]) == 1)])

    def with_words(self, kind: str, given: Iterable[str]) -> dict[str, list[Table]]:
        having = (
            sa.select(words.c.word, entries.c.urn)
            .join(entries, entries.c.id == words.c.entry_id)
            .where(words.c.word.in_(KEYS), words.c.kind == kind)
        )
        urns = defaultdict(list)
        with self._snapshot.memo.store.read() as db:
            for word, urn in select_by(db, having, {word.lower() for word in given}):
                urns[word].append(urn)
        kept = {word: self._open(sorted(found))[:MAX_CANDIDATES] for word, found in urns.items()}
        tables = self._reader.tables(self._caller, self._snapshot, {urn for found in kept.values() for urn in found})
        shown = {
            word: [tables[urn] for urn in found if urn in tables and (kind != "value" or _shows(tables[urn], word))]
            for word, found in kept.items()
        }
        return without_empty(shown)

    def in_storage(self, bucket: str, key: str, limit: int) -> list[Table]:
        path = f"{bucket}/{key}".rstrip("/")
        parts = path.split("/")[:30]
        above = [family(DatasetUrn("s3", "/".join(parts[:length]))) for length in range(len(parts), 0, -1)]
        start = family(DatasetUrn("s3", f"{bucket}/{key}"))
        under = starting_with(entries.c.family, start)

        def read(db: sa.Connection) -> list[str]:
            holding = sa.select(entries.c.urn).where(entries.c.family.in_(above)).order_by(entries.c.family.desc())
            inside = sa.select(entries.c.urn).where(under).order_by(entries.c.family).limit(500)
            return list(dict.fromkeys([*db.scalars(holding), *db.scalars(inside)]))

        return self._read(self._open(self._snapshot.names.one("storage", start, read))[:limit])

    def browse(self, within: str, contains: str, limit: int, offset: int) -> TablePage:
        matching = sa.select(entries.c.urn).where(_IS_TABLE)
        if within:
            inside = (starting_with(entries.c.name, within.lower() + separator) for separator in "./")
            matching = matching.where(sa.or_(*inside))
        if contains:
            matching = matching.where(entries.c.name.contains(contains.lower(), autoescape=True))
        ordered = matching.order_by(entries.c.name, entries.c.urn)
        barred = self._visibility.barred(self._caller, self._snapshot)
        with self._snapshot.memo.store.read() as db:
            if barred:
                urns = [urn for urn in db.scalars(ordered) if urn not in barred]
                total, urns = len(urns), urns[offset : offset + limit]
            else:
                total = db.scalar(sa.select(sa.func.count()).select_from(matching.subquery())) or 0
                urns = list(db.scalars(ordered.limit(limit).offset(offset)))
        return TablePage(tuple(self._read(urns)), total)

    def _exactly(self, urn: str, connection: str | None) -> Table | None:
        table = self._reader.tables(self._caller, self._snapshot, [urn], connection).get(urn)
        if table is None or urn not in table.candidates:
            return table
        with self._snapshot.memo.store.read() as db:
            stored = load_tables(db, self._snapshot.locator, [canonical_urn(urn)], spelling=urn)
        return next(iter(self._reader.finish(self._caller, self._snapshot, stored, connection).values()), None)

    def _meant_by(self, names: Collection[str], connection: str | None) -> dict[str, list[str]]:
        """The visible tables that each name may mean. One, where the engine itself would read the name so."""
        scheme = self._snapshot.locator.scheme_for(connection)
        by_short_name = self._by_short_name({_last_part(name) for name in names})
        meant = {}
        for name in names:
            namesakes = by_short_name.get(_last_part(name), [])
            parts = name.split(".")
            defaults = [(scheme.config.catalog or "").lower(), (scheme.config.schema_ or "").lower()]
            complete = defaults[: max(0, 3 - len(parts))] + parts
            preferred = scheme.urn(TableName(*complete)) if namesakes and len(complete) == 3 else None
            matching = {entry.urn: entry for entry in namesakes if entry.urn == preferred or _ends_with(entry, name)}
            visible = [matching[urn] for urn in self._open(sorted(matching))]
            live = [entry.urn for entry in visible if entry.is_live]
            one_table = len(live) == 1 and len({tuple(entry.name.split(".")[-3:]) for entry in visible}) == 1
            exact = [entry.urn for entry in visible if entry.urn == preferred]
            meant[name] = exact or (live if one_table else [entry.urn for entry in visible])
        return meant

    def _by_short_name(self, names: Collection[str]) -> dict[str, list[_Named]]:
        def read(db: sa.Connection, missing: list[str]) -> dict[str, list[_Named]]:
            found = defaultdict(list)
            for short_name, *entry in select_by(db, _BY_SHORT_NAME, missing):
                found[short_name].append(_Named(*entry))
            return found

        return self._snapshot.names.each("namesakes", [name for name in names if name], read)

    def _open(self, urns: list[str]) -> list[str]:
        hidden = self._visibility.hidden(self._caller, self._snapshot, urns) if urns else ()
        return [urn for urn in urns if urn not in hidden]

    def _read(self, urns: list[str], connection: str | None = None) -> list[Table]:
        tables = self._reader.tables(self._caller, self._snapshot, urns, connection)
        return list({table.urn: table for table in tables.values()}.values())


def _last_part(name: str) -> str:
    return name.rpartition("/" if "/" in name else ".")[2]


def _ends_with(entry: _Named, name: str) -> bool:
    known_as = (entry.name, default_name(entry.urn).lower())
    return any(known == name or known.endswith((f".{name}", f"/{name}")) for known in known_as)


def _shows(table: Table, value: str) -> bool:
    return any(known.lower() == value for column in table.columns if column.values for known in column.values.values)
