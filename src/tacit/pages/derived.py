"""Rebuilds a page's names, tags, links and search document from its text."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.access import expressions_of
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.index.documents import Document, Source
from tacit.index.index import Index
from tacit.pages.citations import (
    DATAHUB,
    ENTITY_TYPES,
    PAGE_OR_TABLE,
    Citation,
    citations,
    cite,
    dotted_names,
    page_name,
    property_links,
    table_spellings,
)
from tacit.pages.drafts import check_of, definitions_of, terms_of, text_list
from tacit.pages.markdown import slugify
from tacit.pages.model import LinkSource, searchable_text
from tacit.pages.overlay import PageOverlay, page_overlays
from tacit.pages.records import GENERATION, PageRecord
from tacit.placements.placements import Placements
from tacit.references import PAGE_PREFIX, table_file_stem
from tacit.sql.stored import tables_read
from tacit.store.engine import Store
from tacit.store.rows import batches
from tacit.store.tables.pages import page_flags, page_links, page_mentions, page_names, page_tags, page_versions, pages
from tacit.text.output import without_empty

FILE_RANK = 2
"""Names up to this rank are ids, slugs and files; titles and former slugs come after."""

_DERIVED_TABLES = (page_names, page_tags, page_links, page_mentions, page_flags)
_REFILE = pages.update().where(pages.c.id == sa.bindparam("page"))


@dataclass(frozen=True)
class _Composed:
    """A page's text with what is placed on it."""

    record: PageRecord
    summary: str
    body: str
    # Names that may be tables: qualified ones in its text, and any that its front matter reads.
    dotted: list[str]
    overlay: PageOverlay | None

    @property
    def title(self) -> str:
        return (self.overlay and self.overlay.title) or self.record.draft.title

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.record.draft.file or "")


@dataclass(frozen=True)
class PageIndexer:
    _store: Store
    _index: Index
    _catalog: Catalog
    _placements: Placements

    def rebuild(self, records: Sequence[PageRecord]) -> dict[str, list[str]]:
        """Derive everything again for one batch of pages. Returns what each is filed on."""
        ids = [record.id for record in records]
        with self._store.write() as db:
            overlays = page_overlays(self._placements, ids)
            composed = [_compose(record, overlays.get(record.id)) for record in records]
            tables = self.tables_named({name for page in composed for name in page.dotted})
            flags = _grouped(db, sa.select(page_flags).where(page_flags.c.page_id.in_(ids)))
            slugs = sa.select(page_versions.c.page_id, page_versions.c.slug).distinct()
            former = _grouped(db, slugs.where(page_versions.c.page_id.in_(ids)))
            rows: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
            documents = []
            for page in composed:
                page_id = page.record.id
                links = self._links(page, tables, flags[page_id])
                filed_on = [link["target"] for link in links if link["type"] in ENTITY_TYPES]
                tags = {*page.record.draft.tags, *(page.overlay.tags if page.overlay else ())}
                derived = {
                    page_names: _names(page, [row.slug for row in former[page_id]]),
                    page_tags: [{"tag": tag} for tag in {tag.lower() for tag in tags}],
                    page_links: links,
                    page_mentions: [{"name": name} for name in page.dotted if name not in tables],
                    page_flags: [flag._asdict() for flag in flags[page_id] if _still_names(page, filed_on, flag)],
                }
                for table, entries in derived.items():
                    rows[table] += [{**entry, "page_id": page_id} for entry in entries]
                if tuple(filed_on) != page.record.entity_urns:
                    db.execute(_REFILE, {"page": page_id, "entity_urns": filed_on})
                documents.append(_document(page, filed_on))
            self._clear(db, ids)
            for table, entries in rows.items():
                if entries:
                    db.execute(table.insert(), entries)
            self._index.put_many(documents)
        return {page_id: list(document.entity_urns) for page_id, document in zip(ids, documents, strict=True)}

    def remove(self, page_id: str) -> None:
        with self._store.write() as db:
            self._clear(db, [page_id])
            self._index.remove(Source.PAGES, PAGE_PREFIX + page_id)

    def tables_named(self, names: Collection[str]) -> dict[str, Table]:
        """The table that each dotted name stands for, where there is exactly one."""
        files = {name: self._catalog.in_file(Caller.system(), name) for name in names if table_file_stem(name)}
        found = without_empty(files)
        for batch in batches(sorted(set(names) - files.keys())):
            spellings = dict.fromkeys(spelling for name in batch for spelling in table_spellings(name))
            known = self._catalog.mentioned_in(Caller.system(), ", ".join(spellings))
            for name in batch:
                if len(matching := [table for table in known if _stands_for(name, table.name)]) == 1:
                    found[name] = matching[0]
        return found

    def _links(self, page: _Composed, tables: dict[str, Table], flags: list[sa.Row[Any]]) -> list[dict[str, Any]]:
        # A table that was dropped has left the catalog, yet the page is still about it.
        dropped = [flag.urn for flag in flags if any(_stands_for(name, flag.table_name) for name in page.dotted)]
        mentioned = [tables[name].urn for name in page.dotted if name in tables] + dropped
        if (check := check_of(page.record.properties)) and check.subject:
            mentioned.append(check.subject)
        attached: LinkSource = "promoted" if page.record.origin == "reviewed" else "manual"
        sources: list[tuple[LinkSource, Iterable[Citation | None]]] = [
            ("inline", citations(f"{page.summary}\n\n{page.body}", page.folder)),
            ("inline", property_links(page.record.properties, page.folder)),
            ("promoted", map(cite, page.overlay.references if page.overlay else ())),
            (attached, map(cite, page.record.draft.references or ())),
            ("inline", map(cite, mentioned)),
        ]
        links: dict[tuple[str, str], dict[str, Any]] = {}
        for source, cited in sources:
            for citation in filter(None, cited):
                target = self._catalog.canonical_urn(citation.target) if citation.type == DATAHUB else citation.target
                row = {**vars(replace(citation, target=target)), "source": source, "position": len(links)}
                if citation.written.startswith("[[") and citation.written[2:-2].replace('"', "").lower() in tables:
                    row["type"] = PAGE_OR_TABLE
                links.setdefault((target, citation.folder), row)
        return list(links.values())

    def _clear(self, db: sa.Connection, ids: list[str]) -> None:
        for table in _DERIVED_TABLES:
            for batch in batches(ids):
                db.execute(table.delete().where(table.c.page_id.in_(batch)))
        self._store.bump(GENERATION)


