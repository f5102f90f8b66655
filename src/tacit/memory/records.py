"""Reads and writes fact rows. Knows nothing of callers: the services above it do."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import sqlalchemy as sa

from tacit.clock import now
from tacit.memory.model import LIVE, Certainty, Event, Fact, FactLink, Kind, LinkOrigin, Revision, Status
from tacit.memory.stated import Stated
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.facts import fact_events, fact_links, fact_revisions, facts
from tacit.text.terms import fingerprint

Condition = sa.ColumnElement[bool]
Values = Collection[str] | sa.BindParameter[Any]

GENERATION = "facts"
_MOST_CACHED = 256
_PLAIN_FIELDS = tuple(f.name for f in fields(Fact) if f.name not in ("status", "latest", "shared"))
latest = fact_revisions.alias("latest")
_shared = fact_revisions.alias("shared")
_JOINED = facts.join(latest, sa.and_(latest.c.fact_id == facts.c.id, latest.c.number == facts.c.latest_revision))
_SELECT = sa.select(
    facts,
    *(column.label(f"r_{column.name}") for column in latest.c),
    *(column.label(f"s_{column.name}") for column in _shared.c),
).select_from(
    _JOINED.outerjoin(
        _shared,
        sa.and_(
            _shared.c.fact_id == facts.c.id,
            _shared.c.number == facts.c.shared_revision,
            facts.c.shared_revision != facts.c.latest_revision,
        ),
    )
)
_BY_ID = _SELECT.where(facts.c.id.in_(sa.bindparam("ids", expanding=True)))
NEWEST = (facts.c.created_at.desc(), facts.c.id)
OLDEST = (facts.c.created_at, facts.c.id)

IS_LIVE = sa.or_(*(facts.c.status == status.value for status in LIVE))
IS_PUBLISHED = sa.and_(IS_LIVE, facts.c.shared_revision.is_not(None))


def live_for(user_id: str | sa.BindParameter[Any]) -> Condition:
    """A user's own live facts, and everyone's applied ones."""
    return sa.and_(IS_LIVE, sa.or_(facts.c.author_id == user_id, facts.c.shared_revision.is_not(None)))


def has_term(keys: Values) -> Condition:
    """Whether any revision has one of these terms; the caller checks the revision that it uses."""
    return facts.c.id.in_(sa.select(fact_revisions.c.fact_id).where(fact_revisions.c.term_key.in_(keys)))


def has_fingerprint(value: str) -> Condition:
    return facts.c.id.in_(sa.select(fact_revisions.c.fact_id).where(fact_revisions.c.fingerprint == value))


def linked_to(urns: Values, *, by_lineage: bool = True) -> Condition:
    links = sa.select(fact_links.c.fact_id, fact_links.c.revision).where(fact_links.c.urn.in_(urns))
    if not by_lineage:
        links = links.where(fact_links.c.origin != LinkOrigin.LINEAGE.value)
    return sa.and_(
        facts.c.id.in_(links.with_only_columns(fact_links.c.fact_id)),
        links.where(
            fact_links.c.fact_id == facts.c.id,
            fact_links.c.revision.in_([facts.c.latest_revision, facts.c.shared_revision]),
        ).exists(),
    )


@dataclass
class _Cache:
    """What was read while the facts stood at one generation."""

    term_keys: frozenset[str] | None = None
    results: dict[Hashable, list[Fact]] = field(default_factory=dict)


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache = Cached(store, GENERATION, lambda _: _Cache())

    def get(self, id_: str) -> Fact | None:
        return self.get_many([id_]).get(id_)

    def get_many(self, ids: Iterable[str]) -> dict[str, Fact]:
        if not (wanted := list(set(ids))):
            return {}
        with self._store.read() as db:
            return {row["id"]: _fact(row) for row in db.execute(_BY_ID, {"ids": wanted}).mappings()}

    def find(
        self, *where: Condition, order: tuple[Any, ...] = NEWEST, limit: int | None = None, offset: int = 0
    ) -> list[Fact]:
        statement = _SELECT.where(*where).order_by(*order).limit(limit).offset(offset or None)
        return self._run(statement)

    def prepare(self, *where: Condition, first: Condition | None = None) -> sa.Select[Any]:
        """A query with bound parameters, built once for a path that every call takes."""
        return _SELECT.where(*where).order_by(*(() if first is None else (first,)), *NEWEST)

    def cached(self, statement: sa.Select[Any], **parameters: Hashable) -> list[Fact]:
        """Runs a prepared query, unless no fact has changed since it last ran with these parameters."""
        results, key = self._cache.get().results, (statement, *parameters.values())
        if (found := results.get(key)) is None:
            if len(results) >= _MOST_CACHED:
                results.clear()
            found = results[key] = self._run(statement, parameters)
        return found

    def term_keys(self) -> frozenset[str]:
        """Every term that a live fact defines, whoever's it is."""
        cache = self._cache.get()
        if cache.term_keys is None:
            defined = sa.select(fact_revisions.c.term_key).join(facts).distinct()
            with self._store.read() as db:
                cache.term_keys = frozenset(
                    db.scalars(defined.where(IS_LIVE, fact_revisions.c.kind == Kind.DEFINITION.value))
                )
        return cache.term_keys

    def count(self, *where: Condition) -> int:
        with self._store.read() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(_JOINED).where(*where)) or 0

    def count_by_status(self, *where: Condition) -> dict[str, int]:
        counts = sa.select(facts.c.status, sa.func.count()).where(*where).group_by(facts.c.status)
        with self._store.read() as db:
            return {row[0]: row[1] for row in db.execute(counts)}

    def revisions(self, id_: str) -> list[Revision]:
        rows = sa.select(fact_revisions).where(fact_revisions.c.fact_id == id_).order_by(fact_revisions.c.number)
        with self._store.read() as db:
            return [_revision(row, "") for row in db.execute(rows).mappings()]

    def events(self, id_: str) -> list[Event]:
        rows = sa.select(fact_events).where(fact_events.c.fact_id == id_).order_by(fact_events.c.id)
        with self._store.read() as db:
            return [Event(row.at, row.actor, row.name, row.detail) for row in db.execute(rows)]

    def insert(self, fact: Fact) -> None:
        with self._store.write() as db:
            db.execute(facts.insert(), _row(fact))
            self._store.bump(GENERATION)
            self._insert_revision(fact.id, fact.latest)

    def update(self, fact: Fact) -> None:
        with self._store.write() as db:
            db.execute(facts.update().where(facts.c.id == fact.id), _row(fact))
            self._store.bump(GENERATION)

    def add_revision(self, id_: str, revision: Revision) -> Revision:
        """Store `revision` under the fact's next number."""
        highest = sa.select(sa.func.max(fact_revisions.c.number)).where(fact_revisions.c.fact_id == id_)
        with self._store.write() as db:
            numbered = replace(revision, number=(db.scalar(highest) or 0) + 1)
            self._insert_revision(id_, numbered)
        return numbered

    def add_event(self, id_: str, actor: str, name: str, detail: dict[str, Any]) -> None:
        row = {"fact_id": id_, "at": now(), "actor": actor, "name": name, "detail": detail}
        with self._store.write() as db:
            db.execute(fact_events.insert(), row)

    def _run(self, statement: sa.Select[Any], parameters: dict[str, Hashable] | None = None) -> list[Fact]:
        with self._store.read() as db:
            return [_fact(row) for row in db.execute(statement, parameters).mappings()]

    def _insert_revision(self, id_: str, revision: Revision) -> None:
        row = {
            "fact_id": id_,
            "number": revision.number,
            "content": revision.content,
            "fingerprint": fingerprint(revision.content),
            "kind": revision.kind.value,
            "term": revision.term,
            "term_key": revision.term_key,
            "scope": revision.scope,
            "links": [link.to_json() for link in revision.links],
            "named_columns": revision.columns,
            "created_by": revision.created_by,
            "created_at": revision.created_at,
            "certainty": revision.certainty.value,
            "stated": revision.stated.to_stored(),
            "unconfirmed": revision.unconfirmed.to_stored(),
            "unfiled": revision.unfiled,
        }
        links = [
            {"urn": link.urn, "fact_id": id_, "revision": revision.number, "origin": link.origin.value}
            for link in revision.links
        ]
        with self._store.write() as db:
            db.execute(fact_revisions.insert(), row)
            if links:
                db.execute(fact_links.insert(), links)


