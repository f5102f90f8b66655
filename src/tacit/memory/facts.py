"""Reads of facts for search, context and `fetch`: a caller's own, and everyone's applied ones."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.errors import InvalidArguments
from tacit.memory.model import QUALIFIED, Fact, FactView, Kind, Status, fact_id, memory_reference
from tacit.memory.records import Records, has_term, latest, linked_to, live_for
from tacit.memory.views import Viewer, wordings
from tacit.memory.visibility import Wording
from tacit.store.engine import Store
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty
from tacit.text.terms import content_words, keys_in

_MAX_TEXT = 2000
_MOST_READ = 200


class Facts:
    def __init__(self, store: Store, records: Records, viewer: Viewer) -> None:
        self._store = store
        self._records = records
        self._viewer = viewer
        mine = live_for(sa.bindparam("user"))
        self._with_terms = records.prepare(mine, has_term(sa.bindparam("keys", expanding=True))).limit(_MOST_READ)
        self._on_entities = records.prepare(
            mine, linked_to(sa.bindparam("urns", expanding=True)), first=latest.c.kind != Kind.DEFINITION.value
        ).limit(_MOST_READ)

    def get_many(self, caller: Caller, references: Iterable[str]) -> dict[str, FactView]:
        """The live facts that the caller may see, under each reference or id as given."""
        ids = {reference: fact_id(reference) for reference in references}
        if not ids or not caller.sees_memory:
            return {}
        with self._store.read():
            live = (fact for fact in self._records.get_many(ids.values()).values() if fact.is_live)
            views = self._viewer.views(caller, self._wordings(caller, list(live)), with_queries=True)
        exact = {view.reference: view for view in views}
        by_id = {view.id: view for view in reversed(views)}
        found = {reference: exact.get(reference) or by_id.get(id_) for reference, id_ in ids.items()}
        return without_empty(found)

    def on_entities(self, caller: Caller, urns: Collection[str], *, limit: int = 20) -> list[FactView]:
        """What is filed on these tables, APIs or operations: definitions first, then the newest."""
        if not urns or not caller.sees_memory:
            return []
        with self._store.read():
            found = self._wordings(
                caller, self._records.cached(self._on_entities, user=caller.user_id, urns=tuple(urns))
            )
            filed = [wording for wording in found if any(urn in urns for urn in wording[1].entity_urns)]
            return self._viewer.views(caller, filed, limit)

    def named_in(self, caller: Caller, text: str) -> list[FactView]:
        """Definitions of the terms in a question or statement, longest term first, then what else is said of them.

        A column's meaning belongs to its table, and comes with `on_entities`.
        """
        with self._store.read():
            known = self._records.term_keys() if caller.sees_memory else None
            if not known or not (keys := tuple(sorted(known & keys_in(text[:_MAX_TEXT])))):
                return []
            found = self._wordings(caller, self._records.cached(self._with_terms, user=caller.user_id, keys=keys))
            found = [(f, r) for f, r in found if r.term_key in keys and (not r.scope or r.scope[0] == QUALIFIED)]
            defined = {revision.term_key for _, revision in found if revision.kind is Kind.DEFINITION}
            found = [(fact, revision) for fact, revision in found if revision.term_key in defined]
            found.sort(key=lambda wording: (wording[1].kind is not Kind.DEFINITION, -len(wording[1].term_key)))
            return self._viewer.views(caller, found)

    def in_state(
        self, caller: Caller, status: str, *, words: str = "", urns: Collection[str] = (), limit: int = 10
    ) -> list[FactView]:
        """Facts in one state, retired ones included, by the words that they share with `words`."""
        state = parse_status(status)
        if not caller.sees_memory:
            return []
        where = [facts.c.status == state.value, facts.c.author_id == caller.user_id]
        if state in (Status.APPLIED, Status.SUPERSEDED):
            where[1] = sa.or_(where[1], facts.c.shared_revision.is_not(None))
        if urns:
            where.append(linked_to(urns))
        found = [wording for fact in self._records.find(*where, limit=1000) if (wording := _last_seen(caller, fact))]
        if wanted := set(content_words(words)):
            shared = {fact.id: len(wanted.intersection(content_words(r.content))) for fact, r in found}
            found = sorted((w for w in found if shared[w[0].id]), key=lambda wording: -shared[wording[0].id])
        return self._viewer.views(caller, found, limit)

    def with_history(self, caller: Caller, reference: str) -> tuple[Fact, FactView] | None:
        """As `get_many`, but also the caller's retired facts, and applied ones that were since corrected."""
        fact = self._records.get(fact_id(reference)) if caller.sees_memory else None
        if fact is None or fact.status is Status.ARCHIVED:
            return None
        wording = _last_seen(caller, fact)
        if fact.published and reference.strip() != memory_reference(fact.id):
            wording = (fact, fact.published)
        views = self._viewer.views(caller, [wording] if wording else [], with_queries=True)
        return (fact, views[0]) if views else None

    def _wordings(self, caller: Caller, found: list[Fact]) -> list[Wording]:
        return [wording for fact in found for wording in wordings(caller, fact)]


def _last_seen(caller: Caller, fact: Fact) -> Wording | None:
    if fact.author_id == caller.user_id:
        return fact, fact.latest
    return (fact, fact.shared) if fact.shared and (fact.is_live or fact.status is Status.SUPERSEDED) else None


def parse_status(status: str) -> Status:
    try:
        return Status(status.strip().lower())
    except ValueError:
        raise InvalidArguments(f"No fact has the status {status!r}.", hint=f"Use one of {', '.join(Status)}.") from None
