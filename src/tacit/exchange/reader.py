"""Reads a knowledge folder and validates it against the warehouse. It writes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, get_args
from urllib.parse import urlsplit

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.overlay import OverlayKind
from tacit.claims.model import CheckOutcome, Verdict
from tacit.clock import now
from tacit.definitions.rivals import are_rivals
from tacit.errors import InvalidArguments, TacitError
from tacit.exchange import files
from tacit.exchange.exporter import fact_id_of
from tacit.exchange.files import AppliedChange, AppliedFile, FactFile, KnowledgeManifest, PageProvenance
from tacit.memory.conflicts import same_slot
from tacit.memory.drafting import Draft, DraftInput
from tacit.memory.model import Certainty, FactLink, LinkOrigin, Revision, insight_reference
from tacit.pages.drafts import check_of, definitions_of, enforce_limits, tidied
from tacit.pages.files import PageFile, entries
from tacit.placements.placements import PAGE, SAVED_QUERY
from tacit.references import PAGE_PREFIX, TableName, parse_dataset_urn, quote_identifier
from tacit.text.terms import term_key

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.claims.claims import Claims
    from tacit.definitions.registry import Definitions
    from tacit.memory.services import MemoryServices
    from tacit.review.saved_queries import SavedQueries

_PAGE_KEYS = {"section", "title", "summary", "tags", "references"}
_CATALOG_KEYS = {"column", "name", "detail"}


@dataclass
class KnowledgeFolder:
    """What could be read, by path. `problems` has a line for each file that could not, or that is not valid."""

    manifest: KnowledgeManifest
    pages: dict[str, tuple[PageFile, PageProvenance | None]] = field(default_factory=dict)
    facts: dict[str, tuple[str, FactFile]] = field(default_factory=dict)
    """Each with its id."""
    applied: dict[str, AppliedFile] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def reporting(self, place: object) -> Iterator[None]:
        """An error inside costs only this file."""
        try:
            yield
        except TacitError as error:
            self.problems.append(f"{place}: {error}")


def read_folder(path: Path) -> KnowledgeFolder:
    if not any((path / name).exists() for name in (files.MANIFEST, files.PAGES, files.FACTS)):
        raise InvalidArguments(
            f"{path} is not a knowledge folder: it has no {files.MANIFEST}, {files.PAGES} or {files.FACTS}.",
            hint="Make one with tacit export knowledge. For a wiki, use tacit import pages.",
        )
    folder = KnowledgeFolder(KnowledgeManifest(format=1))
    if (manifest := path / files.MANIFEST).exists():
        try:
            folder.manifest = KnowledgeManifest.read(manifest)
        except InvalidArguments as error:
            raise InvalidArguments(f"{manifest}: {error}", hint="A newer format needs a newer Tacit.") from error
    for entry in entries(path / files.PAGES) if any((path / files.PAGES).rglob("*.md")) else ():
        with folder.reporting(entry.place):
            page = entry.read()
            properties = dict(page.draft.properties or {})
            given = properties.pop(files.PAGE_PROVENANCE, None)
            page = replace(page, draft=replace(page.draft, properties=properties))
            folder.pages[entry.place] = page, PageProvenance.parse(given) if given else None
    places: dict[str, Path] = {}
    for each in files.yaml_files(path / files.FACTS):
        with folder.reporting(each):
            fact = FactFile.read(each)
            id_ = fact_id_of(each, fact)
            if places.setdefault(id_, each) != each:
                raise InvalidArguments(f"Its id is also that of {places[id_]}.", hint="Remove the id from the copy.")
            folder.facts[str(each)] = id_, fact
    for each in files.yaml_files(path / files.APPLIED):
        with folder.reporting(each):
            folder.applied[str(each)] = _well_formed(AppliedFile.read(each))
    # In the order in which they were first stored, by which a search breaks ties.
    last = now()
    written = {place: given.updated_at if given else last for place, (_, given) in folder.pages.items()}
    for place, (_, file) in folder.facts.items():
        written[place] = (file.provenance.applied_at if file.provenance else None) or last
    folder.pages = dict(sorted(folder.pages.items(), key=lambda item: written[item[0]]))
    folder.facts = dict(sorted(folder.facts.items(), key=lambda item: written[item[0]]))
    return folder


@dataclass(frozen=True)
class KnowledgeValidator:
    _memory: MemoryServices
    _catalog: Catalog
    _claims: Claims
    _definitions: Definitions
    _queries: SavedQueries

    def draft(self, caller: Caller, file: FactFile) -> Draft:
        """The file as a revision. Raises if the engine refuses its SQL or its query."""
        term = file.term if file.term_is_stated or file.kind is None else ""
        given = DraftInput(
            file.text,
            [each.urn for each in file.filed_on],
            term,
            file.definition,
            file.check,
            file.query,
            file.suggested_actions,
        )
        draft = self._memory.drafter.draft(caller, given)
        if file.kind is None:
            return draft
        if not term_key(file.term) and file.kind == "definition":
            raise InvalidArguments("A definition needs a term.", hint="Give term, or leave kind out.")
        links = {each.urn: FactLink(each.urn, each.origin, each.reason) for each in file.filed_on}
        revision = replace(
            draft.revision,
            kind=file.kind,
            term=file.term,
            term_key=term_key(file.term),
            scope=file.scope,
            certainty=Certainty[file.certainty.upper()],
            links=tuple(links.values()),
            columns=tuple((each.urn, column) for each in file.filed_on for column in each.columns),
            unfiled=tuple(file.never_filed_on),
        )
        return replace(draft, revision=revision)

    def check(self, caller: Caller, folder: KnowledgeFolder) -> list[str]:
        """Every problem: SQL that does not run, a failing check, a missing table or column, a term defined twice."""
        defined: list[tuple[str, str, SqlDefinition]] = []
        revisions: dict[str, Revision] = {}
        for place, (page, _) in folder.pages.items():
            folder.problems += [f"{place}: {problem}" for problem in page.problems]
            with folder.reporting(place):
                draft = tidied(page.draft)
                enforce_limits(draft)
                definitions = self._definitions.validate(caller, definitions_of(draft.properties or {}))
                defined += [(place, PAGE_PREFIX + page.id, each) for each in definitions]
                if check := check_of(draft.properties or {}):
                    _require_holding(self._claims.observe(caller, check))
        for place, (id_, file) in folder.facts.items():
            with folder.reporting(place):
                drafted = self.draft(caller, file)
                revision = revisions[place] = drafted.revision
                defined += [(place, insight_reference(id_), each) for each in revision.stated.definition]
                self._check_fact(caller, drafted, is_handwritten=file.kind is None)
        ids, slugs = {id_ for id_, _ in folder.facts.values()}, {page.draft.slug for page, _ in folder.pages.values()}
        for place, applied in folder.applied.items():
            for change in applied.changes:
                with folder.reporting(f"{place}, change {change.id}"):
                    if applied.page and applied.page not in slugs:
                        raise InvalidArguments(f"The folder has no page {applied.page!r}.")
                    if absent := change.facts.keys() - ids:
                        raise InvalidArguments(f"The folder has no fact {min(absent)}.", hint="Remove this change too.")
                    self._check_change(caller, applied.target, change)
        unasked = (
            f"{place}: The warehouse could not be asked about its SQL." for place, _, d in defined if not d.validated
        )
        return [*folder.problems, *dict.fromkeys(unasked), *_defined_twice(folder.manifest, defined, revisions)]

    def _check_fact(self, caller: Caller, draft: Draft, *, is_handwritten: bool) -> None:
        revision = draft.revision
        if draft.outcome:
            _require_holding(draft.outcome)
        if query := revision.stated.query:
            _require_asked(self._memory.queries.validate(caller, query.sql, query.connection))
        for link in revision.links:
            if link.origin is not LinkOrigin.LINEAGE and (is_handwritten or link.origin is not LinkOrigin.UNKNOWN):
                self._require_table(caller, link.urn, [name for urn, name in revision.columns if urn == link.urn])

    def _check_change(self, caller: Caller, target: str, change: AppliedChange) -> None:
        self._require_table(caller, target, [change.column] if change.column else [])
        if change.kind == SAVED_QUERY:
            _require_asked(self._queries.validate_on(caller, target, change.value))

    def _require_table(self, caller: Caller, urn: str, columns: list[str]) -> None:
        dataset = parse_dataset_urn(urn)
        table = self._catalog.table(caller, urn)
        if table and (absent := [name for name in columns if table.columns and not table.column(name)]):
            raise InvalidArguments(f"{table.name} has no column {absent[0]}.")
        if table is None and dataset and dataset.platform == "trino" and len(parts := dataset.name.split(".")) == 3:
            # A new home has crawled nothing yet, so the engine is asked.
            selected = ", ".join(quote_identifier(name.partition(".")[0]) for name in columns) or "1"
            try:
                _require_asked(self._memory.queries.validate(caller, f"SELECT {selected} FROM {TableName(*parts).sql}"))
            except InvalidArguments as error:
                raise InvalidArguments(
                    f"It is filed on {dataset.name}, which can't be read. {error.message}"
                ) from error


def _well_formed(file: AppliedFile) -> AppliedFile:
    if bool(file.target) == bool(file.page) or (file.target and not file.target.startswith("urn:li:")):
        raise InvalidArguments("The file needs either target, a URN, or page, a slug.")
    kinds, foreign = ((PAGE,), _CATALOG_KEYS) if file.page else (get_args(OverlayKind), _PAGE_KEYS)
    for change in file.changes:
        if change.kind not in kinds or not foreign.isdisjoint(change.to_json()):
            raise InvalidArguments(f"Change {change.id} is of a kind, or has a key, that does not apply to its target.")
        if change.kind == "link" and urlsplit(change.value.partition("//")[0]).scheme not in ("http", "https"):
            raise InvalidArguments(f"Change {change.id} needs an http or https URL as its value.")
    return file


def _require_holding(outcome: CheckOutcome) -> None:
    if outcome.verdict is Verdict.REFUTED:
        raise InvalidArguments(f"Its check fails: {outcome.observed} was observed.")
    if outcome.verdict is Verdict.UNVERIFIED:
        raise InvalidArguments(f"Its check could not run: {outcome.reason}")


def _require_asked(was_asked: bool) -> None:
    if not was_asked:
        raise InvalidArguments("The warehouse could not be asked about it.", hint="Check --data or --config.")


def _defined_twice(
    manifest: KnowledgeManifest, defined: list[tuple[str, str, SqlDefinition]], revisions: dict[str, Revision]
) -> Iterator[str]:
    """Rivals that the manifest lists are known already."""
    listed = {(each.reference, each.term) for each in manifest.rivals}
    terms = [
        (place, each) for place, reference, each in defined if each.is_term and (reference, each.term) not in listed
    ]
    pairs = [(a, b, one.term) for (a, one), (b, other) in combinations(terms, 2) if a != b and are_rivals(one, other)]
    slots = [(place, revision) for place, revision in revisions.items() if revision.slot]
    pairs += [(a, b, one.term) for (a, one), (b, other) in combinations(slots, 2) if same_slot(one, other)]
    for first, second, term in dict.fromkeys(pairs):
        yield f"{second}: It defines {term!r}, as {first} does. One term has one definition."
