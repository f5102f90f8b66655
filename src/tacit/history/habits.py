"""Finds what most independent queries on a table have in common."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from tacit.catalog.model.definitions import Kind, StoredDefinition
from tacit.catalog.model.facets import digest_of
from tacit.catalog.model.types import Observation
from tacit.history.traits import Trait, TraitKind
from tacit.references import quote_identifier
from tacit.sql.fragments import columns_in

MIN_USERS = 3
"""What comes from the audit log is used only where this many users share it."""

FILTERS = (TraitKind.EXCLUDES, TraitKind.ONLY, TraitKind.IS_NULL, TraitKind.CONDITION)

_STRONG_SHARE = Fraction(3, 5)
_STRONG_COUNT = 3
_MAX_CANDIDATES = 40
_MAX_HABITS = 20
_UNKNOWN_AUTHOR = digest_of("")
_PLACEHOLDERS = (TraitKind.NULLS_OUT, TraitKind.GUARDS)
# No question asks for these, so whoever wrote one knew something of the table.
_TECHNIQUES = (TraitKind.SCALES, TraitKind.NULLS_OUT, TraitKind.JOINS, TraitKind.LATEST)
_HABITUAL = (*FILTERS, *_TECHNIQUES, TraitKind.GUARDS, TraitKind.LISTS, TraitKind.ONE_DATE)
_SETTLED_BY: dict[str, tuple[Kind, ...]] = {
    TraitKind.SCALES: ("unit",),
    TraitKind.JOINS: ("joins",),
    TraitKind.LISTS: ("codes", "segment"),
}
# Keeping certain rows is often just what a question asked for; leaving some out seldom is.
_SELECTIONS = (TraitKind.ONLY, TraitKind.CONDITION, TraitKind.GUARDS)


class TableRead(NamedTuple):
    """What one author's runs of one shape all did with a table."""

    query_id: str
    author: str
    is_imported: bool
    spelling: str
    traits: frozenset[Trait]


@dataclass(frozen=True)
class Habit:
    """`followed` of the `of` independent queries that could have had the trait do have it. Nobody has reviewed it."""

    trait: Trait
    followed: int
    of: int
    is_strong: bool
    """Whether breaking it draws a warning."""
    keeps_null: bool = False
    is_common: bool = True
    """Whether several queries, and most, follow it. Otherwise it counts only where the table's rows agree."""
    urn: str = ""
    table: str = ""
    joined_table: str = ""
    observation: Observation | None = None
    """What the table's rows show that agrees with it."""
    markers: tuple[str, ...] = ()
    """For the latest row: the other columns by which it may be found."""

    @property
    def id(self) -> str:
        """The same for as long as the habit is, however its counts change."""
        return digest_of(self.urn, self.trait.kind, self.trait.column, *self.trait.detail)

    @property
    def column(self) -> str:
        return self.trait.column

    @property
    def is_prevalent(self) -> bool:
        return self.followed >= _STRONG_SHARE * self.of

    @property
    def is_about_placeholders(self) -> bool:
        return self.trait.kind in _PLACEHOLDERS

    @property
    def condition(self) -> str:
        """For a filter, the rows that it keeps."""
        kind, name, detail = self.trait.kind, quote_identifier(self.column), self.trait.detail
        if kind == TraitKind.EXCLUDES:
            if self.keeps_null:
                return f"{name} IS DISTINCT FROM {detail[0]}"
            return {"TRUE": f"NOT {name}", "FALSE": name}.get(detail[0], f"{name} <> {detail[0]}")
        if kind == TraitKind.ONLY:
            return f"{name} = {detail[0]}" if len(detail) == 1 else f"{name} IN ({', '.join(detail)})"
        if kind == TraitKind.IS_NULL:
            return f"{name} IS NULL"
        return detail[0] if kind in (TraitKind.CONDITION, TraitKind.GUARDS) else ""

    @property
    def rule(self) -> dict[str, Any] | None:
        """The same as an entry of `definitions`. A scaling has none, since it does not say which unit is meant."""
        kind, column, detail = self.trait
        forms: dict[str, dict[str, Any]] = {
            TraitKind.ONE_DATE: {"snapshot": column},
            TraitKind.LATEST: {"latest": {"key": list(detail), "by": column}},
        }
        if kind == TraitKind.NULLS_OUT:
            forms[kind] = {"column": column, "missing": [_plain_value(detail[0])]}
        elif kind == TraitKind.GUARDS:
            forms[kind] = dict(self.observation.rule) if self.observation else {"column": column, "always": detail[0]}
        elif kind == TraitKind.LISTS:
            codes = [str(_plain_value(value)) for value in detail]
            forms[kind] = {"column": column, "codes": dict.fromkeys(codes, f"group {'/'.join(codes)}")}
        elif kind == TraitKind.JOINS:
            forms[kind] = {"column": column, "joins": f"{self.joined_table}.{detail[1]}"}
        elif self.condition:
            forms[kind] = {"always": self.condition}
        return {"table": self.table, **forms[kind]} if kind in forms else None

    @property
    def summary(self) -> str:
        """The habit with its evidence, as a sentence."""
        (kind, column, detail), table = self.trait, self.table.rpartition(".")[2]
        queries = f"{self.followed} of {self.of} past queries"
        if kind == TraitKind.SCALES:
            factor = Fraction(detail[0])
            step = (
                f"multiply it by {float(factor):.10g}" if abs(factor) > 1 else f"divide it by {float(1 / factor):.10g}"
            )
            return f"{queries} that sum or average {table}.{column} {step}."
        if kind == TraitKind.NULLS_OUT:
            return f"{queries} that sum or average {table}.{column} take {detail[0]} as missing."
        if kind == TraitKind.GUARDS:
            return f"{queries} that filter or total {table}.{column} keep only the rows where {self.condition}."
        if kind == TraitKind.LISTS:
            return f"{queries} that test {table}.{column} for one of {', '.join(detail)} take them all together."
        if kind == TraitKind.JOINS:
            other = self.joined_table.rpartition(".")[2]
            return f"{queries} that join {table}.{column} to {other} use {other}.{detail[1]}."
        if kind == TraitKind.LATEST:
            return f"{queries} on {table} take only the latest row of each {', '.join(detail)}, by {column}."
        if kind == TraitKind.ONE_DATE:
            return f"{queries} on {table} read one {column} at a time."
        if kind == TraitKind.EXCLUDES:
            return f"{queries} on {table} leave out the rows where {column} = {detail[0]}."
        return f"{queries} on {table} keep only the rows where {self.condition}."

    def is_settled_by(self, definitions: Iterable[StoredDefinition]) -> bool:
        """Whether a reviewed rule or unit already speaks of this, whether or not it agrees."""
        kinds = _SETTLED_BY.get(self.trait.kind, ("always", "missing", "latest", "snapshot"))
        return any(
            self.column in (rule.column.lower(), *rule.markers, *(columns_in(rule.sql) if rule.sql else ()))
            or rule.kind == self.trait.kind == TraitKind.LATEST
            for stored in definitions
            if (rule := stored.definition).urn == self.urn and rule.kind in kinds and not stored.missing
        )

    def to_stored(self) -> list[Any]:
        return [self.trait, self.followed, self.of, self.is_strong, self.keeps_null, self.is_common]

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Habit":
        return cls(stored_trait(stored[0]), *stored[1:])


