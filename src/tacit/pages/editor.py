"""Writing pages.

`prepare` does what may be slow or reach the network, outside any transaction. `commit` only writes.
"""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.clock import now
from tacit.config.pages import PagesSection
from tacit.errors import Conflict, InvalidArguments, NotFound, Unauthorized
from tacit.pages.citations import cite
from tacit.pages.declarations import Declarations, Declared
from tacit.pages.derived import PageIndexer
from tacit.pages.drafts import tidied
from tacit.pages.duplicates import DuplicateGuard
from tacit.pages.edits import PageEdit, edited, new_page
from tacit.pages.markdown import MAX_SLUG, headings, slugify
from tacit.pages.model import PAGE_CHANGED, Origin, Page, PageDraft, Saved
from tacit.pages.pages import Pages
from tacit.pages.records import PageRecord, PageRecords
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.rows import batches

LOCK = "pages"


@dataclass(frozen=True)
class Prepared:
    """`draft` is the page's own text as it would be saved; `before` is the page that it changes, if any."""

    page_id: str
    draft: PageDraft
    before: Page | None
    edit: PageEdit
    declared: Declared
    references_dropped: tuple[str, ...]


@dataclass(frozen=True)
class PageEditor:
    _store: Store
    _settings: PagesSection
    _audit: AuditLog
    _records: PageRecords
    _pages: Pages
    _derived: PageIndexer
    _declarations: Declarations
    _duplicates: DuplicateGuard
    _jobs: Jobs

    def save(
        self,
        caller: Caller,
        draft: PageDraft,
        *,
        key: str | None = None,
        section: str | None = None,
        base_version: int | None = None,
        force_new: bool = False,
        change_summary: str = "",
    ) -> Saved:
        """Write a page directly: a new one, or the one that `key` names."""
        require_writer(caller)
        prepared = self.prepare(caller, draft, key=key, section=section, base_version=base_version, force_new=force_new)
        with self._store.write():
            saved = self.commit(caller, prepared, change_summary=change_summary)
            if saved.action != "unchanged":
                self._record(caller, "page.create" if key is None else "page.update", saved.page)
        return saved

    def prepare(
        self,
        caller: Caller,
        draft: PageDraft,
        *,
        key: str | None = None,
        section: str | None = None,
        base_version: int | None = None,
        force_new: bool = False,
    ) -> Prepared:
        """An edit that gives the `base_version` it started from is merged with what was saved since."""
        draft, dropped = citable(tidied(draft))
        edit = PageEdit(draft, section, base_version)
        before = None if key is None else self._pages.get(caller, key)
        draft = self._result(edit, before)
        page_id = before.id if before else new_id()
        self._require_free(draft.slug, page_id)
        if before is None and not force_new:
            self._duplicates.refuse(caller, draft)
        declared = self._declarations.prepare(caller, draft, before.own if before else None)
        return Prepared(page_id, draft, before, edit, declared, dropped)

    def commit(
        self, caller: Caller, prepared: Prepared, *, origin: Origin = "authored", change_summary: str = ""
    ) -> Saved:
        """Joins the ambient transaction. The edit is applied to the page as it is now, not as it was prepared."""
        if origin == "authored":
            require_writer(caller)
        with self._store.write():
            self._store.lock(LOCK)
            current = self._existing(prepared.page_id) if prepared.before else None
            page = self._pages.compose(caller, [current])[0] if current else None
            draft = self._result(prepared.edit, page)
            draft = replace(draft, slug=draft.slug or self.free_slug(draft.title))
            if page and page.own == draft:
                return Saved(page, "unchanged", references_dropped=prepared.references_dropped)
            self._require_free(draft.slug, prepared.page_id)
            record = next_record(caller, prepared.page_id, draft, current, origin)
            self._declarations.commit(caller, record, current, prepared.declared)
            self.write([record], change_summary)
            saved = self._pages.compose(caller, [self._existing(record.id)])[0]
        return Saved(
            saved,
            "updated" if current else "created",
            merged=current is not None and prepared.edit.base_version not in (None, current.version),
            references_dropped=prepared.references_dropped,
            split_suggestion=self._split_suggestion(saved),
        )

    def write(self, records: Sequence[PageRecord], change_summary: str) -> None:
        """Store one batch of new versions. The caller holds the lock."""
        self._records.put(records)
        self._records.add_versions(records, self._derived.rebuild(records), change_summary)
        for record in records:
            if record.version > 1:
                self._jobs.publish(PAGE_CHANGED, record.reference)

    def revert(self, caller: Caller, page_id: str, version: int, *, change_summary: str = "") -> None:
        """Save an earlier version as the newest, also of a deleted page. Version 0 is no page at all."""
        with self._store.write():
            self._store.lock(LOCK)
            current = self._records.by_id([page_id], deleted_too=True).get(page_id)
            if current is None:
                raise NotFound(f"There is no page {page_id!r}.")
            if version == 0:
                self._remove(current)
                return
            draft, origin = self._version(page_id, version)
            self._require_free(draft.slug, page_id)
            record = next_record(caller, page_id, draft, current, origin)
            self._declarations.restore(caller, record, current if current.draft.slug else None)
            self.write([record], change_summary or f"Restored version {version}")

    def delete(self, caller: Caller, key: str) -> None:
        """The page's history is kept, and its slug is free again."""
        require_writer(caller)
        with self._store.write():
            self._store.lock(LOCK)
            page = self._pages.get(caller, key)
            self._remove(self._existing(page.id))
            self._record(caller, "page.delete", page)

    def refresh(self, page_ids: Iterable[str]) -> None:
        """Link and index these pages again, after a change to what is placed on them or to what they mention."""
        for batch in batches(set(page_ids)):
            with self._store.write():
                self._store.lock(LOCK)
                if records := list(self._records.by_id(batch).values()):
                    self._derived.rebuild(records)

    def free_slug(self, title: str) -> str:
        stem = slugify(title)[: MAX_SLUG - 8].rstrip("-") or "page"
        slugs = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        return next(slug for slug in slugs if not self._records.by_key([slug]))

    def _record(self, caller: Caller, action: str, page: Page) -> None:
        self._audit.record_action(caller, action, {"id": page.id, "version": page.version}, source="rest")

    def _result(self, edit: PageEdit, page: Page | None) -> PageDraft:
        if page is None:
            return new_page(edit)
        return edited(edit, page, lambda number: self._version(page.id, number)[0])

    def _version(self, page_id: str, number: int) -> tuple[PageDraft, Origin]:
        for version, _ in self._records.history(page_id, version=number):
            return version.draft, version.origin
        raise InvalidArguments(f"The page has no version {number}.", hint="Read it again for its current_version.")

    def _existing(self, page_id: str) -> PageRecord:
        if record := self._records.by_id([page_id]).get(page_id):
            return record
        raise NotFound("The page was deleted meanwhile; nothing was saved.", hint="Create it anew.")

    def _require_free(self, slug: str, page_id: str) -> None:
        holder = self._records.by_key([slug]).get(slug) if slug else None
        if holder and holder.id != page_id:
            raise Conflict(f"The slug {slug!r} is taken.", hint="Update that page, or choose another slug.")

    def _remove(self, record: PageRecord) -> None:
        self._records.mark_deleted(record.id)
        self._derived.remove(record.id)
        self._declarations.remove(record)
        self._jobs.publish(PAGE_CHANGED, record.reference)

    def _split_suggestion(self, page: Page) -> str:
        size = len(page.body.encode())
        if size > self._settings.oversize_bytes:
            reason = f"{size:,} bytes"
        elif (sections := len(headings(page.body))) > self._settings.oversize_sections:
            reason = f"{sections} sections"
        else:
            return ""
        return f"The page has {reason}. Split it into pages on one subject each, and link them."


def require_writer(caller: Caller) -> None:
    if not caller.can_write_pages:
        raise Unauthorized(
            "Your persona may not write pages.", hint="Capture what you know with memory_capture, for review."
        )


def new_id() -> str:
    return f"kp_{uuid.uuid4()}"


def citable(draft: PageDraft) -> tuple[PageDraft, tuple[str, ...]]:
    """The draft without the attached references that a page may not make, and those."""
    if draft.references is None:
        return draft, ()
    given = dict.fromkeys(reference.strip() for reference in draft.references)
    dropped = tuple(reference for reference in given if cite(reference) is None)
    return replace(draft, references=tuple(reference for reference in given if reference not in dropped)), dropped


def next_record(
    caller: Caller, page_id: str, draft: PageDraft, current: PageRecord | None, origin: Origin
) -> PageRecord:
    moment = now()
    if current is None:
        return PageRecord(page_id, draft, origin, 1, caller.user_id, caller.email, caller.user_id, moment, moment)
    return replace(
        current, draft=draft, origin=origin, version=current.version + 1, updated_by=caller.user_id, updated_at=moment
    )
