"""The embedding model as the index uses it: loaded aside, never waited on for long, tried again after a failure."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tacit.config.search import EmbeddingSection
from tacit.connectors.embedders import Embedder, Vectors
from tacit.errors import Unavailable

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS = 3
_LONGEST_LOAD_SECONDS = 180
_LONGEST_QUESTION = 2000
_UNRELATED = (
    "The violinist tuned her instrument before the concert.",
    "Quarterly invoices are reconciled against the ledger.",
    "Glaciers carve deep valleys over thousands of years.",
    "Restart the router if the connection keeps dropping.",
)


class EmbeddingModel:
    def __init__(self, embedder: Embedder, settings: EmbeddingSection, patience: float) -> None:
        self._embedder = embedder
        self._settings = settings
        self._patience = patience
        self._lock = threading.Lock()
        self._loader: threading.Thread | None = None
        self._tried_at = 0.0
        self._ready = False
        self._embed_short = lru_cache(maxsize=1024)(self._embed_one)
        self.name = embedder.name + (f":{settings.document_prefix}" if settings.document_prefix else "")
        self.problem: str | None = None
        self.floor = 0.0
        """The cosine of unrelated texts, which is near 0 for some models and 0.7 for others."""

    def question(self, text: str) -> Vectors | None:
        """None when the model is not there in time; `problem` then says why, unless it is still loading."""
        return self._in_time(self._settings.query_prefix + text[:_LONGEST_QUESTION])

    def passage(self, text: str) -> Vectors | None:
        return self._in_time(self._settings.document_prefix + text)

    def passages(self, texts: Sequence[str]) -> Vectors | None:
        """For background work, which can wait for the model to load."""
        if not self._ready:
            self._load_aside(self._embedder.retry_seconds).join(_LONGEST_LOAD_SECONDS)
        if not self._ready:
            return None
        try:
            return _unit(self._embedder.embed([self._settings.document_prefix + text for text in texts]))
        except Unavailable as error:
            self._fail(error)
            return None

    def _in_time(self, text: str) -> Vectors | None:
        if not self._ready:
            loader = self._load_aside(max(_SHORTEST_PAUSE_SECONDS, self._embedder.retry_seconds))
            # Only the first attempt is waited for, and only in its first seconds.
            if self.problem is None:
                loader.join(max(0, self._tried_at + self._patience - time.monotonic()))
        if not self._ready:
            return None
        try:
            return self._embed_short(text)
        except Unavailable as error:
            self._fail(error)
            return None

    def _embed_one(self, text: str) -> Vectors:
        vector: Vectors = _unit(self._embedder.embed([text], self._patience))[0]
        return vector

    def _load_aside(self, pause: float) -> threading.Thread:
        with self._lock:
            if self._loader is None or not (self._loader.is_alive() or time.monotonic() < self._tried_at + pause):
                self._tried_at = time.monotonic()
                self._loader = threading.Thread(target=self._load, name="tacit-model", daemon=True)
                self._loader.start()
            return self._loader

    def _load(self) -> None:
        try:
            vectors = _unit(self._embedder.embed(_UNRELATED))
        except Unavailable as error:
            self._fail(error)
        except Exception as error:
            self._fail(Unavailable(f"The embedding model {self.name} failed ({type(error).__name__})."))
        else:
            cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
            self.floor = float(np.clip(cosines.mean(), 0, 0.9))
            self._ready, self.problem = True, None

    def _fail(self, error: Unavailable) -> None:
        if self.problem is None:
            log.warning("%s Until then, search is by words alone.", error)
        self._ready, self.problem, self._tried_at = False, error.message, time.monotonic()


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