def stored_trait(stored: Sequence[Any]) -> Trait:
    return Trait(stored[0], stored[1], tuple(stored[2]))


def independent(reads: Iterable[TableRead]) -> int:
    """An author counts once for each shape, and authors who ran the very same text count once together."""
    return len({(read.query_id, read.spelling) for read in reads})


def usable(reads: Collection[TableRead]) -> Collection[TableRead]:
    """Of reads that have something in common, those that may be counted."""
    is_shared = len({read.author for read in reads if not read.is_imported}) >= MIN_USERS
    return reads if is_shared else [read for read in reads if read.is_imported]


def habits_among(reads: Collection[TableRead]) -> list[Habit]:
    """The best supported first."""
    alike: dict[frozenset[Trait], list[TableRead]] = defaultdict(list)
    for read in reads:
        alike[read.traits].append(read)
    counts = Counter(trait for read in reads for trait in read.traits if _may_be_habit(trait))
    candidates = sorted(counts, key=lambda trait: (-counts[trait], trait))
    habits = [habit for trait in candidates[:_MAX_CANDIDATES] for habit in _habit(trait, alike)]
    # Keeping only some values implies leaving out the others, which need not be said as well.
    narrowed = {habit.column for habit in habits if habit.trait.kind == TraitKind.ONLY and habit.is_strong}
    habits = [habit for habit in habits if habit.trait.kind != TraitKind.EXCLUDES or habit.column not in narrowed]
    habits.sort(key=lambda habit: (not habit.is_strong, not habit.is_common, -habit.followed, habit.trait))
    return habits[:_MAX_HABITS]


def breaks(traits: frozenset[Trait], trait: Trait) -> bool:
    """A query that uses the column of an exclusion in another way is taken to be about the rows left out."""
    is_about = trait.kind in (TraitKind.EXCLUDES, TraitKind.IS_NULL) and Trait(TraitKind.USES, trait.column) in traits
    return _could_have(traits, trait) and not (is_about or _has(traits, trait))


def _may_be_habit(trait: Trait) -> bool:
    return trait.kind in _HABITUAL and (trait.kind != TraitKind.LISTS or len(trait.detail) > 1)


