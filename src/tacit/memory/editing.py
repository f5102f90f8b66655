"""Edits a fact whole, for its author or for a reviewer.

When the text changes, what was derived from it is derived again. What was stated for the old text, and is not sent
again, becomes unconfirmed: no one is given it until someone keeps it or sends a new one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.errors import Conflict, InvalidArguments
from tacit.memory.capture import supersedable, taking_term_of
from tacit.memory.conflicts import Conflicts
from tacit.memory.drafting import Draft, Drafter, DraftInput
from tacit.memory.ledger import Ledger
from tacit.memory.linking import Filer
from tacit.memory.model import Fact, Kind, LinkOrigin, Revision
from tacit.memory.records import Records
from tacit.memory.stated import Stated
from tacit.memory.visibility import FactVisibility
from tacit.text.terms import mentions, same_term, same_text

PARTS = tuple(part.name for part in fields(Stated))


@dataclass(frozen=True)
class FactEdit:
    """What to change. Whatever is left empty stays."""

    content: str = ""
    term: str = ""
    category: str = ""
    confidence: str = ""
    dimension: str = ""
    metadata: Mapping[str, Any] | None = None
    check: Mapping[str, Any] | None = None
    definition: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    query: Mapping[str, Any] | None = None
    suggested_actions: Sequence[Mapping[str, Any]] = ()
    entity_urns: Sequence[str] | None = None
    """Files it on exactly these."""
    supersedes: str = ""
    """An applied fact that it replaces once it is applied."""
    keep: Sequence[str] = ()
    """Parts that still hold for the new text."""
    drop: Sequence[str] = ()

    @property
    def sent_parts(self) -> list[str]:
        return [part for part in PARTS if getattr(self, part)]


@dataclass(frozen=True)
class PreparedEdit:
    """`draft` is None where the edit needs no new revision."""

    fact: Fact
    edit: FactEdit
    draft: Draft | None


@dataclass(frozen=True)
class FactEditor:
    _records: Records
    _ledger: Ledger
    _drafter: Drafter
    _filer: Filer
    _conflicts: Conflicts
    _visibility: FactVisibility

    def prepare(self, caller: Caller, fact: Fact, edit: FactEdit) -> PreparedEdit:
        """Validates the edit, which may wait for the engine, so not inside a write."""
        if not any(vars(edit).values()) and edit.entity_urns is None:
            raise InvalidArguments("Nothing to change.", hint="Send content, category, confidence or another field.")
        old = require_live(fact).latest
        _require_parts(old, edit)
        rewords = edit.content.strip() not in ("", old.content)
        draft = self._redraft(caller, fact, edit) if rewords or edit.sent_parts or edit.keep or edit.drop else None
        if edit.entity_urns is not None:
            draft = draft or Draft(old)
            draft = replace(draft, revision=self.refiled(caller, fact, draft.revision, edit.entity_urns))
        return PreparedEdit(fact, edit, draft)

    def commit(self, caller: Caller, prepared: PreparedEdit) -> Fact:
        edit, draft = prepared.edit, prepared.draft
        with self._ledger.transaction():
            fact = require_live(self._records.get(prepared.fact.id) or prepared.fact)
            if draft and fact.latest.number != prepared.fact.latest.number:
                raise Conflict(f"{fact.id} was edited meanwhile. Nothing was saved.", hint="Read it, and edit again.")
            fact = replace(
                fact,
                category=edit.category or fact.category,
                confidence=edit.confidence or fact.confidence,
                dimension=edit.dimension or fact.dimension,
                metadata={**fact.metadata, **(edit.metadata or {})},
            )
            if edit.supersedes:
                corrected = self._corrected(caller, fact, edit.supersedes)
                draft = draft or Draft(fact.latest)
                fact = replace(fact, corrects=corrected.id)
                draft = replace(draft, revision=taking_term_of(draft.revision, corrected))
            if draft is None:
                return self._ledger.save(fact, caller, "updated")
            revision = self.beside_own_definition(fact, draft.revision, named=bool(edit.term))
            return self._ledger.revise(fact, revision, caller, "edited", draft.outcome)

    def refiled(self, caller: Caller, fact: Fact, revision: Revision, names: Sequence[str]) -> Revision:
        origin = LinkOrigin.AUTHOR if fact.author_id == caller.user_id else LinkOrigin.REVIEWER
        return self._filer.refile(caller, revision, names, origin, self._visibility.hidden(caller, [revision]))

    def for_review(self, caller: Caller, fact: Fact) -> Revision:
        """A private memory's latest revision, without anything that is left of an earlier wording."""
        old = fact.latest
        if old.term and not old.stated.term and not old.stated.definition and not mentions(old.content, old.term):
            old = self.beside_own_definition(fact, self._redraft(caller, fact, FactEdit()).revision, named=False)
        return replace(old, unconfirmed=Stated())

    def _redraft(self, caller: Caller, fact: Fact, edit: FactEdit) -> Draft:
        old = fact.latest
        content = edit.content.strip() or old.content
        kept, unconfirmed = _sort_parts(old, content, edit)
        given_links = {link.urn: link for link in old.links if not link.inferred}
        given = DraftInput(
            content,
            list(given_links),
            edit.term,
            edit.definition,
            edit.check,
            edit.query,
            edit.suggested_actions,
            kept=kept,
            unfiled=old.unfiled,
            episode=fact.sink_class == "episodic_event" and old.kind is Kind.OBSERVATION,
        )
        draft = self._drafter.draft(caller, given)
        known = {urn: link for urn, link in given_links.items() if link.origin is not LinkOrigin.UNKNOWN}
        links = tuple(known.get(link.urn, link) for link in draft.revision.links)
        revision = replace(draft.revision, links=links, unconfirmed=unconfirmed)
        if same_text(content, old.content) and not (edit.term or edit.definition or edit.keep or edit.drop):
            # A reviewer may have settled what these words define.
            derived = {name: getattr(old, name) for name in ("kind", "term", "term_key", "scope", "certainty")}
            revision = replace(revision, **derived) if mentions(content, old.term) or fact.is_insight else revision
        return replace(draft, revision=revision)

    def _corrected(self, caller: Caller, fact: Fact, reference: str) -> Fact:
        other = supersedable(self._records, self._visibility, caller, reference)
        if not other.published or other.id == fact.id or not fact.is_insight:
            raise InvalidArguments(
                "In an edit, supersedes names another, applied fact that this insight replaces.",
                hint="To replace an unapplied fact of your own, consolidate the two.",
            )
        return other

    def beside_own_definition(self, fact: Fact, revision: Revision, *, named: bool) -> Revision:
        """An edit retires nothing, so it is a remark if its author already defines the term in another fact."""
        holder = self._conflicts.own(fact.author_id, revision, without=fact.id).holder
        if holder and named:
            raise Conflict(
                f"Its author already has a live definition of that term: {holder.id}.",
                hint="Edit that one, or consolidate the two.",
            )
        return replace(revision, kind=Kind.CONVENTION) if holder else revision


