"""Models that turn text into vectors: ONNX in this process, Ollama, or an OpenAI-compatible endpoint."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tacit.config.search import EmbeddingSection, OllamaSection, OnnxSection, OpenAiSection
from tacit.errors import Unavailable

if TYPE_CHECKING:
    import httpx2

Vectors = NDArray[np.float32]

_MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_CONNECT_SECONDS = 3
_MAX_THREADS = 4


class Embedder(Protocol):
    retry_seconds: float
    """How long to leave it alone after a failure."""

    @property
    def name(self) -> str:
        """Vectors can be compared only if they were made under the same name."""

    def embed(self, texts: Sequence[str], timeout: float | None = None) -> Vectors:
        """One row for each text. The first call may load or download the model. Raises `Unavailable`."""


def build_embedder(settings: EmbeddingSection) -> Embedder | None:
    match settings.provider:
        case "onnx":
            return OnnxEmbedder(settings.onnx)
        case "ollama":
            return OllamaEmbedder(settings.ollama)
        case "openai":
            return OpenAiEmbedder(settings.openai)
    return None


class OnnxEmbedder:
    retry_seconds: float = 300

    def __init__(self, settings: OnnxSection) -> None:
        self._settings = settings
        self._files = (settings.file,) if settings.file else _MODEL_FILES

    @cached_property
    def name(self) -> str:
        settings, weights = self._settings, self._weights_in_folder()
        # A folder may be moved, or given other weights, so its path says too little.
        model = _fingerprint(weights) if weights else settings.model
        return ":".join(filter(None, ("onnx", model, settings.file, settings.pooling, str(settings.max_tokens))))

    def embed(self, texts: Sequence[str], timeout: float | None = None) -> Vectors:
        # One text a run: padding wastes time, and a quantized model's output depends on the rest of its batch.
        first = self._embed_one(texts[0])
        if len(texts) == 1:
            return first[np.newaxis]
        with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1), "tacit-embed") as pool:
            return np.stack([first, *pool.map(self._embed_one, texts[1:])])

    def _embed_one(self, text: str) -> Vectors:
        from tokenizers import Truncation

        session, tokenizer, inputs = self._loaded
        whole = text.encode(errors="replace").decode()
        tokens = tokenizer.encode(whole, padding=None, truncation=Truncation(self._settings.max_tokens))
        ids = np.array([tokens.ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = session.run(None, {name: given[name] for name in inputs})[0][0]
        if output.ndim == 2:
            output = output[0] if self._settings.pooling == "cls" else output.mean(axis=0)
        return np.asarray(output, dtype=np.float32)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        weights, vocabulary = self._locate()
        try:
            import onnxruntime
            from tokenizers import Tokenizer

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            options.enable_cpu_mem_arena = False
            options.log_severity_level = 3
            session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            return session, Tokenizer.from_file(vocabulary).compile(), [each.name for each in session.get_inputs()]
        except Exception as error:
            raise Unavailable(
                f"The embedding model could not be loaded ({type(error).__name__}).",
                hint="It needs onnxruntime, an ONNX file and a tokenizer.json.",
            ) from error

    def _weights_in_folder(self) -> Path | None:
        folder = self._settings.folder
        return next((folder / name for name in self._files if (folder / name).is_file()), None) if folder else None

    def _locate(self) -> tuple[str, str]:
        if (folder := self._settings.folder) is None:
            return self._from_hub(self._files), self._from_hub(["tokenizer.json"])
        if weights := self._weights_in_folder():
            return str(weights), str(folder / "tokenizer.json")
        raise Unavailable(
            f"The embedding model's folder holds no {self._files[-1]}.", hint="Check memory.embedding.onnx.folder."
        )

    def _from_hub(self, names: Sequence[str]) -> str:
        import huggingface_hub as hub
        from huggingface_hub.errors import EntryNotFoundError
        from huggingface_hub.utils.tqdm import disable_progress_bars

        model = self._settings.model
        try:
            for name in names:
                if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
                    return cached
            for name in names:
                try:
                    # A download retries for a long time. This finds out quickly that there is no way to the hub.
                    hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=2 * _CONNECT_SECONDS)
                except EntryNotFoundError:
                    continue
                disable_progress_bars()
                return str(hub.hf_hub_download(model, name))
            raise FileNotFoundError(names[-1])
        except Exception as error:
            raise Unavailable(
                f"The embedding model {model} could not be downloaded ({type(error).__name__}).",
                hint="Set memory.embedding.onnx.folder to a copy of it, or memory.embedding.provider to none.",
            ) from error


def _fingerprint(weights: Path) -> str:
    size = weights.stat().st_size
    with weights.open("rb") as file:
        file.seek(size // 2)
        return hashlib.blake2b(b"%d:%b" % (size, file.read(65_536)), digest_size=8).hexdigest()


class _Endpoint:
    """Errors never repeat the URL or the reply, either of which may hold a secret."""

    provider: str
    retry_seconds: float = 0

    def __init__(self, settings: OllamaSection | OpenAiSection, headers: dict[str, str]) -> None:
        self._settings = settings
        self._headers = headers

    @property
    def name(self) -> str:
        return f"{self.provider}:{self._settings.model}"

    def embed(self, texts: Sequence[str], timeout: float | None = None) -> Vectors:
        import httpx2

        limit = self._settings.max_input_bytes
        inputs = [text.encode(errors="replace")[:limit].decode(errors="ignore") or " " for text in texts]
        seconds = min(timeout or float("inf"), self._settings.timeout.total_seconds())
        try:
            rows = self._request(inputs, httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)))
            vectors = np.array(rows, dtype=np.float32)
        except httpx2.HTTPStatusError as error:
            raise self._failure(f"answered HTTP {error.response.status_code}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._failure(f"did not answer ({type(error).__name__})") from None
        except (KeyError, TypeError, ValueError):
            raise self._failure("sent no embeddings") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise self._failure("sent no embeddings")
        return vectors

    def _request(self, inputs: list[str], timeout: httpx2.Timeout) -> Any:
        raise NotImplementedError

    def _post(self, path: str, timeout: httpx2.Timeout, **body: object) -> httpx2.Response:
        url = self._settings.url.rstrip("/") + path
        return self._client.post(url, json={"model": self._settings.model, **body}, timeout=timeout)

    @cached_property
    def _client(self) -> httpx2.Client:
        import httpx2

        return httpx2.Client(headers=self._headers)

    def _failure(self, what: str) -> Unavailable:
        return Unavailable(f"The embedding model {self.name} {what}.", hint=f"Check memory.embedding.{self.provider}.")


class OllamaEmbedder(_Endpoint):
    provider = "ollama"

    def __init__(self, settings: OllamaSection) -> None:
        super().__init__(settings, {})

    def _request(self, inputs: list[str], timeout: httpx2.Timeout) -> Any:
        reply = self._post("/api/embed", timeout, input=inputs)
        if reply.status_code != 404:
            return reply.raise_for_status().json()["embeddings"]
        # Older servers take one text at a time, at another path.
        replies = (self._post("/api/embeddings", timeout, prompt=text) for text in inputs)
        return [reply.raise_for_status().json()["embedding"] for reply in replies]


class OpenAiEmbedder(_Endpoint):
    provider = "openai"

    def __init__(self, settings: OpenAiSection) -> None:
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        super().__init__(settings, {"Authorization": f"Bearer {key}"} if key else {})

    def _request(self, inputs: list[str], timeout: httpx2.Timeout) -> Any:
        items = self._post("/embeddings", timeout, input=inputs).raise_for_status().json()["data"]
        return [item["embedding"] for item in sorted(items, key=lambda item: dict(item).get("index", 0))]
