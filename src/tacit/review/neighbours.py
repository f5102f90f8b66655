"""Finds the live knowledge nearest to a fact, so that its author's agent and its reviewer can judge any conflict."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition
from tacit.definitions.registry import Definitions
from tacit.errors import ToolCall
from tacit.index.documents import Source
from tacit.index.index import Index
from tacit.memory.conflicts import SharedConflicts, same_slot
from tacit.memory.model import QUALIFIED, Fact, LinkOrigin, Revision, Status
from tacit.memory.services import MemoryServices
from tacit.pages.drafts import terms_of
from tacit.pages.pages import Pages
from tacit.references import PAGE_PREFIX
from tacit.text.output import clean, without_empty
from tacit.text.sentences import sentences
from tacit.text.terms import overlap, same_term
from tacit.text.words import words

_SHOWN = 3
_CANDIDATES = 5
_MAX_TEXT_CHARS = 300
_MAX_SENTENCES = 400
_LEAST_OVERLAP = 0.2
_LEAST_SIMILARITY = 0.75
_ACRONYM = re.compile(r"\b[A-Z]{2,}")


@dataclass(frozen=True)
class Neighbour:
    """A fact, or the closest sentence of a page, a glossary term or a table's notes."""

    source: str
    reference: str
    text: str
    title: str = ""
    defines_term: bool = False
    """It defines the very term that the fact is about."""
    fact: Fact | None = None
    status: Status | None = None
    score: float = 0.0

    def to_json(self, settle: ToolCall | None = None) -> dict[str, Any]:
        return without_empty(
            source=str(self.source),
            reference=self.reference,
            title=self.title,
            text=self.text,
            status=self.status and self.status.value,
            defines_term=self.defines_term,
            settle=settle and settle.to_json(),
        )


