"""The `search` section, and `memory.embedding`, which serves all of search."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, SecretStr

from tacit.config.base import ConfigPath, Duration, Section


class SearchSection(Section):
    passages: bool = Field(
        True, description="Put the passages that answer in a page's hit. Off, a hit is its title and summary."
    )
    budget: int = Field(
        7950,
        ge=1000,
        description="The most characters that a search returns. A limit above 10 adds more.",
    )


class OnnxSection(Section):
    model: str = Field("Xenova/all-MiniLM-L6-v2", description="A model on the Hugging Face hub.")
    folder: ConfigPath | None = Field(None, description="A folder with a model's files, used instead of the hub.")
    file: str = Field("", description="The ONNX file within it. By default the quantized one, if there is one.")
    pooling: Literal["mean", "cls"] = Field("mean", description="How token vectors become one vector.")
    max_tokens: int = Field(256, ge=16, description="Longer input is cut.")


class _Endpoint(Section):
    timeout: Duration = Field(timedelta(seconds=30), description="For one request in the background.")
    max_input_bytes: int = Field(6000, ge=100, description="Longer input is cut.")


class OllamaSection(_Endpoint):
    url: str = Field("http://localhost:11434", description="Where Ollama listens.")
    model: str = Field("nomic-embed-text", description="A model that Ollama has pulled.")


class OpenAiSection(_Endpoint):
    url: str = Field("https://api.openai.com/v1", description="The base URL; `/embeddings` is added to it.")
    model: str = Field("text-embedding-3-small", description="The model's name at that endpoint.")
    api_key: SecretStr | None = Field(None, description="Sent as a bearer token.")


class EmbeddingSection(Section):
    provider: Literal["onnx", "ollama", "openai", "none", "noop"] = Field(
        "onnx", description="Where embeddings come from. `none` (or `noop`) searches by words alone."
    )
    query_prefix: str = Field("", description="Put before a question, for models that want one, such as `query: `.")
    document_prefix: str = Field("", description="Put before indexed text, such as `passage: `.")
    onnx: OnnxSection = Field(default_factory=OnnxSection)
    ollama: OllamaSection = Field(default_factory=OllamaSection)
    openai: OpenAiSection = Field(default_factory=OpenAiSection)
