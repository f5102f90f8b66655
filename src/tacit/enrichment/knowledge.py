"""Gathers the pages, facts and definitions that bear on a result, as far as the caller's layers go."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import StoredDefinition
from tacit.enrichment.focus import Focus
from tacit.enrichment.formulas import stated_measures
from tacit.enrichment.rules import Rules
from tacit.memory.model import FactView
from tacit.retrieval.picker import Pick
from tacit.text.terms import same_term, term_words

if TYPE_CHECKING:
    from tacit.definitions.registry import Definitions
    from tacit.memory.facts import Facts

log = logging.getLogger(__name__)

_FACTS_RANKED = 60


@dataclass
class ContextNotices:
    """What the agent should know about the context itself."""

    sentences: list[str] = field(default_factory=list)

    @contextmanager
    def gathering(self, what: str) -> Iterator[None]:
        """A failure inside costs that part of the context, and nothing else."""
        try:
            yield
        except Exception:
            log.exception("Could not read %s for a result's context", what)
            self.sentences.append(f"Could not read {what}, so rules on this data may be missing here.")


@dataclass
class RelevantKnowledge:
    rules: Sequence[Pick] = ()
    facts: Sequence[FactView] = ()
    definitions: Sequence[StoredDefinition] = ()


@dataclass(frozen=True)
class ContextKnowledge:
    _definitions: Definitions
    _facts: Facts
    _rules: Rules

    def about(
        self, caller: Caller, focus: Focus, references: Sequence[str], notes: ContextNotices
    ) -> RelevantKnowledge:
        known = RelevantKnowledge()
        with notes.gathering("the definitions"):
            known.definitions = self._definitions.on_tables(caller, focus.urns)
        if caller.sees_pages:
            with notes.gathering("the knowledge pages"):
                known.rules = self._rules.bearing_on(caller, focus, references)
        if caller.sees_memory:
            with notes.gathering("memories and insights"):
                named = self._facts.named_in(caller, f"{focus.wording} ; {focus.question}") if focus.tables else []
                known.facts = [*named, *self._facts.on_entities(caller, references, limit=_FACTS_RANKED)]
        return known

    def measures_named(
        self, caller: Caller, text: str, besides: Sequence[str], notes: ContextNotices
    ) -> list[StoredDefinition]:
        """Those that the text names and that are defined on other tables than these."""
        with notes.gathering("the definitions"):
            named = (each for each in self._definitions.named_in(caller, text) if each.definition.kind == "measure")
            return [each for each in named if each.definition.urn not in besides]
        return []


def definitions_to_check(
    focus: Focus, known: RelevantKnowledge, elsewhere: Sequence[StoredDefinition]
) -> list[StoredDefinition]:
    """The executable definitions, and for other terms the formulas that descriptions, pages and facts spell out."""
    executable = [*known.definitions, *elsewhere]
    if not focus.wording:
        return executable
    # Of two pages that spell one term, the older holds, whichever ranks higher for this query.
    picks = sorted(known.rules, key=lambda pick: pick.page.created_at)
    prose = [(pick.page.reference, pick.passage.text) for pick in picks]
    prose += [(fact.reference, fact.text) for fact in known.facts if not fact.withheld]
    terms = (each.definition for each in executable if each.definition.is_term)
    taken = [name for definition in terms for name in (definition.term, *definition.synonyms)]
    stated: dict[tuple[str, ...], StoredDefinition] = {}
    for table in focus.tables:
        for stored in stated_measures([*prose, (table.urn, table.description)], table):
            if not any(same_term(stored.definition.term, name) for name in taken):
                stated.setdefault((table.urn, *term_words(stored.definition.term)), stored)
    return [*executable, *stated.values()]
