"""Deleted pages, which those who write pages can read and bring back."""

from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.errors import Conflict, NotFound
from tacit.pages.editor import LOCK, PageEditor, require_writer
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.pages.records import LIVE, PageRecords
from tacit.store.engine import Store
from tacit.store.schema import storable
from tacit.store.tables.pages import page_versions, pages

_MOST_LISTED = 200


@dataclass(frozen=True)
class DeletedPages:
    _store: Store
    _audit: AuditLog
    _records: PageRecords
    _pages: Pages
    _editor: PageEditor

    def latest(self, caller: Caller) -> list[Page]:
        return self._matching(caller, sa.true())

    def find(self, caller: Caller, key: str) -> Page | None:
        """By its id, or a slug that it had."""
        named = sa.select(page_versions.c.page_id).where(page_versions.c.slug == storable(key))
        return next(iter(self._matching(caller, (pages.c.id == storable(key)) | pages.c.id.in_(named))), None)

    def restore(self, caller: Caller, key: str, source: str) -> Page:
        require_writer(caller)
        with self._store.write():
            self._store.lock(LOCK)
            if (page := self.find(caller, key)) is None:
                raise NotFound("There is no such deleted page.", hint="Someone may have restored it already.")
            slug = self._records.history(page.id, version=page.version)[0][0].draft.slug
            if self._records.by_slug([slug]):
                raise Conflict(f"Another page now has the slug {slug!r}.", hint="Change that one's, and restore again.")
            self._editor.revert(caller, page.id, page.version, change_summary="Restored after deletion")
            self._audit.record_action(caller, "page.restore", {"id": page.id}, source=source)
        return self._pages.get(caller, page.id)

    def _matching(self, caller: Caller, condition: sa.ColumnElement[bool]) -> list[Page]:
        if not caller.can_write_pages:
            return []
        newest = sa.select(pages.c.id).where(~LIVE, condition).order_by(pages.c.deleted_at.desc()).limit(_MOST_LISTED)
        with self._store.read() as db:
            ids = db.scalars(newest).all()
            records = self._records.by_id(ids, deleted_too=True)
            found = self._pages.visible(caller, {id_: records[id_] for id_ in ids})
        # A page that only held facts has nothing to bring back once they are rolled back.
        return [page for page in found.values() if page.body or page.origin == "authored"]
