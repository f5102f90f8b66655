"""Pages and their versions as rows. Nothing here checks permissions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tacit.clock import now
from tacit.pages.citations import page_name
from tacit.pages.drafts import terms_of
from tacit.pages.model import Origin, PageDraft, PageVersion
from tacit.references import PAGE_PREFIX
from tacit.store.engine import Store
from tacit.store.rows import KEYS, batches
from tacit.store.tables.pages import page_flags, page_names, page_versions, pages

GENERATION = "pages"
"""The counter that every change to a page bumps."""
LIVE = pages.c.deleted_at.is_(None)

_BY_ID = sa.select(pages).where(pages.c.id.in_(KEYS))
_BY_SLUG = sa.select(pages).where(pages.c.slug.in_(KEYS))
_BY_EITHER = sa.select(pages).where(pages.c.id.in_(KEYS) | pages.c.slug.in_(KEYS))
_FLAGS = sa.select(page_flags).where(page_flags.c.page_id.in_(KEYS))
_MAX_NAMESAKES = 500


@dataclass(frozen=True)
class PageRecord:
    """A page as stored. No field of its draft is None."""

    id: str
    draft: PageDraft
    origin: Origin
    version: int
    created_by: str
    created_email: str
    updated_by: str
    created_at: datetime
    updated_at: datetime
    terms: tuple[str, ...] = ()
    entity_urns: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    @property
    def reference(self) -> str:
        return PAGE_PREFIX + self.id

    @property
    def properties(self) -> dict[str, Any]:
        return self.draft.properties or {}


@dataclass(frozen=True)
class PageRecords:
    _store: Store

    def by_id(self, ids: Iterable[str], *, deleted_too: bool = False) -> dict[str, PageRecord]:
        return {record.id: record for record in self._load(_BY_ID, ids, deleted_too)}

    def by_slug(self, slugs: Iterable[str]) -> dict[str, PageRecord]:
        return {record.draft.slug: record for record in self._load(_BY_SLUG, slugs)}

    def by_key(self, keys: Sequence[str]) -> dict[str, PageRecord]:
        """Keys are ids, slugs or page references, spelled exactly. Each page is also given under its id."""
        bare = {key: key.strip().removeprefix(PAGE_PREFIX) for key in keys}
        records = list(self._load(_BY_EITHER, set(bare.values())))
        by_id = {record.id: record for record in records}
        found = {record.draft.slug: record for record in records} | by_id
        return by_id | {key: found[name] for key, name in bare.items() if name in found}

    def ids_named(self, key: str) -> list[str]:
        """Pages whose slug, file, title, alias or former slug this is, however spelled; likeliest first."""
        named = sa.select(page_names.c.page_id).where(page_names.c.name == page_name(key))
        with self._store.read() as db:
            return list(db.scalars(named.order_by(page_names.c.rank, page_names.c.page_id).limit(_MAX_NAMESAKES)))

    def all(self) -> Iterator[list[PageRecord]]:
        """Every live page, a batch at a time."""
        with self._store.read() as db:
            ids = list(db.scalars(sa.select(pages.c.id).where(LIVE).order_by(pages.c.slug)))
        for batch in batches(ids):
            found = self.by_id(batch)
            yield [found[page_id] for page_id in batch if page_id in found]

    def history(self, page_id: str, *, version: int | None = None) -> list[tuple[PageVersion, list[str]]]:
        """Versions, newest first, each with what it was filed on."""
        query = sa.select(page_versions).where(page_versions.c.page_id == page_id)
        if version is not None:
            query = query.where(page_versions.c.version == version)
        with self._store.read() as db:
            rows = db.execute(query.order_by(page_versions.c.version.desc())).all()
        return [
            (
                PageVersion(row.version, _draft(row), row.origin, row.change_summary, row.created_by, row.created_at),
                row.entity_urns,
            )
            for row in rows
        ]

    def put(self, records: Sequence[PageRecord]) -> None:
        rows = [
            {
                **_content(record),
                "id": record.id,
                "created_by": record.created_by,
                "created_at": record.created_at,
                "created_email": record.created_email,
                "updated_by": record.updated_by,
                "updated_at": record.updated_at,
                "deleted_at": None,
            }
            for record in records
        ]
        insert = self._store.upsert(pages)
        changes = {name: insert.excluded[name] for name in rows[0] if name != "id"}
        with self._store.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=changes), rows)

    def add_versions(self, records: Sequence[PageRecord], filed_on: dict[str, list[str]], change_summary: str) -> None:
        rows = [
            {
                **_content(record),
                "page_id": record.id,
                "created_by": record.updated_by,
                "created_at": record.updated_at,
                "change_summary": change_summary,
                "entity_urns": filed_on[record.id],
            }
            for record in records
        ]
        with self._store.write() as db:
            db.execute(page_versions.insert(), rows)

    def mark_deleted(self, page_id: str) -> None:
        with self._store.write() as db:
            db.execute(pages.update().where(pages.c.id == page_id).values(slug=None, deleted_at=now()))

    def _load(self, query: sa.Select[Any], keys: Iterable[str], deleted_too: bool = False) -> Iterator[PageRecord]:
        for batch in batches(keys):
            with self._store.read() as db:
                rows = [row for row in db.execute(query, {"keys": batch}) if deleted_too or row.deleted_at is None]
                filed = [row.id for row in rows if row.entity_urns]
                flags = defaultdict(list)
                for flag in db.execute(_FLAGS, {"keys": filed}) if filed else ():
                    name = f"column {flag.column_name} of" if flag.column_name else "table"
                    flags[flag.page_id].append(f"Names the {name} {flag.table_name}, which was dropped.")
            for row in rows:
                yield PageRecord(
                    row.id,
                    _draft(row),
                    row.origin,
                    row.version,
                    row.created_by,
                    row.created_email,
                    row.updated_by,
                    row.created_at,
                    row.updated_at,
                    terms_of(row.properties),
                    tuple(row.entity_urns),
                    tuple(sorted(flags[row.id])),
                )


def _draft(row: sa.Row[Any]) -> PageDraft:
    return PageDraft(
        title=row.title,
        body=row.body,
        slug=row.slug or "",
        summary=row.summary,
        tags=tuple(row.tags),
        properties=row.properties,
        references=tuple(row.attached_references),
        file=row.file,
    )


def _content(record: PageRecord) -> dict[str, Any]:
    draft = record.draft
    return {
        "slug": draft.slug,
        "version": record.version,
        "title": draft.title,
        "summary": draft.summary,
        "body": draft.body,
        "tags": list(draft.tags),
        "properties": record.properties,
        "attached_references": list(draft.references or ()),
        "entity_urns": list(record.entity_urns),
        "file": draft.file or "",
        "origin": record.origin,
    }
