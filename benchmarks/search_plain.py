"""The plain method that search is compared with: BM25 plus cosine, the best 10 tables and 8 paragraphs, at any size."""

import math
from collections import Counter, defaultdict

import numpy as np

from tacit.index.documents import Source
from tacit.index.writer import stored_document
from tacit.store.tables.index import index_documents
from tacit.text.words import all_words

TABLES, PARAGRAPHS = 10, 8
K1, B = 1.2, 0.75


class Texts:
    def __init__(self, texts, embed):
        self.texts = texts
        self._vectors = embed(texts) if texts else None
        counts = [Counter(all_words(text)) for text in texts]
        average = sum(count.total() for count in counts) / max(1, len(counts))
        self._postings = defaultdict(list)
        for place, count in enumerate(counts):
            dilution = K1 * (1 - B + B * count.total() / average)
            for word, times in count.items():
                self._postings[word].append((place, times * (K1 + 1) / (times + dilution)))

    def best(self, question, vector, count):
        if not self.texts:
            return []
        bm25 = np.zeros(len(self.texts))
        for postings in filter(None, map(self._postings.get, set(all_words(question)))):
            rarity = math.log1p((len(self.texts) - len(postings) + 0.5) / (len(postings) + 0.5))
            for place, weight in postings:
                bm25[place] += rarity * weight
        scores = self._vectors @ vector + 0.3 * bm25 / (bm25.max() + 3)
        return [self.texts[place] for place in np.argsort(-scores)[:count]]


class PlainSearch:
    """Over the same tables and pages as the store holds. `embed` gives a vector of length one for each text."""

    def __init__(self, store, embed):
        with store.read() as db:
            documents = list(map(stored_document, db.execute(index_documents.select())))
        tables = [f"{each.title}\n{each.text}" for each in documents if each.source == Source.CATALOG]
        pages = [each for each in documents if each.source == Source.PAGES]
        paragraphs = [f"{page.title}\n{part}" for page in pages for part in page.text.split("\n\n") if part.strip()]
        self._embed, self._tables, self._paragraphs = embed, Texts(tables, embed), Texts(paragraphs, embed)

    def search(self, question):
        """The text that it returns, and the tables' names."""
        vector = self._embed([question])[0]
        tables = self._tables.best(question, vector, TABLES)
        paragraphs = self._paragraphs.best(question, vector, PARAGRAPHS)
        return "\n\n".join([*paragraphs, *tables]), [table.partition("\n")[0] for table in tables]
