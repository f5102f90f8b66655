"""Infers which passages are about which tables, from meaning, names and values. It runs as a background job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.index import tuning
from tacit.index.documents import MAX_EMBEDDED_PASSAGES, Document, Source
from tacit.index.index import Index, scope_of
from tacit.index.question import Question
from tacit.index.ranking import rarity, strength_matrix
from tacit.index.reader import IndexReader, WholeSource
from tacit.index.source_cache import Strengths
from tacit.index.writer import DOCUMENTS, LINKED_SOURCES, stored_document, text_digest
from tacit.retrieval.links import GENERATION
from tacit.store.engine import Store
from tacit.store.jobs import Job
from tacit.store.rows import Row, batches
from tacit.store.tables.index import index_documents
from tacit.store.tables.links import inferred_links, linked_documents
from tacit.text.passages import passages

# A new or changed table has this many of the pages nearest to it linked again.
_PAGES_PER_TABLE = 40
_PAGES_PER_WRITE = 25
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
            links = [link for page in pages for link in scorer.links_of(page)]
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


@dataclass
class _LinkScorer:
    """Compares passages with every table, for one run of the job."""

    reader: IndexReader
    with_vectors: bool
    _rarity_in_pages: dict[str, float] = field(default_factory=dict)

    @cached_property
    def _tables(self) -> WholeSource:
        return self.reader.whole(Source.CATALOG, with_vectors=self.with_vectors)

    @cached_property
    def _pages(self) -> WholeSource:
        return self.reader.whole(Source.PAGES, with_vectors=False)

    def links_of(self, page: Document) -> Iterator[dict[str, Any]]:
        tables, own = self._tables, passages(page.text)[:MAX_EMBEDDED_PASSAGES]
        if not tables.references:
            return
        texts = [passage.under(page.title) for passage in own]
        vectors = self.reader.vectors([text_digest(text) for text in texts]) if tables.vectors is not None else {}
        for passage, text in zip(own, texts, strict=True):
            shared = self._shared_words(text)
            scores = tuning.LINK_WORDS * shared / (shared + tuning.LINK_SATURATION)
            if tables.vectors is not None and (vector := vectors.get(text_digest(text))) is not None:
                cosines = np.vecdot(tables.vectors, vector)
                # The spread of a model's cosines differs with the cosine of unrelated texts.
                scores += (cosines - self.reader.floor) / (1 - self.reader.floor)
            scores -= scores.sum() / (len(scores) + _UNRELATED_TABLES) + tuning.WEAKEST_LINK
            strong = np.flatnonzero(scores > 0)
            for place in strong[np.argsort(-scores[strong], kind="stable")[: tuning.LINKS_PER_PASSAGE]].tolist():
                if urn := tables.references[place]:
                    yield {"page": page.reference, "passage": passage.id, "urn": urn, "strength": float(scores[place])}

    def _shared_words(self, text: str) -> Strengths:
        """For each table, the words that it shares with the text, weighed by their rarity in tables and in pages."""
        tables, count = self._tables, len(self._tables.references)
        question = Question.read(text).with_abbreviations(tables.abbreviations_of)
        matrix = strength_matrix(question, tables.postings(question.lookups), count)
        using = np.count_nonzero(matrix, axis=1).astype(np.float32)
        shared = [word for word, tables_using in zip(question.words, using, strict=True) if tables_using]
        self._learn_rarity([word for word in shared if word not in self._rarity_in_pages])
        in_pages = np.array([self._rarity_in_pages.get(word, 0) for word in question.words], dtype=np.float32)
        weights = in_pages * rarity(using, count + _UNRELATED_TABLES) / np.log1p(count + _UNRELATED_TABLES)
        return np.asarray(np.einsum("i,ij->j", weights, matrix), dtype=np.float32)

    def _learn_rarity(self, words: list[str]) -> None:
        count = len(self._pages.references) + 1
        for word, (places, _) in self._pages.postings(words).items() if words else ():
            using = np.array([len(places)], dtype=np.float32)
            self._rarity_in_pages[word] = float(rarity(using, count)[0] / np.log1p(count))
