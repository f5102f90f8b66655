"""Turns stored facts into what one caller may be given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.urns import default_name
from tacit.clock import now, rfc3339
from tacit.index.documents import Source
from tacit.memory.model import Fact, FactView, Kind, Revision, Status, memory_reference
from tacit.memory.records import Records, has_term, live_for
from tacit.memory.stated import Stated
from tacit.memory.visibility import FactVisibility, Wording
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty
from tacit.text.terms import same_text

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.claims.claims import Claims
    from tacit.claims.model import ClaimStatus


_YOURS = "This is yours and unreviewed. Everyone else is given {}, which says otherwise."
_SHARED = "This is what everyone is given. Your unreviewed {} says otherwise."


def wordings(caller: Caller, fact: Fact) -> list[Wording]:
    """What a live fact says to this caller: to its author, both sides of a pending edit."""
    found = [(fact, fact.published)] if fact.published else []
    if fact.author_id == caller.user_id and (fact.published is None or fact.has_pending_edit):
        found.append((fact, fact.latest))
    return found


def caveats(fact: Fact, *, checked: bool) -> list[str]:
    """What must be said wherever an applied fact's text is placed."""
    revision = fact.shared or fact.latest
    notes = [f"(Possibly out of date: {fact.stale_reason})"] if fact.stale_reason else []
    if revision.kind is Kind.OBSERVATION and not checked:
        notes.append(f"(Observed {revision.created_at:%Y-%m-%d}; query again for the current value.)")
    return notes


def with_masked_query(catalog: Catalog, caller: Caller, fact: Fact, stated: Stated) -> Stated:
    """A verified query is masked as a saved query is, except for its author."""
    query = stated.query
    if query is None or fact.author_id == caller.user_id:
        return stated
    return replace(stated, query=replace(query, sql=catalog.masked_sql(caller, query.sql, query.tables)))


class Viewer:
    def __init__(self, records: Records, claims: Claims, visibility: FactVisibility, catalog: Catalog) -> None:
        self._catalog = catalog
        self._records = records
        self._claims = claims
        self._visibility = visibility
        related = has_term(sa.bindparam("keys", expanding=True)) | facts.c.id.in_(sa.bindparam("ids", expanding=True))
        self._related = records.prepare(live_for(sa.bindparam("user")), related)

    def views(
        self, caller: Caller, found: Sequence[Wording], limit: int | None = None, *, with_queries: bool = False
    ) -> list[FactView]:
        """`with_queries` adds each verified query, for a search or a fetch. It is too long to ride on every result."""
        found = self._visibility.visible_wordings(caller, found)[:limit]
        if not found:
            return []
        hidden = self._visibility.hidden(caller, (revision for _, revision in found))
        standing = self._claims.statuses(caller, [fact.key_of(revision) for fact, revision in found])
        conflicts = self._conflicts(caller, found)
        views = []
        for fact, revision in found:
            view = _view(caller, fact, revision, standing.get(fact.key_of(revision)), hidden, conflicts)
            query = with_masked_query(self._catalog, caller, fact, revision.stated).query if with_queries else None
            if query and not view.withheld and not fact.stale_reason:
                view = replace(view, labels={**view.labels, "query": query.to_json()})
            views.append(view)
        return views

    def _conflicts(self, caller: Caller, found: Sequence[Wording]) -> dict[str, str]:
        """A note for each side of a disagreement between the caller's unreviewed facts and applied ones."""
        keys = tuple(revision.term_key for _, revision in found if revision.slot)
        ids = tuple(fact.corrects for fact, _ in found if fact.corrects)
        related = self._records.cached(self._related, user=caller.user_id, keys=keys, ids=ids) if keys or ids else []
        every = {fact.id: fact for fact in (*related, *(fact for fact, _ in found)) if fact.is_live}
        live = [wording for fact in every.values() for wording in wordings(caller, fact)]
        notes = {}
        for own, ours in (wording for wording in live if not _is_published(*wording)):
            for shared, theirs in (wording for wording in live if _is_published(*wording)):
                rivals = shared.id in (own.id, own.corrects) or (ours.slot and ours.slot == theirs.slot)
                if not rivals or same_text(ours.content, theirs.content):
                    continue
                if self._visibility.visible_wordings(caller, [(shared, theirs)]):
                    notes[_reference(own, ours)] = _YOURS.format(shared.reference)
                    notes[shared.reference] = _SHARED.format(_reference(own, ours))
        return notes


def _is_published(fact: Fact, revision: Revision) -> bool:
    return fact.published is not None and fact.published.number == revision.number


def _reference(fact: Fact, revision: Revision) -> str:
    is_edit = fact.has_pending_edit and not _is_published(fact, revision)
    return memory_reference(fact.id) if is_edit else fact.reference


def _view(
    caller: Caller,
    fact: Fact,
    revision: Revision,
    standing: ClaimStatus | None,
    hidden: Collection[str],
    conflicts: dict[str, str],
) -> FactView:
    published, reference = _is_published(fact, revision), _reference(fact, revision)
    withheld = standing is not None and standing.withheld
    own = fact.author_id == caller.user_id
    urns = tuple(link.urn for link in revision.links if link.urn not in hidden or (own and not link.inferred))
    observed = revision.kind is Kind.OBSERVATION and standing is None
    labels = {
        "self_applied": published and fact.self_applied,
        "check": standing and standing.to_json(),
        "observation": observed and _observation(revision, urns, fact.calls if own else []),
        "stale": fact.stale_reason,
        "conflict": conflicts.get(reference),
        "superseded_by": fact.superseded_by,
    }
    return FactView(
        id=fact.id,
        reference=reference,
        source=Source.INSIGHTS if fact.is_insight else Source.MEMORY,
        text=standing.notice if standing and withheld else revision.content,
        status=Status.APPLIED if published else fact.status,
        kind=revision.kind,
        term=revision.term if revision.kind is Kind.DEFINITION else "",
        entity_urns=urns,
        columns=tuple(pair for pair in revision.columns if pair[0] not in hidden),
        captured_by=fact.author_email,
        dimension=fact.dimension,
        category=fact.category,
        confidence=fact.confidence,
        created_at=fact.created_at,
        withheld=withheld,
        definitions=() if withheld else revision.stated.definition,
        labels=without_empty(labels),
    )


def _observation(revision: Revision, urns: Sequence[str], calls: Sequence[str]) -> dict[str, Any]:
    """A call's text is its caller's alone, so others are pointed at the data and not at the call."""
    if calls:
        how = f"repeat mcp:call:{calls[-1]}"
    elif urns:
        how = "query " + ", ".join(default_name(urn) for urn in urns[:3])
    else:
        how = "look at its source"
    return {
        "as_of": rfc3339(revision.created_at),
        "age_days": (now() - revision.created_at).days,
        "retake": f"It may have changed: {how} for the current value.",
    }
