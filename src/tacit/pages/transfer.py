"""Importing pages in bulk, and exporting them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tacit.access.caller import Caller
from tacit.errors import InvalidArguments, TacitError
from tacit.pages.declarations import Declarations, Declared
from tacit.pages.drafts import tidied
from tacit.pages.editor import LOCK, PageEditor, citable, new_id, next_record, require_writer
from tacit.pages.edits import PageEdit, edited, new_page
from tacit.pages.files import Entry, PageFile, write_folder
from tacit.pages.markdown import slugify
from tacit.pages.model import Page, PageDraft
from tacit.pages.pages import Pages
from tacit.pages.records import PageRecord, PageRecords
from tacit.pages.sources import PageSources
from tacit.store.engine import Store
from tacit.store.rows import batches

_PAGES_PER_TRANSACTION = 250
_PAGE_ID = re.compile(r"kp[_-][\w-]{1,60}")


@dataclass
class ImportReport:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    """One line for each page or declaration that was left out, naming its place and the cause."""
    notes: list[str] = field(default_factory=list)
    """What was imported otherwise than it was written."""


@dataclass(frozen=True)
class _Change:
    place: str
    page_id: str
    draft: PageDraft
    current: PageRecord | None
    declared: Declared


class PageTransfer:
    def __init__(
        self, store: Store, records: PageRecords, pages: Pages, editor: PageEditor, declarations: Declarations
    ) -> None:
        self._store = store
        self._records = records
        self._pages = pages
        self._editor = editor
        self._declarations = declarations
        self._sources = PageSources(store, records)

    def load(
        self, caller: Caller, entries: Sequence[Entry], progress: Callable[[int], object] = lambda _: None
    ) -> ImportReport:
        """Create or update each page. A page that cannot be read costs only itself."""
        require_writer(caller)
        report = ImportReport()
        files: dict[str, PageFile] = {}
        places: dict[str, str] = {}
        for entry in entries:
            try:
                files[entry.place] = _read(entry, places)
            except TacitError as error:
                report.problems.append(f"{entry.place}: {error}")
                progress(1)
        files |= self._sources.with_slugs(files, reserved=places)
        for place, file in files.items():
            report.notes += [f"{place}: {note}" for note in file.notes]
            report.problems += [f"{place}: {problem}" for problem in file.problems]
        for batch in batches(files.items(), _PAGES_PER_TRANSACTION):
            self._write(caller, self._changes(caller, dict(batch), report), report)
            self._sources.remember(file for _, file in batch)
            progress(len(batch))
        return report

    def export(self, caller: Caller, folder: Path) -> int:
        """Write each page with the facts placed on it. A withheld page's own text goes too, with its check."""
        return write_folder(folder, self._exported(caller))

    def _exported(self, caller: Caller) -> Iterator[PageFile]:
        for records in self._records.all():
            for page in self._pages.get_many(caller, [record.id for record in records]).values():
                whole = page.own if page.withheld else replace(page.own, summary=page.summary, body=page.body)
                yield PageFile(whole, page.id)

    def _changes(self, caller: Caller, files: dict[str, PageFile], report: ImportReport) -> list[_Change]:
        by_slug = self._records.by_slug(file.draft.slug for file in files.values())
        by_id = self._records.by_id((file.id for file in files.values() if file.id), deleted_too=True)
        existing = list(by_slug.values())
        pages = dict(zip(by_slug, self._pages.compose(caller, existing), strict=True))
        taken_ids = set(by_id)
        changes = []
        for place, file in files.items():
            current = by_slug.get(file.draft.slug)
            try:
                draft = _result(file.draft, pages.get(file.draft.slug))
                if current and current.draft == draft:
                    report.unchanged += 1
                    continue
                declared = self._declarations.prepare(caller, draft, current.draft if current else None)
            except TacitError as error:
                report.problems.append(f"{place}: {error}")
                continue
            keeps_id = _PAGE_ID.fullmatch(file.id) and file.id not in taken_ids
            page_id = current.id if current else file.id if keeps_id else new_id()
            taken_ids.add(page_id)
            changes.append(_Change(place, page_id, draft, current, declared))
        return changes

    def _write(self, caller: Caller, changes: list[_Change], report: ImportReport) -> None:
        if not changes:
            return
        with self._store.write():
            self._store.lock(LOCK)
            latest = self._records.by_slug(change.draft.slug for change in changes)
            records = []
            for change in changes:
                current = latest.get(change.draft.slug)
                if current and current.draft == change.draft:
                    report.unchanged += 1
                elif _revision(current) != _revision(change.current):
                    report.problems.append(f"{change.place}: The page was edited during the import. Import it again.")
                else:
                    records.append(next_record(caller, change.page_id, change.draft, current, "authored"))
                    self._declarations.commit(caller, records[-1], current, change.declared)
                    report.updated += current is not None
                    report.created += current is None
            if records:
                self._editor.write(records, "Imported")


def _read(entry: Entry, places: dict[str, str]) -> PageFile:
    """`places` says where each slug came from, among the pages that have no file of their own."""
    file = entry.read()
    draft, dropped = citable(tidied(file.draft))
    if dropped:
        raise InvalidArguments(f"A page cannot cite {dropped[0]!r}.", hint="List only urn:li: and mcp: references.")
    if file.source:
        return replace(file, draft=draft)
    slug = draft.slug or slugify(draft.title)
    if not slug:
        raise InvalidArguments("The page has neither a slug nor a title.", hint="Give it one.")
    if places.setdefault(slug, entry.place) != entry.place:
        raise InvalidArguments(f"The slug {slug!r} is also that of {places[slug]}.", hint="Give each its own.")
    return replace(file, draft=replace(draft, slug=slug))


def _result(draft: PageDraft, page: Page | None) -> PageDraft:
    return edited(PageEdit(draft), page, lambda _: page.own) if page else new_page(PageEdit(draft))


def _revision(record: PageRecord | None) -> tuple[str, int] | None:
    return (record.id, record.version) if record else None
