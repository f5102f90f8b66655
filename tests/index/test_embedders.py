import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tacit.config.search import EmbeddingSection
from tacit.connectors.embedders import build_embedder
from tacit.errors import Unavailable
from tests.index.embedding_server import EmbeddingServer, embed

TEXTS = ["salary bands", "car leases"]


@pytest.fixture
def endpoint():
    with EmbeddingServer() as server:
        yield server


def embedder(provider, **options):
    return build_embedder(EmbeddingSection.model_validate({"provider": provider, provider: options}))


@pytest.mark.parametrize("path", ["/api/embed", "/api/embeddings"])
def test_ollama_old_and_new(endpoint, path):
    endpoint.paths = {path}
    assert embedder("ollama", url=endpoint.url).embed(TEXTS).tolist() == [embed(text, 64) for text in TEXTS]


def test_openai_rows_are_put_in_order_and_the_key_is_sent(endpoint):
    vectors = embedder("openai", url=f"{endpoint.url}/v1/", api_key="s3cret").embed(TEXTS)
    assert vectors.tolist() == [embed(text, 64) for text in TEXTS]
    assert endpoint.authorizations == {"Bearer s3cret"}


def test_long_input_is_cut_between_characters(endpoint):
    embedder("ollama", url=endpoint.url, max_input_bytes=100).embed(["税" * 50])
    assert endpoint.texts == ["税" * 33]


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [
        (401, '{"error":"bad key s3cret"}', "HTTP 401"),
        (200, "<html>", "no embeddings"),
        (200, '{"data":[]}', "no embeddings"),
        (200, '{"data":[{"embedding":[NaN]},{"embedding":[1]}]}', "no embeddings"),
    ],
)
def test_a_bad_reply_names_its_cause_and_no_secret(endpoint, status, reply, cause):
    endpoint.status, endpoint.reply = status, reply
    with pytest.raises(Unavailable, match=cause) as raised:
        embedder("openai", url=f"{endpoint.url}/v1", api_key="s3cret").embed(TEXTS)
    assert "s3cret" not in str(raised.value)


def test_a_folder_without_a_model_is_named_as_the_cause(tmp_path):
    with pytest.raises(Unavailable, match=r"holds no model\.onnx"):
        embedder("onnx", folder=tmp_path).embed(TEXTS)


def test_a_damaged_model_is_reported(tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(Unavailable, match="could not be loaded"):
        embedder("onnx", folder=tmp_path).embed(TEXTS)


def test_the_default_model_knows_meaning_from_the_hub_and_from_a_folder(tmp_path):
    from huggingface_hub import try_to_load_from_cache

    texts = ["employee wages", "staff salaries", "river flooding \ud800"]
    try:
        vectors = embedder("onnx").embed(texts)
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(error.message)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert unit[0] @ unit[1] > unit[0] @ unit[2] + 0.3

    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        shutil.copy(try_to_load_from_cache(EmbeddingSection().onnx.model, name), tmp_path / Path(name).name)
    assert np.allclose(embedder("onnx", folder=tmp_path).embed(texts), vectors)
