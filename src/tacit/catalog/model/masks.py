"""Which of a table's own columns a persona's rules mask."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from tacit.catalog.model.keys import words_of
from tacit.catalog.model.sensitivity import Sensitivity, labelled_columns
from tacit.catalog.model.types import Label, Table
from tacit.catalog.model.urns import default_name
from tacit.config.access import ColumnRules

_DENIALS = ("non", "not", "no")


def masked_by(rules: ColumnRules, table: Table, sensitivity: Sensitivity) -> set[str]:
    """Lower-case names, nested fields among them. Lineage and `unmask` are not considered."""
    masked = columns_matching(rules.mask, table)
    for tag in rules.mask_tags:
        masked |= labelled_columns(table, partial(has_tag, tag))
    if rules.mask_sensitive:
        masked |= sensitivity.private_columns(table) | {c.name.lower() for c in table.columns if c.personal}
    return masked


def columns_matching(patterns: Iterable[str], table: Table) -> set[str]:
    """A pattern is a column's name, after as much of its table's name as one likes."""
    parts = table.name.lower().split(".")
    endings = [".".join(parts[start:]) for start in range(len(parts))]
    globs = []
    for pattern in map(str.lower, patterns):
        # A column's own name may hold dots, so any dot may be the one that ends the table's.
        splits = [(pattern[:at], pattern[at + 1 :]) for at, char in enumerate(pattern) if char == "."]
        # `sales.*` may also mean all that is in a schema.
        splits += [(pattern, "*")] if pattern.endswith(".*") else []
        globs += [pattern, *(rest for start, rest in splits if any(fnmatchcase(each, start) for each in endings))]
    names = (column.name.lower() for column in table.columns)
    return {name for name in names if any(fnmatchcase(name, glob) for glob in globs)}


def has_tag(tag: str, labels: Iterable[Label]) -> bool:
    return any(_is_tag(label, tag) for label in labels)


@lru_cache(maxsize=4096)
def _is_tag(label: Label, tag: str) -> bool:
    """By URN or glob, or by whole words: `pii` is in `PII.Email`, and not in `non_pii`."""
    names = (label.name, default_name(label.urn))
    if any(fnmatchcase(name.lower(), tag.lower()) for name in (label.urn, *names)):
        return True
    wanted = words_of(tag)
    return bool(wanted) and any(
        words[at : at + len(wanted)] == wanted and not (at and words[at - 1] in _DENIALS)
        for words in map(words_of, names)
        for at in range(len(words))
    )