def _row(fact: Fact) -> dict[str, Any]:
    unapplied = fact.is_live and (fact.shared is None or fact.has_pending_edit)
    return {name: getattr(fact, name) for name in _PLAIN_FIELDS} | {
        "status": fact.status.value,
        "latest_revision": fact.latest.number,
        "shared_revision": fact.shared.number if fact.shared else None,
        "own_slot": fact.latest.slot if unapplied else None,
        "shared_slot": fact.published.slot if fact.published else None,
    }


def _fact(row: sa.RowMapping) -> Fact:
    newest = _revision(row, "r_")
    shared = newest if row["shared_revision"] == newest.number else None
    if row["s_number"] is not None:
        shared = _revision(row, "s_")
    plain = {name: row[name] for name in _PLAIN_FIELDS}
    return Fact(status=Status(row["status"]), latest=newest, shared=shared, **plain)


def _revision(row: sa.RowMapping, prefix: str) -> Revision:
    return Revision(
        number=row[prefix + "number"],
        content=row[prefix + "content"],
        kind=Kind(row[prefix + "kind"]),
        term=row[prefix + "term"],
        term_key=row[prefix + "term_key"],
        scope=row[prefix + "scope"],
        links=tuple(
            FactLink(link["urn"], LinkOrigin(link["origin"]), link.get("reason", "")) for link in row[prefix + "links"]
        ),
        columns=tuple((urn, column) for urn, column in row[prefix + "named_columns"]),
        created_by=row[prefix + "created_by"],
        created_at=row[prefix + "created_at"],
        certainty=Certainty(row[prefix + "certainty"]),
        stated=Stated.from_stored(row[prefix + "stated"]),
        unconfirmed=Stated.from_stored(row[prefix + "unconfirmed"]),
        unfiled=tuple(row[prefix + "unfiled"]),
    )
