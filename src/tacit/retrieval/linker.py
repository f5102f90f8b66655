"""Infers which passages are about which tables, from meaning, names and values. It runs as a background job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.index import tuning
from tacit.index.backend import Ids
from tacit.index.documents import MAX_EMBEDDED_PASSAGES, Document, Source
from tacit.index.index import Index, scope_of
from tacit.index.question import Question
from tacit.index.ranking import rarity, strength_matrix, top
from tacit.index.reader import IndexReader
from tacit.index.source_cache import Strengths
from tacit.index.writer import DOCUMENTS, LINKED_SOURCES, stored_document, text_digest
from tacit.retrieval.links import GENERATION
from tacit.retrieval.page_words import word_strengths
from tacit.store.engine import Store
from tacit.store.jobs import Job
from tacit.store.rows import Row, batches
from tacit.store.tables.index import index_documents
from tacit.store.tables.links import inferred_links, linked_documents
from tacit.text.passages import passages

# A new or changed table has this many of the pages nearest to it linked again.
_PAGES_PER_TABLE = 40
_PAGES_PER_WRITE = 100
_PASSAGES_AT_ONCE = 100
_CACHED_WORDS = 20_000
# A passage's mean over the tables counts this many unrelated ones too, or a lone table could have no links.
_UNRELATED_TABLES = 3

_IDS = sa.select(index_documents.c.id)
_PAGE_IDS = _IDS.where(index_documents.c.source == Source.PAGES)


@dataclass(frozen=True)
class Linker:
    store: Store
    index: Index

    def catch_up(self, job: Job) -> None:
        """Links the pages that are new or changed, and those that a new or changed table may bear on."""
        model = self.index.usable_model
        with self.store.read() as db:
            page_count = db.scalar(sa.select(sa.func.count()).select_from(_PAGE_IDS.subquery())) or 0
        state = {"model": model, "page_count": page_count}
        self._drop_dangling_links()
        self._unlink_pages_near(self._unlinked(Source.CATALOG, model, 0), state, job)
        # Words' rarity shifts as a wiki grows, so a page is linked again whenever the wiki has doubled.
        if not (page_ids := self._unlinked(Source.PAGES, model, page_count // 2)):
            return
        scorer = _LinkScorer(self.index.reader, with_vectors=bool(model))
        for ids in batches(page_ids, _PAGES_PER_WRITE):
            job.stopping.check()
            pages = self._documents(ids)
            links = list(scorer.links_of(pages))
            with self.store.write() as db:
                db.execute(inferred_links.delete().where(inferred_links.c.page.in_([page.reference for page in pages])))
                if links:
                    db.execute(inferred_links.insert(), links)
                self._mark_linked(ids, state)
                self.store.bump(GENERATION)

    def _unlinked(self, source: str, model: str, least_page_count: int) -> list[int]:
        linked = linked_documents.c
        current = sa.exists().where(linked.document_id == index_documents.c.id, linked.page_count >= least_page_count)
        # Links made with a model are kept while it is failing.
        current = current.where(linked.model == model) if model else current
        with self.store.read() as db:
            return list(db.scalars(_IDS.where(index_documents.c.source == source, ~current)))

    def _unlink_pages_near(self, table_ids: list[int], state: dict[str, Any], job: Job) -> None:
        if not table_ids:
            return
        near = [_PAGE_IDS]
        if len(table_ids) * _PAGES_PER_TABLE < state["page_count"]:
            references: set[str] = set()
            for table in self._documents(table_ids):
                job.stopping.check()
                references.update(self._pages_near(table))
            near = [_PAGE_IDS.where(index_documents.c.reference.in_(batch)) for batch in batches(references)]
        with self.store.write() as db:
            for pages in near:
                db.execute(linked_documents.delete().where(linked_documents.c.document_id.in_(pages)))
        for ids in batches(table_ids, 1000):
            self._mark_linked(ids, state)

    def _pages_near(self, table: Document) -> list[str]:
        text = table.texts_to_embed()[0]
        vector = self.index.reader.vectors([text_digest(text)]).get(text_digest(text))
        question = Question.read(text).with_vector(vector)
        found = self.index.reader.rank(scope_of(Caller.system()), question, Source.PAGES, _PAGES_PER_TABLE)
        with self.store.read() as db:
            linked = db.scalars(sa.select(inferred_links.c.page).where(inferred_links.c.urn == table.reference)).all()
        return [*linked, *(each.document.reference for each in found.candidates)]

    def _mark_linked(self, ids: Sequence[int], state: dict[str, Any]) -> None:
        still_there = sa.select(index_documents.c.id, *map(sa.literal, state.values()))
        with self.store.write() as db:
            db.execute(linked_documents.delete().where(linked_documents.c.document_id.in_(ids)))
            rows = still_there.where(index_documents.c.id.in_(ids)).with_for_update(key_share=True, read=True)
            db.execute(linked_documents.insert().from_select(["document_id", *state], rows))

    def _drop_dangling_links(self) -> None:
        for source, end in zip(LINKED_SOURCES, (inferred_links.c.page, inferred_links.c.urn), strict=True):
            exists = sa.exists().where(index_documents.c.source == source, index_documents.c.reference == end)
            with self.store.read() as db:
                gone = db.scalars(sa.select(end).where(~exists).distinct()).all()
            for batch in batches(gone):
                with self.store.write() as db:
                    db.execute(inferred_links.delete().where(end.in_(batch)))
                    self.store.bump(GENERATION)

    def _documents(self, ids: Sequence[int]) -> list[Document]:
        with self.store.read() as db:
            rows: list[Row] = [row for batch in batches(ids) for row in db.execute(DOCUMENTS, {"ids": batch})]
        return list(map(stored_document, rows))


class _LinkScorer:
    """Compares passages with every table, for one run of the job."""

    def __init__(self, reader: IndexReader, *, with_vectors: bool) -> None:
        self._reader = reader
        self._tables = reader.whole(Source.CATALOG, with_vectors=with_vectors)
        self._pages = reader.whole(Source.PAGES, with_vectors=False)
        self._tables_using = lru_cache(maxsize=_CACHED_WORDS)(self._weigh)

    def links_of(self, pages: Sequence[Document]) -> Iterator[dict[str, Any]]:
        tables = self._tables.references
        every = ((page, passage) for page in pages for passage in passages(page.text)[:MAX_EMBEDDED_PASSAGES])
        for batch in batches(every, _PASSAGES_AT_ONCE) if tables else ():
            closeness = self._closeness([passage.under(page.title) for page, passage in batch])
            for (page, passage), scores in zip(batch, closeness, strict=True):
                shared = self._shared_words(word_strengths(page.title, passage))
                scores += tuning.LINK_WORDS * shared / (shared + tuning.LINK_SATURATION)
                scores -= scores.sum() / (len(scores) + _UNRELATED_TABLES) + tuning.WEAKEST_LINK
                for place in top(scores, tuning.LINKS_PER_PASSAGE).tolist():
                    if urn := tables[place]:
                        strength = min(1.0, float(scores[place]))
                        yield {"page": page.reference, "passage": passage.id, "urn": urn, "strength": strength}

    def _closeness(self, texts: Sequence[str]) -> Strengths:
        """A row for each text and a column for each table."""
        tables, floor = self._tables, self._reader.floor
        if tables.vectors is None:
            return np.zeros((len(texts), len(tables.references)), dtype=np.float32)
        digests = list(map(text_digest, texts))
        known, none = self._reader.vectors(digests), np.zeros(tables.vectors.shape[1], dtype=np.float32)
        # The spread of a model's cosines differs with the cosine of unrelated texts.
        vectors = np.array([known.get(digest, none) for digest in digests]) / np.float32(1 - floor)
        return np.asarray(vectors @ tables.vectors.T - np.float32(floor / (1 - floor)))

    def _shared_words(self, strengths: Mapping[str, float]) -> Strengths:
        shared = np.zeros(len(self._tables.references), dtype=np.float32)
        for word, strength in strengths.items():
            places, weights = self._tables_using(word)
            if len(places):
                shared[places] += strength * weights
        return shared

    def _weigh(self, word: str) -> tuple[Ids, Strengths]:
        """The tables that use the word or an abbreviation of it, weighed by its rarity in tables and in pages."""
        tables = self._tables
        question = Question(word, (word,), {}).with_abbreviations(tables.abbreviations_of)
        [row] = strength_matrix(question, tables.postings(question.lookups), len(tables.references))
        places = np.flatnonzero(row)
        if not len(places):
            return places, row[places]
        in_tables = _rarity(len(places), len(tables.references) + _UNRELATED_TABLES)
        in_pages = _rarity(len(self._pages.postings([word])[word][0]), len(self._pages.references) + 1)
        return places, row[places] * in_tables * in_pages


def _rarity(using: int, total: int) -> float:
    """About 1 for a word that one document uses."""
    return float(rarity(np.array(using, dtype=np.float32), total) / np.log1p(total))
