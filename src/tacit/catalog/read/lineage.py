"""Walks table lineage. A barred table ends the walk: nothing beyond it is shown either."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal

import sqlalchemy as sa

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.types import MAX_LINEAGE_DEPTH, Table
from tacit.references import parse_dataset_urn
from tacit.store.rows import KEYS, pairs, select_by
from tacit.store.tables.catalog import entries, links, records

MAX_NODES = 5000

_UPSTREAM = sa.func.coalesce(entries.c.alias_of, links.c.target).label("upstream")
_EDGES = (
    sa.select(_UPSTREAM, links.c.urn)
    .select_from(links.outerjoin(entries, entries.c.urn == links.c.target))
    .where(links.c.relation == "upstream")
)
_ABOVE = _EDGES.where(links.c.urn.in_(KEYS))
_BELOW = _EDGES.where(links.c.target.in_(KEYS))
_SPELLINGS = sa.select(records.c.urn, records.c.source_urn).where(
    records.c.urn.in_(KEYS), records.c.urn != records.c.source_urn
)
_ALIASES = sa.select(entries.c.urn).where(entries.c.alias_of.in_(KEYS))


Direction = Literal["upstream", "downstream", "both"]


@dataclass(frozen=True, slots=True)
class LineageNode:
    urn: str
    name: str
    platform: str
    level: int
    direction: Literal["upstream", "downstream"]
    source_urn: str | None = None


@dataclass(frozen=True, slots=True)
class Lineage:
    nodes: tuple[LineageNode, ...]
    edges: tuple[tuple[str, str], ...]
    """Pairs of upstream and downstream URN."""
    complete: bool = True


def downstream_edges(db: sa.Connection, urns: Collection[str]) -> list[tuple[str, str]]:
    aliases = [row.urn for row in select_by(db, _ALIASES, urns)]
    return [(upstream, downstream) for upstream, downstream in select_by(db, _BELOW, [*urns, *aliases])]


def downstream_of(db: sa.Connection, urns: list[str]) -> dict[str, list[str]]:
    edges = sorted(set(downstream_edges(db, urns)))
    return {urn: [below for above, below in edges if above == urn] for urn in urns}


def walk(
    db: sa.Connection,
    locator: UrnLocator,
    start: Table,
    direction: Direction,
    depth: int,
    hidden: Callable[[Collection[str]], set[str]],
) -> Lineage:
    nodes: dict[str, LineageNode] = {}
    edges: dict[tuple[str, str], None] = {}
    complete = True
    ways: tuple[Literal["upstream", "downstream"], ...] = ("upstream", "downstream")
    for way in ways if direction == "both" else (direction,):
        frontier, seen = [start.urn], {start.urn}
        for level in range(1, min(depth, MAX_LINEAGE_DEPTH) + 1):
            if way == "upstream":
                steps = [(above, (above, below)) for above, below in select_by(db, _ABOVE, frontier)]
            else:
                steps = [(below, (above, below)) for above, below in downstream_edges(db, frontier)]
            barred, frontier = hidden({urn for urn, _ in steps}), []
            for urn, edge in sorted(step for step in steps if step[0] not in barred):
                if urn not in seen:
                    if len(nodes) >= MAX_NODES:
                        complete = False
                        continue
                    seen.add(urn)
                    frontier.append(urn)
                    dataset = parse_dataset_urn(urn)
                    nodes.setdefault(
                        urn, LineageNode(urn, locator.name_of(urn), dataset.platform if dataset else "", level, way)
                    )
                edges[edge] = None
    spellings = pairs(select_by(db, _SPELLINGS, nodes))
    spelled = (replace(node, source_urn=spellings.get(urn)) for urn, node in nodes.items())
    return Lineage(tuple(sorted(spelled, key=lambda node: node.level)), tuple(edges), complete)
