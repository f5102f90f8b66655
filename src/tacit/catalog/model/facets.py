"""What one source says about one entity, in the form that is stored."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from tacit.catalog.model.types import (
    ColumnLineage,
    ColumnValues,
    Deprecation,
    Field,
    ForeignKey,
    Link,
    Observation,
    ValueRange,
)
from tacit.store.schema import storable

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class FieldNote(Field):
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    values: ColumnValues | None = None
    range: ValueRange | None = None
    unique: bool | None = None
    personal: str = ""
    number_range: ValueRange | None = None


@dataclass(frozen=True, slots=True)
class Profile:
    row_count: int | None = None
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    """By column name in lower case."""
    observations: tuple[Observation, ...] = ()


@dataclass(frozen=True, slots=True)
class Facet:
    """One aspect's share of an entity. Other entities are named by URN."""

    name: str = ""
    description: str = ""
    edited: bool = False
    """People wrote this over what was ingested, so it wins."""
    removed: bool = False
    properties: dict[str, str] = field(default_factory=dict)
    structured_properties: dict[str, tuple[str, ...]] = field(default_factory=dict)
    fields: tuple[FieldNote, ...] = ()
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    sub_types: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    domain: str = ""
    links: tuple[Link, ...] = ()
    deprecation: Deprecation | None = None
    upstreams: tuple[str, ...] = ()
    column_lineage: tuple[ColumnLineage, ...] = ()
    profile: Profile | None = None
    modified_at: datetime | None = None
    synonyms: tuple[str, ...] = ()
    parent: str = ""
    table_urns: tuple[str, ...] = ()
    statement: str = ""
    """A saved query's SQL, or a view's."""
    category: str = ""
    """A saved query's source, or an incident's type."""
    state: str = ""
    email: str = ""
    assertions: dict[str, str] = field(default_factory=dict)
    """A contract's assertions by URN, each with what it guards."""
    read_notes: dict[str, str] = field(default_factory=dict)
    """What was assumed in reading a file, by column, and under "" for the table. No description replaces these."""
    siblings: tuple[str, ...] = ()
    instance: str = ""
    """The name of a dataset's platform instance."""


Facets = dict[str, Facet]
"""By aspect name."""


class Codec(Generic[T]):
    """Compact JSON for one type. Its schema is built on first use."""

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._kind)

    def encode(self, value: T) -> str:
        return self._adapter.dump_json(value, exclude_defaults=True).decode()

    def decode(self, text: str) -> T:
        return self._adapter.validate_json(text)


FACETS = Codec(Facets)
FACET = Codec(Facet)
PROFILE = Codec(Profile)


def digest_of(*parts: str) -> str:
    return hashlib.blake2b(storable("\n".join(parts)).encode(), digest_size=12).hexdigest()
