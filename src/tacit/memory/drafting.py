"""Makes a revision of a text: filed, and read for its term."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.clock import now
from tacit.errors import InvalidArguments
from tacit.memory.linking import COMMON_COLUMNS, Filer, Filing
from tacit.memory.model import MAX_CONTENT, MIN_CONTENT, Fact, Kind, LinkOrigin, Revision
from tacit.memory.parsing.reading import ParsedText, SentenceSubject
from tacit.memory.parsing.supersession import QUALIFIED, ParsedFact
from tacit.memory.parsing.terms import TermFinder
from tacit.memory.records import Records, has_term, live_for
from tacit.references import parse_dataset_urn
from tacit.store.schema import storable
from tacit.text.terms import MAX_TERM_LENGTH, keys_in, stems, term_key

_OPENING = 400


@dataclass(frozen=True)
class Draft:
    revision: Revision
    reading: ParsedText
    notes: Sequence[str] = ()

    @property
    def statement(self) -> ParsedFact:
        return ParsedFact("", self.revision.content, self.reading, self.revision.scope)

    def as_kind(self, kind: Kind) -> "Draft":
        return replace(self, revision=replace(self.revision, kind=kind), reading=replace(self.reading, kind=kind))


class Drafter:
    def __init__(self, records: Records, filer: Filer) -> None:
        self._records = records
        self._filer = filer

    def draft(
        self,
        caller: Caller,
        content: str,
        entities: Sequence[str],
        *,
        term: str = "",
        correction: bool = False,
        episode: bool = False,
    ) -> Draft:
        content = _checked(content, term)
        filing = self._filer.file(caller, content, entities)
        mentioned = self._records.find(live_for(caller.user_id), has_term(keys_in(content[:_OPENING])))
        known = {fact.latest.term_key for fact in mentioned if fact.latest.kind is Kind.DEFINITION}
        finder = TermFinder(known, lambda name: filing.table_called(name) is not None)
        reading = finder.read(content, term=term.strip(), correction=correction, episode=episode)
        revision = Revision(
            number=1,
            content=content,
            kind=reading.kind,
            term=reading.term,
            term_key=term_key(reading.term),
            scope=_scope(reading.subject, filing) if reading.subject else "",
            links=tuple(filing.links.values()),
            columns=filing.columns_in(content),
            created_by=caller.email,
            created_at=now(),
        )
        return Draft(revision, reading, filing.notes)


def statement_of(fact: Fact, revision: Revision) -> ParsedFact:
    """A stored revision, read again. What was decided about its term and kind stands."""
    finder, correction = TermFinder({revision.term_key}), fact.category == "correction"
    reading = finder.read(revision.content, correction=correction)
    if revision.term and term_key(reading.term) != revision.term_key:
        reading = finder.read(revision.content, term=revision.term, correction=correction)
    return ParsedFact(fact.id, revision.content, replace(reading, kind=revision.kind), revision.scope)


def _checked(content: str, term: str) -> str:
    content = storable(content).strip()
    if not MIN_CONTENT <= len(content) <= MAX_CONTENT:
        remedy = "Say it in a full sentence." if len(content) < MIN_CONTENT else "Capture one fact at a time."
        raise InvalidArguments(
            f"content has {len(content):,} characters; it needs {MIN_CONTENT} to {MAX_CONTENT:,}.", hint=remedy
        )
    if term.strip() and (len(term) > MAX_TERM_LENGTH or not term_key(term)):
        raise InvalidArguments(f"term must be a word or phrase of at most {MAX_TERM_LENGTH} characters.")
    return content


def _scope(subject: SentenceSubject, filing: Filing) -> str:
    """The table that the term is a column of, or the qualifier that narrows it."""
    column = "_".join(subject.term.lower().split())
    if subject.table:
        table = filing.table_called(subject.table)
        if table is None:
            return subject.table.lower()[:MAX_TERM_LENGTH]
        if subject.is_column or table.column(column) or not table.columns:
            return table.urn
    direct = [link.urn for link in filing.links.values() if link.origin is not LinkOrigin.LINEAGE]
    datasets = [urn for urn in direct if urn in filing.tables or parse_dataset_urn(urn)]
    holders = [urn for urn in datasets if urn in filing.tables and filing.tables[urn].column(column)]
    # Where a table's columns are not known, the name itself must look like a column's.
    unlisted = [urn for urn in datasets if urn not in filing.tables or not filing.tables[urn].columns]
    if column in COMMON_COLUMNS or "_" in subject.term:
        holders += unlisted
    if subject.is_column:
        holders += datasets
    if holders:
        return holders[0]
    words = [word for word in stems(subject.qualifier)[1:] if word not in ("the", "a", "an")]
    return QUALIFIED + " ".join(words)[:MAX_TERM_LENGTH] if words else ""
