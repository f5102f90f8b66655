"""The caller's own memories and everyone's applied insights, as they ride on a result."""

from collections.abc import Iterator, Sequence
from typing import Any

from tacit.clock import rfc3339
from tacit.config.enrichment import EnrichmentSection
from tacit.enrichment.focus import Focus
from tacit.enrichment.pieces import Piece, Rank
from tacit.memory.model import FactView, Kind, Status
from tacit.text.output import clean, without_empty
from tacit.text.sentences import sentences
from tacit.text.terms import term_words

_PASSAGE_CHARS = 600


def memory_pieces(facts: Sequence[FactView], focus: Focus, settings: EnrichmentSection) -> Iterator[Piece]:
    """`facts` come in their service's order, which is kept among those that bear equally on the statement."""
    distinct: dict[str, FactView] = {}
    facts = list({fact.reference: fact for fact in facts}.values())
    overlaps = focus.overlaps([frozenset(term_words(f"{fact.term} {fact.text}")) for fact in facts])
    scores = [_bearing(fact, focus) + 2 * overlap for fact, overlap in zip(facts, overlaps, strict=True)]
    for _, fact in sorted(zip(scores, facts, strict=True), key=lambda entry: -entry[0]):
        distinct.setdefault(" ".join(fact.text.lower().split()), fact)
    room, passage_room, omitted = settings.memory_context_budget_bytes, settings.rules_budget_bytes // 2, []
    for position, fact in enumerate(list(distinct.values())[: settings.memory_limit]):
        item, rest = _item(fact, settings.memory_summary_bytes)
        # The budget is for what the facts say: labels are never a reason to leave one out.
        room -= len(item["summary"].encode(errors="replace"))
        if room < 0 and position:
            omitted.append({"id": fact.id, "reference": fact.reference})
            continue
        if rest and fact.kind is Kind.DEFINITION and len(rest) <= passage_room:
            passage_room -= len(rest)
            item["passage"] = rest
        yield Piece(
            "memory_context", item, Rank.KNOWLEDGE, listed=True, identity=f"fact:{fact.id}", served=[fact.reference]
        )
    if omitted:
        yield Piece("memory_context_omitted", omitted, Rank.EXTRA, identity="facts omitted")
    if more := len(omitted) + max(0, len(distinct) - settings.memory_limit):
        note = f"{more} more apply here: fetch an omitted one by its reference, or search with entity_urns."
        yield Piece("memory_context_note", note, Rank.EXTRA, identity="facts note")


def _bearing(fact: FactView, focus: Focus) -> int:
    term = term_words(fact.term)
    named = bool(term) and (focus.words.issuperset(term) or set(term) <= set(term_words(focus.question)))
    columns = {column.lower() for _, column in fact.columns} & focus.identifiers
    return 4 * named + 2 * bool(columns) + (fact.kind is not Kind.OBSERVATION)


def _item(fact: FactView, limit: int) -> tuple[dict[str, Any], str]:
    """The item, and the passage that follows its summary where that was cut."""
    text = clean(fact.text.strip(), 4000)
    # A notice in place of a withheld claim holds the call to make, which must stay whole.
    summary = text if fact.withheld else _summary(text, limit)
    item = {
        "id": fact.id,
        "reference": fact.reference,
        "summary": summary,
        **without_empty(truncated=summary != text),
        "dimension": fact.dimension,
        "category": fact.category,
        "confidence": fact.confidence,
        "created_at": rfc3339(fact.created_at),
        "source": fact.source,
        "status": fact.status.value,
        **without_empty(captured_by=fact.captured_by if fact.status is Status.APPLIED else ""),
        **fact.labels,
    }
    return item, clean(text[len(summary) :].strip(), _PASSAGE_CHARS)


def _summary(text: str, limit: int) -> str:
    """The first paragraph if it fits; otherwise as many sentences, or failing that words, as do."""
    paragraph = text.split("\n\n", 1)[0].rstrip()
    cut = paragraph.encode(errors="replace")[:limit].decode(errors="ignore")
    if len(cut) == len(paragraph):
        return paragraph
    whole = cut[: len(cut.rstrip()) - len(sentences(cut)[-1])].rstrip()
    return whole if len(whole) >= len(cut) // 2 else cut.rpartition(" ")[0] or cut