def names_column(text: str, column: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text, re.IGNORECASE) is not None


def _compose(record: PageRecord, overlay: PageOverlay | None) -> _Composed:
    draft = record.draft
    summary, body = overlay.compose(draft.summary, draft.body) if overlay else (draft.summary, draft.body)
    definitions, check = definitions_of(record.properties), check_of(record.properties)
    placed = (fact for part in overlay.parts for fact in part.facts) if overlay else ()
    definitions += [each for fact in placed if fact.published for each in fact.published.stated.definition]
    statements = filter(None, (*map(expressions_of, definitions), check.sql if check else None))
    declared = [name for each in definitions for name in (each.table, each.target) if name]
    declared += [".".join(parts) for sql in statements for parts in tables_read(sql).names]
    names = dotted_names("\n".join([draft.title, summary, body])) + [name.replace('"', "").lower() for name in declared]
    return _Composed(record, summary, body, list(dict.fromkeys(names)), overlay)


def _grouped(db: sa.Connection, query: sa.Select[Any]) -> dict[str, list[sa.Row[Any]]]:
    rows = defaultdict(list)
    for row in db.execute(query):
        rows[row.page_id].append(row)
    return rows


def _stands_for(mention: str, table_name: str) -> bool:
    return any(f".{table_name.lower()}".endswith(f".{spelling}") for spelling in table_spellings(mention))


def _still_names(page: _Composed, filed_on: list[str], flag: sa.Row[Any]) -> bool:
    text = f"{page.summary}\n{page.body}\n{page.record.properties}"
    return flag.urn in filed_on and (not flag.column_name or names_column(text, flag.column_name))


def _names(page: _Composed, former_slugs: list[str]) -> list[dict[str, Any]]:
    draft = page.record.draft
    file = draft.file or ""
    titles = [slugify(title) for title in (page.title, *text_list(page.record.properties.get("aliases")))]
    # A wiki link may give any ending of a file's path.
    parts = file.split("/")
    files = [page_name("/".join(parts[start:])) for start in range(len(parts))]
    by_rank = [[slugify(page.record.id)], [slugify(draft.slug)], files, titles, map(slugify, former_slugs)]
    ranks: dict[str, int] = {}
    for rank, names in enumerate(by_rank):
        for name in filter(None, names):
            ranks.setdefault(name, rank)
    return [
        {"name": name, "rank": rank, "folder": page.folder, "is_title": name in titles} for name, rank in ranks.items()
    ]


def _document(page: _Composed, filed_on: list[str]) -> Document:
    terms = (*terms_of(page.record.properties), *(page.overlay.terms if page.overlay else ()))
    return Document(
        Source.PAGES,
        page.record.reference,
        title=page.title,
        text=searchable_text(page.summary, page.body),
        terms=tuple(dict.fromkeys(terms)),
        entity_urns=filed_on,
    )
