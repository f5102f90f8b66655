"""Makes a revision: validates what its author stated, and derives the rest from the text."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import parse_definitions
from tacit.claims.check import Check
from tacit.clock import now
from tacit.errors import InvalidArguments
from tacit.memory.linking import COMMON_COLUMNS, Filer, Filing
from tacit.memory.model import MAX_CONTENT, MIN_CONTENT, QUALIFIED, Kind, LinkOrigin, Revision
from tacit.memory.parsing.reading import ParsedText, SentenceSubject
from tacit.memory.parsing.terms import TermFinder
from tacit.memory.records import Records, has_term, live_for
from tacit.memory.stated import FactCheck, Stated
from tacit.references import parse_dataset_urn
from tacit.store.schema import storable
from tacit.text.terms import MAX_TERM_LENGTH, keys_in, stems, term_key

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.claims.model import CheckOutcome
    from tacit.definitions.registry import Definitions
    from tacit.memory.queries import QueryValidator

_OPENING = 400
_MAX_ACTIONS = 5
# A term's key leaves these out, yet `AA+` is not `AA`, and `tier 1.5` is not `tier 15`.
_SYMBOL = re.compile(r"[^\w\s'\"`’.,/()*&–—-]|(?<=\d)[.,/-](?=\d)|[*-](?!\S)(?<=\w.)")


@dataclass(frozen=True)
class DraftInput:
    """A text, with what its author sent beside it. `kept` was validated earlier, and what is sent replaces it."""

    content: str
    entities: Sequence[str] = ()
    term: str = ""
    definition: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    check: Mapping[str, Any] | None = None
    query: Mapping[str, Any] | None = None
    suggested_actions: Sequence[Mapping[str, Any]] = ()
    kept: Stated = field(default_factory=Stated)
    unfiled: Collection[str] = ()
    correction: bool = False
    episode: bool = False


@dataclass(frozen=True)
class Draft:
    revision: Revision
    is_correction: bool = False
    outcome: CheckOutcome | None = None
    """What a newly sent check found."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Drafter:
    _records: Records
    _filer: Filer
    _claims: Claims
    _definitions: Definitions
    _queries: QueryValidator

    def draft(self, caller: Caller, given: DraftInput) -> Draft:
        """Not for use inside a write if SQL, a check or a query is sent: the engine is asked about each."""
        content = _checked(given.content, given.term)
        stated = given.kept | self._stated(caller, given)
        sent = [given.definition] if isinstance(given.definition, Mapping) else list(given.definition or ())
        filing = self._filer.file(
            caller,
            content,
            [*given.entities, *filter(None, map(table_named_in, sent))],
            queried=stated.query.tables if stated.query else (),
            unfiled=given.unfiled,
        )
        term = stated.term or _defined_term(sent, stated)
        reading = self._parse(caller, content, filing, term, given)
        if sent:
            definitions = self._definitions.validate(caller, parse_definitions(sent, term=reading.term))
            stated = replace(stated, definition=tuple(definitions))
        if any(definition.is_term for definition in stated.definition):
            reading = replace(reading, kind=Kind.DEFINITION, outright=True)
        elif not term and any(definition.is_rule for definition in stated.definition):
            # A rule's reason may read like a definition or a count, but one column can have several rules.
            reading = replace(reading, kind=Kind.CONVENTION, subject=None)
        revision = Revision(
            number=1,
            content=content,
            kind=reading.kind,
            term=reading.term,
            term_key=term_key(reading.term),
            scope=scope_of(reading.subject, filing) if reading.subject else "",
            links=tuple(filing.links.values()),
            columns=filing.columns_in(content),
            created_by=caller.email,
            created_at=now(),
            certainty=reading.certainty,
            stated=stated,
            unfiled=tuple(urn for urn in given.unfiled if urn not in filing.links),
        )
        outcome = self._claims.observe(caller, Check.parse(given.check)) if given.check else None
        return Draft(revision, reading.correction, outcome, filing.notes)

    def _stated(self, caller: Caller, given: DraftInput) -> Stated:
        actions = given.suggested_actions
        if len(actions) > _MAX_ACTIONS or not all(isinstance(action, Mapping) for action in actions):
            raise InvalidArguments(f"suggested_actions must be a list of up to {_MAX_ACTIONS} objects.")
        return Stated(
            term=given.term.strip(),
            check=FactCheck(Check.parse(given.check).to_json(), caller.user_id) if given.check else None,
            query=self._queries.parse(caller, given.query) if given.query else None,
            suggested_actions=tuple(map(dict, actions)),
        )

    def _parse(self, caller: Caller, content: str, filing: Filing, term: str, given: DraftInput) -> ParsedText:
        mentioned = self._records.find(live_for(caller.user_id), has_term(keys_in(content[:_OPENING])))
        known = {fact.latest.term_key for fact in mentioned if fact.latest.kind is Kind.DEFINITION}
        finder = TermFinder(known, lambda name: filing.table_called(name) is not None)
        return finder.read(content, term=term, correction=given.correction, episode=given.episode)


def table_named_in(entry: object) -> str:
    """The table of a definition or a related column."""
    names = (entry.get(key) for key in ("urn", "dataset", "table")) if isinstance(entry, Mapping) else ()
    return next((name for name in names if isinstance(name, str)), "")


def _defined_term(sent: Sequence[object], stated: Stated) -> str:
    named = [str(each.get("term") or "") for each in sent if isinstance(each, Mapping)]
    named += [definition.term for definition in stated.definition if definition.is_term]
    return next((term for term in named if term_key(term)), "")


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


def scope_of(subject: SentenceSubject, filing: Filing) -> str:
    """The table that the term is a column of, or the qualifier that narrows it."""
    column = "_".join(subject.term.lower().split())
    named = filing.table_called(subject.table) if subject.table else None
    if subject.table and named is None:
        return subject.table.lower()[:MAX_TERM_LENGTH]
    if named and (subject.is_column or named.column(column) or not named.columns):
        return named.urn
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
    words += [*([named.short_name.lower()] if named else ()), *_SYMBOL.findall(subject.term)]
    return QUALIFIED + " ".join(words)[:MAX_TERM_LENGTH] if words else ""
