"""Learns from statements that succeeded: how tables join, which are used, and which were just changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta

import sqlalchemy as sa
from sqlglot import exp

from tacit.audit.event import AuditEvent
from tacit.catalog.ingest.jobs import CRAWL_TABLE, mark_queried
from tacit.catalog.model.facets import digest_of
from tacit.catalog.model.keys import can_join, looks_like_key
from tacit.catalog.model.types import Column, Table
from tacit.catalog.read.cache import GENERATION, Snapshots
from tacit.errors import InvalidArguments
from tacit.references import TableName
from tacit.sql.statement import Effect, parse
from tacit.sql.tables import TableRef, cte_named_by
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.tables.catalog import live, observed_joins

Side = tuple[str, Table, Column]
"""A column, with the alias and the table that it belongs to."""

_RENEW_AFTER = timedelta(days=1)


class UsageLearner:
    def __init__(self, store: Store, jobs: Jobs, snapshots: Snapshots) -> None:
        self._store = store
        self._jobs = jobs
        self._snapshots = snapshots

    def learn(self, event: AuditEvent) -> None:
        sql, snapshot = (event.parameters or {}).get("sql"), self._snapshots.current()
        rule = next((rule for rule in snapshot.places.rules if rule.connection == event.connection), None)
        if not (event.success and isinstance(sql, str) and rule and event.connection):
            return
        try:
            statement = parse(sql)
        except InvalidArguments:
            return
        defaults = rule.config.catalog, rule.config.schema_
        urns = {name: rule.urn(name) for name in statement.table_names(*defaults)}
        if statement.effect is Effect.WRITE:
            self._recrawl(event.connection, urns)
            return
        self._note_use(event.connection, list(urns.values()))
        if statement.tree is not None and statement.tree.find(exp.Join):
            stored = snapshot.tables(set(urns.values()))
            tables = {name: stored[urn][0] for name, urn in urns.items() if urn in stored}
            for (left, right), pairs in joins_in(statement.tree, tables, defaults):
                self._keep(left, right, pairs, event)

    def _recrawl(self, connection: str, urns: Mapping[TableName, str]) -> None:
        """What was sampled before a write no longer holds."""
        with self._store.write() as db:
            db.execute(
                live.update().where(live.c.connection == connection, live.c.urn.in_(urns.values())).values(digest="")
            )
            for name, urn in urns.items():
                self._jobs.enqueue(CRAWL_TABLE, f"{connection}/{urn}", {"connection": connection, **name._asdict()})

    def _note_use(self, connection: str, urns: list[str]) -> None:
        first_use = sa.select(live.c.urn).where(live.c.connection == connection, live.c.urn.in_(urns), ~live.c.queried)
        with self._store.read() as db:
            unmarked = db.scalars(first_use).all() if urns else []
        if unmarked:
            with self._store.write() as db:
                mark_queried(db, self._jobs, connection, unmarked)

    def _keep(self, left: str, right: str, pairs: list[tuple[str, str]], event: AuditEvent) -> None:
        digest = digest_of(left, right, repr(pairs))
        with self._store.read() as db:
            last = db.scalar(sa.select(observed_joins.c.observed_at).where(observed_joins.c.digest == digest))
        if last is not None and event.timestamp < last + _RENEW_AFTER:
            return
        insert = self._store.upsert(observed_joins).values(
            digest=digest, left_urn=left, right_urn=right, pairs=pairs, observed_at=event.timestamp
        )
        with self._store.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["digest"], set_={"observed_at": event.timestamp}))
            self._store.bump(GENERATION)


def joins_in(
    tree: exp.Expr, tables: Mapping[TableName, Table], defaults: tuple[str | None, str | None]
) -> Iterator[tuple[tuple[str, str], list[tuple[str, str]]]]:
    """Each pair of stored tables that a SELECT equates, by URN in order, with the pairs of columns."""
    for select in tree.find_all(exp.Select):
        joins = select.args.get("joins") or []
        if not joins or not select.args.get("from_"):
            continue
        nodes = [select.args["from_"].this, *(join.this for join in joins)]
        sources = {node.alias_or_name.lower(): table for node in nodes if (table := _stored(node, tables, defaults))}
        found = defaultdict(set)
        for one, other in _equalities(select, sources):
            one, other = sorted((one, other), key=lambda side: (side[1].urn, side[2].name))
            if one[0] != other[0] and _is_plausible(one, other):
                found[one[0], other[0]].add((one[2].name, other[2].name))
        for (left, right), pairs in found.items():
            yield (sources[left].urn, sources[right].urn), sorted(pairs)


def _stored(node: exp.Expr, tables: Mapping[TableName, Table], defaults: tuple[str | None, str | None]) -> Table | None:
    if not isinstance(node, exp.Table) or cte_named_by(node) or node.alias_column_names:
        return None
    name = TableRef(tuple(part.name.lower() for part in node.parts), 0, 0).complete(*defaults)
    return tables.get(name) if name else None


def _equalities(select: exp.Select, sources: Mapping[str, Table]) -> Iterator[tuple[Side, Side]]:
    def having(name: str, alias: str = "") -> list[Side]:
        named = ((own, table) for own, table in sources.items() if alias in ("", own))
        return [(own, table, column) for own, table in named if (column := table.column(name))]

    where = select.args.get("where")
    conditions = [where.this] if where else []
    for join in select.args["joins"]:
        conditions += filter(None, [join.args.get("on")])
        for shared in join.args.get("using") or ():
            sides, joined = having(shared.name), having(shared.name, join.this.alias_or_name.lower())
            if sides and joined:
                yield sides[0], joined[0]
    while conditions:
        condition = conditions.pop().unnest()
        if isinstance(condition, exp.And):
            conditions += [condition.left, condition.right]
        elif isinstance(condition, exp.EQ):
            ends = [end for end in (condition.left, condition.right) if isinstance(end, exp.Column)]
            matches = [having(end.name, end.table.lower()) for end in ends]
            if [len(match) for match in matches] == [1, 1]:
                yield matches[0][0], matches[1][0]


def _is_plausible(one: Side, other: Side) -> bool:
    """Any two numbers can be equated without an error, so running is not proof enough."""
    first, second = one[2], other[2]
    if not can_join(first, second) or (one[1].urn, first.name) == (other[1].urn, second.name):
        return False
    same_name = first.name.lower() == second.name.lower()
    if first.unique and second.unique and (not same_name or first.name.lower() == "id"):
        return False
    return same_name or any(column.unique or looks_like_key(column) for column in (first, second))