@dataclass(frozen=True)
class Neighbours:
    """Every read is the caller's, so nothing barred, private or withheld is shown."""

    _memory: MemoryServices
    _index: Index
    _catalog: Catalog
    _pages: Pages
    _definitions: Definitions

    def of(self, caller: Caller, fact: Fact, shared: SharedConflicts, *, reviewing: bool) -> list[Neighbour]:
        """Whatever defines its term, then the closest few. The facts that it would retire are left out."""
        revision = fact.latest
        facts = [*self._in_review(caller, fact)] if reviewing else []
        facts += self._facts(caller, fact, shared, reviewing=reviewing)
        # A placed fact is also part of its page or description, and is shown once.
        involved = (fact, *shared.retires, *(each.fact for each in facts if each.fact))
        placed = [each.published.content for each in involved if each.published]
        found = [*self.other_definitions(caller, revision), *facts, *self._passages(caller, revision, placed)]
        ranked = sorted(found, key=lambda each: (not each.defines_term, -each.score, each.reference))
        first: dict[str, Neighbour] = {}
        for each in ranked:
            first.setdefault(each.reference, each)
        return list(first.values())[: _SHOWN + min(_SHOWN, sum(each.defines_term for each in first.values()))]

    def other_definitions(self, caller: Caller, revision: Revision) -> list[Neighbour]:
        """The pages, glossary terms and dbt metrics that define the revision's term."""
        term = revision.term
        if not term or (revision.scope and not revision.scope.startswith(QUALIFIED)):
            return []
        sql = {
            stored.reference: stored.definition.instruction
            for stored in self._definitions.named_in(caller, term)
            if any(same_term(term, name) for name in (stored.definition.term, *stored.definition.synonyms))
        }
        entities = self._catalog.entities(caller, [key for key in sql if key.startswith("urn:")])
        entities |= {each.urn: each for each in self._catalog.entity_named(caller, "glossaryTerm", term)}
        found = [
            Neighbour(Source.GOVERNANCE, urn, _shown(f"{each.description} {sql.get(urn, '')}"), each.name, True)
            for urn, each in entities.items()
            if each.description or urn in sql
        ]
        keys = [key for key in sql if key.startswith(PAGE_PREFIX)] + self._matching(caller, term, Source.PAGES)
        for page in self._pages.get_many(caller, dict.fromkeys(keys)).values() if caller.sees_pages else ():
            titled = [page.title] if page.own.body.strip() else []
            if not page.withheld and any(same_term(term, n) for n in (*terms_of(page.own.properties or {}), *titled)):
                _, text = _closest(revision, f"{page.own.summary}\n{page.own.body}", term)
                text = f"{text} {sql.get(page.reference, '')}".strip() or page.own.summary or page.own.body
                found.append(Neighbour(Source.PAGES, page.reference, _shown(text), page.title, True))
        return found

    def rival_definitions(self, caller: Caller) -> list[StoredDefinition]:
        """Each page, applied fact and dbt metric whose SQL for a term is not in force, because another came first."""
        rivals = self._readable(caller, self._definitions.conflicts(caller))
        firsts = self._readable(caller, [each.in_force for each in rivals if each.in_force])
        return [each if each.in_force in firsts else replace(each, in_force=None) for each in rivals]

    def _readable(self, caller: Caller, found: list[StoredDefinition]) -> list[StoredDefinition]:
        owners = {each.reference for each in found}
        metrics = {owner for owner in owners if owner.startswith("urn:")}
        unknown = metrics - self._catalog.entities(caller, metrics).keys()
        hidden = unknown | self._definitions.hidden_owners(caller, owners)
        return [each for each in found if each.reference not in hidden]

    def _in_review(self, caller: Caller, fact: Fact) -> Iterator[Neighbour]:
        for other in self._memory.visibility.visible(caller, self._memory.conflicts.in_review(fact)):
            if not other.published:
                text, defines = _shown(other.latest.content), same_slot(fact.latest, other.latest)
                yield Neighbour(Source.INSIGHTS, other.reference, text, "", defines, other, other.status, 1.0)

    def _facts(self, caller: Caller, fact: Fact, shared: SharedConflicts, *, reviewing: bool) -> Iterator[Neighbour]:
        revision = fact.latest
        certain = {other.reference for other in shared.doubts}
        if not reviewing:
            certain.update(other.reference for other in self._memory.conflicts.own(fact.author_id, revision).on_term)
        references = {*certain, *(view.reference for view in self._memory.facts.named_in(caller, revision.content))}
        barred = self._catalog.access.barred(caller)
        for source in (Source.INSIGHTS,) if reviewing else (Source.INSIGHTS, Source.MEMORY):
            for match in self._index.similar(caller, revision.content, source, limit=2 * _CANDIDATES, barred=barred):
                references.add(match.document.reference)
                if (match.similarity or 0) >= _LEAST_SIMILARITY:
                    certain.add(match.document.reference)
        views = self._memory.facts.get_many(caller, sorted(references)).values()
        others = self._memory.records.get_many(view.id for view in views)
        left_out = {fact.id, *(other.id for other in shared.retires)}
        for view in views:
            if view.id in left_out or view.withheld or (reviewing and view.source == Source.MEMORY):
                continue
            other = others[view.id]
            theirs = other.published or other.latest
            score = _likeness(revision, view.text, theirs.term)
            if score or view.reference in certain:
                defines = bool(theirs.slot) and theirs.scope == revision.scope and same_term(revision.term, theirs.term)
                near = Neighbour(view.source, view.reference, _shown(view.text), "", defines, other, view.status)
                yield replace(near, score=score + (view.reference in certain))

    def _passages(self, caller: Caller, revision: Revision, placed: Sequence[str]) -> Iterator[Neighbour]:
        for source, reference, title, text in self._texts(caller, revision):
            for content in placed:
                text = text.replace(content, "")
            score, sentence = _closest(revision, text, "" if source is Source.CATALOG else title)
            if score:
                yield Neighbour(source, reference, _shown(sentence), title, score=score)

    def _texts(self, caller: Caller, revision: Revision) -> Iterator[tuple[Source, str, str, str]]:
        """The source, reference, title and text of each candidate that is no fact."""
        keys = self._matching(caller, revision.content, Source.PAGES) if caller.sees_pages else []
        for page in self._pages.get_many(caller, keys).values():
            if not page.withheld:
                yield Source.PAGES, page.reference, page.title, f"{page.summary}\n{page.body}"
        for entity in self._catalog.entities(
            caller, self._matching(caller, revision.content, Source.GOVERNANCE)
        ).values():
            yield Source.GOVERNANCE, entity.urn, entity.name, entity.description
        filed = [link.urn for link in revision.links if link.origin is not LinkOrigin.LINEAGE]
        for table in self._catalog.tables(
            caller, filed + self._matching(caller, revision.content, Source.CATALOG)
        ).values():
            notes = (f"{column.name}: {column.description}" for column in table.columns if column.description)
            yield Source.CATALOG, table.urn, table.name, "\n".join([table.description, *notes])

    def _matching(self, caller: Caller, text: str, source: Source) -> list[str]:
        barred = self._catalog.access.barred(caller)
        matches = self._index.find(caller, text, source, limit=_CANDIDATES, barred=barred, ranking="lexical")
        return [match.document.reference for match in matches]


def _closest(revision: Revision, text: str, subject: str) -> tuple[float, str]:
    """The sentence of `text` that is most like the revision, with its score."""
    prose = [sentence for sentence in sentences(text)[:_MAX_SENTENCES] if not sentence.startswith("#")]
    scored = ((_likeness(revision, sentence, subject), sentence) for sentence in prose)
    return max(scored, key=lambda pair: pair[0], default=(0.0, ""))


def _likeness(revision: Revision, text: str, subject: str) -> float:
    """The share of words in common; 0 unless it is large, or one of the words names what either is about."""
    ours, theirs = set(words(revision.content)), set(words(text))
    common, score = ours & theirs, overlap(ours, theirs)
    names = (set(words(name)) for name in (revision.term, subject, *_ACRONYM.findall(revision.content)))
    shares_subject = any(name and name <= common for name in names)
    return score if shares_subject or (len(common) > 1 and score >= _LEAST_OVERLAP) else 0.0


def _shown(text: str) -> str:
    return clean(text.strip(), _MAX_TEXT_CHARS)