def _habit(trait: Trait, alike: dict[frozenset[Trait], list[TableRead]]) -> Iterator[Habit]:
    stating = usable(
        [read for traits, reads in alike.items() if trait in traits and _could_have(traits, trait) for read in reads]
    )
    # Private calls that follow the habit are left out with those that don't, so as not to tilt its share.
    with_calls = any(not read.is_imported for read in stating)

    def those(test: Callable[[frozenset[Trait]], bool]) -> list[TableRead]:
        chosen = (reads for traits, reads in alike.items() if _could_have(traits, trait) and test(traits))
        return [read for reads in chosen for read in reads if read.is_imported or with_calls]

    following = those(lambda traits: _has(traits, trait))
    followed, broken = independent(following), independent(those(lambda traits: breaks(traits, trait)))
    # Queries about the column say nothing either way, but where they are the rule there is no habit.
    if not stating or followed < broken or 3 * followed < independent(those(lambda _: True)):
        return
    is_common, authors = independent(stating) > 1 and followed > broken, {read.author for read in following}
    if trait.kind in _SELECTIONS:
        is_personal = len(authors) == 1 and _UNKNOWN_AUTHOR not in authors
        is_enough = len({read.query_id for read in following}) >= _STRONG_COUNT and not is_personal
    else:
        is_enough = followed >= _STRONG_COUNT or (not broken and (len(authors) > 1 or trait.kind in _TECHNIQUES))
    if trait.kind == TraitKind.ONE_DATE:
        # Asking about one day is common on any table. Asking for the last one that there is, is not.
        last = independent(those(lambda traits: Trait(TraitKind.LAST_DATE, trait.column) in traits))
        is_common, is_enough = is_common or last > 0, is_enough and last > 1
    if trait.kind == TraitKind.GUARDS:
        # A bound that comes without a total of its column is a filter on the whole table.
        totalling = [read for read in following if Trait(TraitKind.TOTALS, trait.column) in read.traits]
        is_common &= independent(totalling) >= _STRONG_SHARE * followed
    keeps_null = any(Trait(TraitKind.KEEPS_NULL, trait.column) in read.traits for read in stating)
    habit = Habit(trait, followed, followed + broken, False, keeps_null, is_common)
    yield replace(habit, is_strong=is_common and is_enough and habit.is_prevalent)


def _could_have(traits: frozenset[Trait], trait: Trait) -> bool:
    if trait.kind in (TraitKind.SCALES, TraitKind.NULLS_OUT):
        return Trait(TraitKind.TOTALS, trait.column) in traits
    if trait.kind == TraitKind.GUARDS:
        return trait in traits or Trait(TraitKind.TOTALS, trait.column) in traits
    if trait.kind == TraitKind.LISTS:
        return not _listed(traits, trait.column).isdisjoint(trait.detail)
    if trait.kind == TraitKind.ONE_DATE:
        return trait in traits or Trait(TraitKind.ADDS) in traits
    if trait.kind == TraitKind.JOINS:
        return any(own[:2] == trait[:2] and own.detail[0] == trait.detail[0] for own in traits)
    return Trait(TraitKind.PEEK) not in traits


def _has(traits: frozenset[Trait], trait: Trait) -> bool:
    """Outright, or by something that implies it."""
    if trait in traits:
        return True
    if trait.kind == TraitKind.ONE_DATE:
        return Trait(TraitKind.BY_DATE, trait.column) in traits
    if trait.kind == TraitKind.LISTS:
        return _listed(traits, trait.column).issuperset(trait.detail)
    if trait.kind == TraitKind.LATEST:
        return any(own.kind == trait.kind and set(own.detail) >= set(trait.detail) for own in traits)
    if trait.kind in _PLACEHOLDERS and any(
        own.kind in _PLACEHOLDERS and own.kind != trait.kind and own.column == trait.column for own in traits
    ):
        return True
    kept = [set(own.detail) for own in traits if own[:2] == (TraitKind.ONLY, trait.column)]
    if trait.kind == TraitKind.ONLY:
        return any(values <= set(trait.detail) for values in kept)
    if trait.kind in (TraitKind.EXCLUDES, TraitKind.NULLS_OUT):
        return trait._replace(kind=TraitKind.EXCLUDES) in traits or any(
            trait.detail[0] not in values for values in kept
        )
    return False


def _listed(traits: frozenset[Trait], column: str) -> set[str]:
    return {value for own in traits if own[:2] == (TraitKind.LISTS, column) for value in own.detail}


def _plain_value(sql: str) -> str | int | float:
    if sql.endswith("'"):
        return sql[sql.index("'") + 1 : -1].replace("''", "'")
    try:
        return int(sql) if sql.lstrip("-").isdigit() else float(sql)
    except ValueError:
        return sql
