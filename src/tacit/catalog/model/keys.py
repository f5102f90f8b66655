"""Guesses from names and types which columns are keys, and whose."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from tacit.catalog.model.types import Column, Table
from tacit.references import DatasetUrn, parse_dataset_urn
from tacit.text.words import singular

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_KEY_SUFFIX = re.compile(r"(?:uuid|guid|id|key|code|number|num|sku|ref)$")
_KEY_WORDS = frozenset({"no", "nr", "sk", "fk", "pk", "cd"})
_TABLE_AFFIXES = frozenset({"dim", "fct", "fact", "stg", "tbl", "raw", "ref", "lkp", "master", "lookup", "d", "t"})
_MAX_ABBREVIATED_WORDS = 4
_MAX_ABBREVIATION_CHARS = 4
_TYPE_FAMILIES = (
    ("integer", re.compile(r"(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?|long|(?:big)?serial)\b")),
    ("number", re.compile(r"decimal|numeric|number")),
    ("float", re.compile(r"double|real|float")),
    ("text", re.compile(r"n?varchar|n?char|(?:ci)?text|string|enum")),
    ("uuid", re.compile(r"uuid")),
    ("time", re.compile(r"date(?!\w*range)|timestamp")),
)


class Ownership(IntEnum):
    HELD = 0
    """It refers to a row of another table."""
    PROBABLE = 1
    CERTAIN = 2


@dataclass(frozen=True, slots=True)
class Key:
    column: str
    name: str
    """Columns that join have this in common: `customer_id`, `billingCustomerId` and `customers.id` are `customerid`."""
    ownership: Ownership


@lru_cache(maxsize=1024)
def type_family(type_name: str) -> str:
    """`integer`, `number`, `float`, `text`, `uuid`, `time` or `other`; nothing for an unknown type."""
    if not type_name or type_name.endswith("[]"):
        return type_name and "other"
    return next((family for family, pattern in _TYPE_FAMILIES if pattern.match(type_name.lower())), "other")


def can_join(one: Column, other: Column) -> bool:
    families = {type_family(one.type), type_family(other.type)} - {""}
    return len(families) <= 1 or families == {"integer", "number"}


@lru_cache(maxsize=8192)
def words_of(identifier: str) -> tuple[str, ...]:
    """Stored key names are made of these, so they can't change. Elsewhere, use `identifier_words`."""
    return tuple(word.lower() for word in _WORD.findall(identifier))


def looks_like_key(column: Column) -> bool:
    words = words_of(column.name)
    if not words or column.nested or type_family(column.type) in ("float", "time", "other"):
        return False
    return words[-1] in _KEY_WORDS or bool(_KEY_SUFFIX.search(words[-1]))


def keys_of(table: Table) -> list[Key]:
    subject = [word for word in words_of(table.short_name) if word not in _TABLE_AFFIXES]
    subject = [*subject[:-1], singular(subject[-1])] if subject else [table.short_name]
    only_key = table.primary_key[0].lower() if len(table.primary_key) == 1 else None
    found: dict[tuple[str, str], Key] = {}
    for position, column in enumerate(table.columns):
        declared = column.name.lower() == only_key
        if declared or looks_like_key(column):
            for key in _keys_of_column(column, subject, declared, position == 0):
                found.setdefault((key.column, key.name), key)
    return list(found.values())


def _keys_of_column(column: Column, subject: list[str], declared: bool, is_first: bool) -> list[Key]:
    words = words_of(column.name)
    joined = "".join(words)
    stem = "".join(words[:-1]) if words and words[-1] in _KEY_WORDS else _KEY_SUFFIX.sub("", joined)
    if not stem:
        if column.unique is False:
            return []
        whole, last = "".join(subject) + joined, subject[-1] + joined
        return [Key(column.name, whole, Ownership.CERTAIN), Key(column.name, last, Ownership.PROBABLE)]

    # A role or a table's initial may come first: `billing_customer_id`, `o_custkey`.
    endings = ["".join(words[start:]) for start in range(len(words))]
    names = [joined, *(name for name in endings[1:] if _KEY_SUFFIX.sub("", name) and name not in _KEY_WORDS)]
    suffix = joined[len(stem) :]
    own_names = names[: 2 if words and len(words[0]) <= 2 else 1]
    stems = [singular(name.removesuffix(suffix)) for name in own_names]
    if column.unique is False:
        ownership = Ownership.HELD
    elif "".join(subject) in stems:
        ownership = Ownership.CERTAIN
    elif len(subject) <= _MAX_ABBREVIATED_WORDS and any(_abbreviates(stem, subject) for stem in stems):
        # A long stem may be another table's whole name: `parcel_id` in `parcelnote`.
        is_short = min(map(len, stems)) <= _MAX_ABBREVIATION_CHARS
        ownership = Ownership.CERTAIN if declared or (is_short and (is_first or column.unique)) else Ownership.PROBABLE
    elif declared or subject[-1] in stems or (is_first and column.unique):
        ownership = Ownership.PROBABLE
    else:
        ownership = Ownership.HELD
    keys = [Key(column.name, name, ownership if name in own_names else Ownership.HELD) for name in names]
    if ownership is Ownership.CERTAIN:
        keys.append(Key(column.name, "".join(subject) + suffix, ownership))
    return keys


def _abbreviates(stem: str, subject: list[str]) -> bool:
    """`cust` stands for `customer` and `oi` for `order_item`, but `order` not for `order_item`."""
    if not subject:
        return not stem
    starts = (subject[0][:length] for length in range(len(subject[0]), 0, -1))
    return any(stem.startswith(start) and _abbreviates(stem[len(start) :], subject[1:]) for start in starts)


def scope_of(table: Table) -> tuple[str, str]:
    """The catalog and schema within which its keys are matched, as its URN names them."""
    dataset = parse_dataset_urn(table.urn) or DatasetUrn("", table.urn)
    path = dataset.name.split("/" if table.storage else ".")[:-1]
    return ",".join([dataset.platform, dataset.env, *path[:-1]]), "".join(path[-1:])
