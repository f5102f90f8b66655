"""Which columns' values may be gathered and shown."""

from collections.abc import Iterable
from dataclasses import replace

from tacit.catalog.model.keys import words_of
from tacit.catalog.model.types import PERSONAL_TAGS, SENSITIVE_TAGS, Column, Table, is_marked

# Nobody may have tagged these yet, and no query needs a list of them.
_PRIVATE_WORDS = frozenset(
    {"email", "phone", "mobile", "ssn", "password", "passwd", "secret", "token", "iban", "passport", "dob", "birth"}
    | {"birthday", "birthdate", "surname", "address", "street", "salary", "ip"}
)
_PRIVATE_NAMES = ("firstname", "lastname", "fullname", "cardnumber", "apikey")
# `email_status` and `address_type` describe the private thing without holding it.
_CATEGORY_WORDS = frozenset({"type", "kind", "status", "category", "country", "state", "id"})


class Sensitivity:
    def __init__(self, more_tags: Iterable[str]) -> None:
        more = (tag.lower().replace("-", "_").replace(" ", "_") for tag in more_tags)
        self._marks = (*PERSONAL_TAGS, *SENSITIVE_TAGS, *more)

    def private_columns(self, table: Table) -> set[str]:
        """Lower-case names. A marked table that does not say which columns are meant is private throughout."""
        marked = {c.name.lower() for c in table.columns if (c.tags or c.terms) and self._marked(c)}
        if not marked and (table.tags or table.terms) and self._marked(table):
            return {column.name.lower() for column in table.columns}
        nested = {c.name.lower() for c in table.columns if c.nested and c.name.lower().partition(".")[0] in marked}
        return marked | nested

    def _marked(self, target: Table | Column) -> bool:
        return is_marked((*target.tags, *target.terms), self._marks)


def has_private_name(column: Column) -> bool:
    words = words_of(column.name)
    if not words or words[-1] in _CATEGORY_WORDS:
        return False
    return not _PRIVATE_WORDS.isdisjoint(words) or "".join(words).endswith(_PRIVATE_NAMES)


def without_values(table: Table, names: set[str] | None = None) -> Table:
    """Drops the values, ranges and observations of these columns, or of all."""
    return replace(
        table,
        observations=() if names is None else tuple(each for each in table.observations if not each.rests_on(names)),
        columns=tuple(
            replace(c, values=None, range=None)
            if (c.values or c.range) and (names is None or c.name.lower() in names)
            else c
            for c in table.columns
        ),
    )
