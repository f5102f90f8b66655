"""Reads table names as people write them, and finds what a short, misplaced or misspelt one was meant to be."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from tacit.access.caller import Caller
from tacit.errors import TacitError
from tacit.query.directory import Directory
from tacit.query.guard import HiddenOrMissing, may_name
from tacit.references import TableName, parse_dataset_urn, plain_name, table_file_stem
from tacit.sql.tokens import dotted_name, tokenize
from tacit.text.nearest import nearest
from tacit.text.words import singular, squash

_MAX_CANDIDATES = 5
# Shorter words turn into other words too easily: `cost` and `coast`, `trial` and `trail`.
_SHORTEST_MISTYPED_WORD = 6
# A dataset URN that was typed from memory: `urn:li:dataset:(trino,shop.sales.orders)`.
_LOOSE_URN = re.compile(r"(?:urn:li:|mcp:)(?:dataset|table):\(?(?:[^,]*,)?\s*([^,()]+).*", re.IGNORECASE)
_LINK = re.compile(r"(?:schema|availability|trino)://(.+)")


def name_in(text: str) -> str:
    """The lower-case name of a table, or the path of a stored dataset, in a URN, a link or a quoted name."""
    return re.sub(r"^s3[an]?://", "", _unwrapped(text).replace('"', "").strip(" '/").lower())


def name_parts(*texts: str) -> tuple[str, ...]:
    """The parts of a name spread over several arguments, each of which may be blank or anything `name_in` reads."""
    parts: list[str] = []
    for text in filter(None, (text.strip() for text in texts)):
        # Only quotes can keep a dot inside a part.
        tokens = tokenize(written) if '"' in (written := _unwrapped(text)) else []
        own, after = dotted_name(tokens, 0)
        if not tokens or after < len(tokens):
            own = tuple(part for part in re.split(r"[./]", name_in(text)) if part)
        # `catalog="a", table="a.b.c"` names the catalog twice.
        sizes = range(min(len(parts), len(own) - 1), 0, -1)
        parts += own[next((size for size in sizes if tuple(parts[-size:]) == own[:size]), 0) :]
    return tuple(parts)


def _unwrapped(text: str) -> str:
    if dataset := parse_dataset_urn(text):
        text = dataset.name
    elif loose := _LOOSE_URN.fullmatch(text):
        text = loose[1]
    elif link := _LINK.fullmatch(text):
        text = link[1].replace("/", ".")
    return text.replace("`", '"')


def respellings(written: str, names: Iterable[str]) -> list[str]:
    """The names that say what `written` says, but for case, separators, a plural or one slip of the keys.

    Mere likeness is not enough: `arr_delay` is much like `dep_delay`, and `county` like `country`.
    """
    distinct = list(dict.fromkeys(names))
    same = [name for name in distinct if squash(name) == squash(written)]
    return same or [name for name in distinct if _differs_by_a_slip(written, name)]


def _differs_by_a_slip(written: str, name: str) -> bool:
    ours, theirs = written.lower().split("_"), name.lower().split("_")
    if len(ours) != len(theirs):
        return False
    differing = [(typed, word) for typed, word in zip(ours, theirs, strict=True) if typed != word]
    return len(differing) == 1 and (len(set(map(singular, differing[0]))) == 1 or _is_mistyped(*differing[0]))


def _is_mistyped(typed: str, word: str) -> bool:
    """Two letters swapped, a letter doubled or undoubled, or an inner vowel dropped."""
    if len(word) < _SHORTEST_MISTYPED_WORD or abs(len(word) - len(typed)) > 1 or not word.isalpha():
        return False
    for place, letter in enumerate(word):
        before, after = word[:place], word[place + 1 :]
        droppable = after.startswith(letter) or (letter in "aeiou" and before and after)
        if typed in (before + after[:1] + letter + after[1:], before + 2 * letter + after):
            return True
        if droppable and typed == before + after:
            return True
    return False


class CrawledNames(Protocol):
    """The catalog's knowledge of a connection's live tables, which is quicker than asking the engine."""

    def matching(self, caller: Caller, text: str, connection: str) -> list[TableName]: ...

    def similar(self, caller: Caller, text: str, connection: str) -> list[TableName]: ...

    def is_complete(self, caller: Caller) -> bool: ...


@dataclass(frozen=True, slots=True)
class TableMatch:
    """What a name that is no table as it stands may mean."""

    # The one table that a short name can mean. A read goes ahead with it.
    completion: TableName | None = None
    # The one table that a misspelt or misplaced name can mean. It is offered as a corrected call.
    correction: TableName | None = None
    # Best first.
    candidates: Sequence[TableName] = ()


@dataclass
class NameFinder:
    """Serves one call, and looks only among the names that its caller may see."""

    directory: Directory
    _crawled: CrawledNames

    @cached_property
    def _listing(self) -> tuple[list[TableName], list[str]]:
        return self.directory.all_tables()

    @property
    def all_tables(self) -> list[TableName]:
        return self._listing[0]

    @property
    def incomplete_catalogs(self) -> list[str]:
        """Those whose tables are not all in `all_tables`."""
        return self._listing[1]

    @cached_property
    def _nearby_schemas(self) -> list[tuple[str, str]]:
        """Those of the default catalog, which cost one quick query where listing every table may run out of time."""
        default = self.directory.default_catalog
        return [(default, schema) for schema in self.directory.schemas(default) or []] if default else []

    @cached_property
    def _schemas(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys([*self._nearby_schemas, *(table[:2] for table in self.all_tables)]))

    def match(self, parts: Sequence[str]) -> TableMatch:
        directory, text, short = self.directory, ".".join(parts), parts[-1]
        caller, connection = directory.caller, directory.connection.name
        known = self._allowed(self._crawled.matching(caller, text, connection))
        is_only_one = len(known) == 1 and self._crawled.is_complete(caller)
        if is_only_one and known[0][-len(parts) :] == tuple(parts) and directory.table(known[0]):
            return TableMatch(completion=known[0])
        known += self._allowed(self._crawled.similar(caller, text, connection))
        # The catalog may be behind, or still on its first crawl.
        listed = {directory.default_catalog, *(name.catalog for name in self.all_tables)} - {*self.incomplete_catalogs}
        names = list(dict.fromkeys([*self.all_tables, *(name for name in known if name.catalog not in listed)]))
        namesakes = [name for name in names if squash(name.table) == squash(short)]
        endings = [name for name in namesakes if [*map(squash, name[-len(parts) :])] == [*map(squash, parts)]]
        if len(endings) == 1 and directory.table(endings[0]):
            return TableMatch(completion=endings[0])
        if not namesakes and (stem := table_file_stem(text)):
            return self.match([plain_name(part) for part in stem.split(".")])
        return _closest(parts, [name for name in endings or namesakes or names if name != tuple(parts)])

    def schemas_named(self, name: str) -> list[tuple[str, str]]:
        """The default catalog's schema of that name, or else those of any catalog."""
        nearby = [scope for scope in self._nearby_schemas if squash(scope[1]) == squash(name)]
        return nearby or [scope for scope in self._schemas if squash(scope[1]) == squash(name)]

    def nearest_schemas(self, names: Sequence[str]) -> list[tuple[str, str]]:
        schemas = self._schemas
        close = [found for name in reversed(names) for found in nearest(name, (schema for _, schema in schemas))]
        exact = [scope for name in reversed(names) for scope in self.schemas_named(name)]
        return list(dict.fromkeys([*exact, *(scope for name in close for scope in schemas if scope[1] == name)]))

    def not_found(self, error: type[TacitError], what: str) -> TacitError:
        return HiddenOrMissing(what) if self.directory.caller.bound_to_tables else error(f"{what} does not exist.")

    def _allowed(self, names: Iterable[TableName]) -> list[TableName]:
        return [name for name in names if may_name(self.directory.caller, name)]


def _closest(parts: Sequence[str], names: Sequence[TableName]) -> TableMatch:
    def shared_scope(name: TableName) -> int:
        return len(set(name[:2]) & set(parts[:-1]))

    short_names = [name.table for name in names]
    same = respellings(parts[-1], short_names)
    close = list(dict.fromkeys([*same, *nearest(parts[-1], short_names, _MAX_CANDIDATES)]))
    ranked = sorted(
        (name for name in names if name.table in close), key=lambda name: (close.index(name.table), -shared_scope(name))
    )
    respelt = [name for name in ranked if name.table in same]
    most_shared = max(map(shared_scope, respelt), default=0)
    best = [name for name in respelt if shared_scope(name) == most_shared]
    return TableMatch(correction=best[0] if len(best) == 1 else None, candidates=ranked[:_MAX_CANDIDATES])