def require_live(fact: Fact) -> Fact:
    if not fact.is_live:
        hint = f"Its successor is {fact.superseded_by}." if fact.superseded_by else "Capture it again if it holds."
        raise Conflict(f"{fact.id} is {fact.status}.", hint=hint)
    return fact


def _require_parts(old: Revision, edit: FactEdit) -> None:
    present = (old.unconfirmed | old.stated).parts
    if absent := [part for part in (*edit.keep, *edit.drop) if part not in present]:
        raise InvalidArguments(
            f"The fact has no stated {absent[0][:40]} to keep or drop.", hint=f"It has: {', '.join(present) or 'none'}."
        )
    if both := set(edit.drop) & {*edit.keep, *edit.sent_parts}:
        raise InvalidArguments(f"{both.pop()} is both dropped and given.", hint="Choose one.")


def _sort_parts(old: Revision, content: str, edit: FactEdit) -> tuple[Stated, Stated]:
    """The old revision's parts that carry over as they are, and those that await confirmation."""
    every = (old.unconfirmed | old.stated).without(edit.drop)
    holding = {*edit.keep, *(old.stated.parts if same_text(content, old.content) else ())}
    if every.term and mentions(content, every.term):
        holding.add("term")
    # A suggested description that only repeats the text is derived from it.
    actions = tuple(
        {**action, "detail": content} if same_text(str(action.get("detail", "")), old.content) else action
        for action in every.suggested_actions
    )
    if all(action.get("detail") == content and not action.get("query_sql") for action in actions):
        holding.add("suggested_actions")
    every = replace(every, suggested_actions=actions)
    if edit.term:
        renamed = (
            replace(d, term=edit.term) if d.is_term and same_term(d.term, old.term) else d for d in every.definition
        )
        every = replace(every, definition=tuple(renamed))
    return every.only(holding), every.without([*holding, *edit.sent_parts])
