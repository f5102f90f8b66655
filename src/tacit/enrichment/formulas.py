"""Reads a measure out of prose that spells it in a table's own columns: `margin = price - cost, paid rows only`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from tacit.catalog.model.definitions import SqlDefinition, StoredDefinition
from tacit.catalog.model.types import Table
from tacit.references import quote_identifier
from tacit.sql.quoting import literal

_OPERATORS = {"minus": "-", "less": "-", "plus": "+", "times": "*", "−": "-", "×": "*"}
_OPERATOR = r"[-+*−×]|minus|less|plus|times"
_FORMULA = re.compile(
    r"(?:^|[.:;,] )(?:the |our )?(?P<term>[a-z]+(?: [a-z]+){0,2}?) (?:=|is defined as|is|means) "
    rf"(?P<formula>\w+(?: (?:{_OPERATOR}) \w+)+)(?=(?P<rest>[^.;]*))"
)


def stated_measures(prose: Iterable[tuple[str, str]], table: Table) -> Iterator[StoredDefinition]:
    """`prose` holds pairs of a reference and its text."""
    for reference, (term, words, rest) in ((at, formula) for at, text in prose for formula in _formulas(text)):
        if not all(map(table.column, words[::2])) or table.column(term.replace(" ", "_")):
            continue
        sql = " ".join(_OPERATORS.get(word, word) if n % 2 else quote_identifier(word) for n, word in enumerate(words))
        limits = [
            (column.name.lower(), value)
            for column in table.columns
            for value in (column.values.values if column.values and "only" in rest else ())
            if value.lower() in rest
        ]
        # With two values named, the sentence may be including one and excluding the other.
        condition = f"{quote_identifier(limits[0][0])} = {literal(limits[0][1])}" if len(limits) == 1 else ""
        needed = (*words[::2], *(name for name, _ in limits if condition))
        definition = SqlDefinition(term, "measure", table.name, f"SUM({sql})", condition, urn=table.urn, columns=needed)
        yield StoredDefinition(reference, definition)


@lru_cache(maxsize=1024)
def _formulas(text: str) -> tuple[tuple[str, tuple[str, ...], frozenset[str]], ...]:
    plain = " ".join(re.sub(r"[`\"']|\*\*", "", text[:4000].lower()).split())
    return tuple(
        (match["term"], tuple(match["formula"].split()), _words_before_aside(match["rest"]))
        for match in _FORMULA.finditer(plain)
    )


def _words_before_aside(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.partition("(")[0]))
