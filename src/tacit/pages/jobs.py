"""Background jobs that link pages to new tables, and flag pages that name a dropped table or column."""

from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.pages.derived import PageIndexer, names_column
from tacit.pages.editor import LOCK, PageEditor
from tacit.pages.pages import Pages
from tacit.pages.records import GENERATION, PageRecords
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.rows import batches
from tacit.store.tables.pages import page_flags, page_links, page_mentions


@dataclass(frozen=True)
class PageJobs:
    _store: Store
    _catalog: Catalog
    _records: PageRecords
    _pages: Pages
    _derived: PageIndexer
    _editor: PageEditor

    def follow(self, jobs: Jobs) -> None:
        jobs.subscribe("table.added", "pages", self._link_mentions)
        jobs.subscribe("table.changed", "pages", lambda job: self._clear_flags(page_flags.c.urn == job.key))
        jobs.subscribe("table.dropped", "pages", self._flag)
        jobs.subscribe("column.dropped", "pages", self._flag)

    def _link_mentions(self, job: Job) -> None:
        with self._store.read() as db:
            names = db.scalars(sa.select(page_mentions.c.name).distinct()).all()
        for batch in batches(self._derived.tables_named(names)):
            job.stopping.check()
            with self._store.read() as db:
                ids = db.scalars(sa.select(page_mentions.c.page_id).where(page_mentions.c.name.in_(batch))).all()
            self._editor.refresh(ids)
        self._clear_flags(sa.true())

    def _flag(self, job: Job) -> None:
        urn, column = self._catalog.canonical_urn(job.payload["urn"]), job.payload.get("column", "")
        flag = {"urn": urn, "column_name": column, "table_name": job.payload["name"]}
        with self._store.write() as db:
            self._store.lock(LOCK)
            ids = db.scalars(sa.select(page_links.c.page_id).where(page_links.c.target == urn)).all()
            for page in self._pages.compose(Caller.system(), list(self._records.by_id(ids).values())):
                text = f"{page.own.summary}\n{page.own.body}\n{page.body}\n{page.own.properties}"
                if not column or names_column(text, column):
                    db.execute(self._store.upsert(page_flags).on_conflict_do_nothing(), {**flag, "page_id": page.id})
                    self._store.bump(GENERATION)
        # It may have come back before this job ran.
        self._clear_flags(page_flags.c.urn == urn)

    def _clear_flags(self, among: sa.ColumnElement[bool]) -> None:
        with self._store.read() as db:
            flags = db.execute(sa.select(page_flags.c.urn, page_flags.c.column_name).where(among).distinct()).all()
        tables = self._catalog.tables(Caller.system(), [urn for urn, _ in flags]) if flags else {}
        for urn, column in flags:
            table = tables.get(urn)
            if table and (table.column(column) if column else table.live or table.location is None):
                with self._store.write() as db:
                    db.execute(page_flags.delete().where(page_flags.c.urn == urn, page_flags.c.column_name == column))
                    self._store.bump(GENERATION)
