"""The spellings of a URN, and what can be read from one without any configuration."""

import hashlib
import re
from functools import lru_cache
from urllib.parse import unquote

from tacit.catalog.model.types import Storage
from tacit.references import DatasetUrn, parse_dataset_urn, parse_urn

# Names on these platforms are paths, in which letter case matters.
_OBJECT_STORES = frozenset({"s3", "gcs", "abs", "hdfs", "file"})
_FIELD_PREFIX = "urn:li:schemaField:("
_ANNOTATION = re.compile(r"\[[^\]]*\]\.?")
_ESCAPED = re.compile("%(?:28|29|2c)", re.IGNORECASE)

MAX_URN_CHARS = 600


@lru_cache(maxsize=4096)
def canonical_urn(urn: str) -> str:
    """The spelling under which an entity is stored: Trino can't tell table names apart by letter case."""
    dataset = parse_dataset_urn(urn)
    if dataset is None:
        return urn.strip()
    platform = dataset.platform.lower()
    name = _ESCAPED.sub(lambda match: unquote(match[0]), dataset.name)
    return str(DatasetUrn(platform, name if platform in _OBJECT_STORES else name.lower(), dataset.env.upper()))


def kind_of(urn: str) -> str:
    """DataHub's entity type, or nothing for text that is no URN."""
    parsed = parse_urn(urn)
    if parsed is None or (parsed.type == "dataset" and parse_dataset_urn(urn) is None):
        return ""
    return parsed.type


def default_name(urn: str) -> str:
    """What to call an entity that has no name of its own."""
    if dataset := parse_dataset_urn(urn):
        return dataset.name
    parsed = parse_urn(urn)
    return unquote(parsed.id if parsed else urn)


def short_name(dataset: DatasetUrn) -> str:
    if dataset.platform in _OBJECT_STORES:
        return dataset.name.rstrip("/").rpartition("/")[2].lower()
    return dataset.name.rpartition(".")[2]


def family(dataset: DatasetUrn) -> str:
    """Equal for datasets that differ only in platform instance or environment."""
    name = dataset.name if dataset.platform in _OBJECT_STORES else ".".join(dataset.name.split(".")[-3:])
    return f"{dataset.platform}:{name}"


def storage_of(dataset: DatasetUrn) -> Storage | None:
    if dataset.platform != "s3":
        return None
    bucket, _, prefix = re.sub(r"^s3[an]?://", "", dataset.name).partition("/")
    return Storage(bucket, prefix)


def entry_id(urn: str) -> int:
    return int.from_bytes(hashlib.blake2b(urn.encode(errors="replace"), digest_size=8).digest(), signed=True)


def column_name(field_path: str) -> str:
    """`[version=2.0].[type=struct].address.[type=string].city` is `address.city`."""
    if not field_path.startswith("[version="):
        return field_path
    return _ANNOTATION.sub("", field_path).strip(".") or field_path


def parse_field_urn(urn: str) -> tuple[str, str] | None:
    """The dataset URN and the column that a `schemaField` URN names."""
    if not (urn.startswith(_FIELD_PREFIX) and urn.endswith(")")):
        return None
    match = re.fullmatch(r"(urn:li:dataset:\(.+?,[A-Za-z_]+\)),(.+)", urn[len(_FIELD_PREFIX) : -1], re.DOTALL)
    return (canonical_urn(match[1]), column_name(unquote(match[2]))) if match else None
