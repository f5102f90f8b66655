"""Weighs a habit against what the catalog knows of its table. Fewer queries are needed where the rows agree."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from tacit.catalog.model.keys import looks_like_key, type_family
from tacit.catalog.model.types import Column, Observation, Table
from tacit.history.habits import FILTERS, Habit
from tacit.history.traits import TraitKind
from tacit.sql.fragments import parse_fragment
from tacit.sql.literals import COMPARISONS, constant_text, typed_value

# The longest code, in characters. Someone who filters on a word knows what it means.
_MAX_CODE_CHARS = 3


def weighed(habits: Sequence[Habit], table: Table) -> list[Habit]:
    """A table's habits, less those that too few queries share and those that another one says better."""
    kept: dict[tuple[str, ...], Habit] = {}
    shown = filter(None, (_weighed(habit, habits, table) for habit in habits))
    for habit in sorted(shown, key=lambda habit: not habit.is_strong):
        kept.setdefault(_subject(habit), habit)
    # A filter that only keeps a placeholder out of a total does not bind queries that leave the column alone.
    guarded = {habit.column for habit in kept.values() if habit.is_about_placeholders and habit.is_strong}
    return [habit for habit in kept.values() if habit.trait.kind not in FILTERS or habit.column not in guarded]


def weighed_join(habit: Habit, other: Table) -> Habit | None:
    """One query is enough if it passed over the other table's first key for a second one: nobody does by accident."""
    keys = [column.name.lower() for column in other.columns if column.unique]
    if habit.trait.detail[1] in keys[1:]:
        return replace(habit, is_strong=habit.is_prevalent, joined_table=other.name)
    return replace(habit, joined_table=other.name) if habit.is_common else None


def _weighed(habit: Habit, habits: Sequence[Habit], table: Table) -> Habit | None:
    kind, name, detail = habit.trait
    column = table.column(name)
    if column is None or (kind == TraitKind.LATEST and not all(map(table.column, detail))):
        return None
    habit = replace(habit, urn=table.urn, table=table.name)
    if kind == TraitKind.JOINS:
        # Which columns are keys may not have been known when the queries were read.
        return None if column.unique else habit
    observation = next((each for each in table.observations if _agrees(each, habit, column)), None)
    if kind == TraitKind.LATEST:
        others = [each.column for each in habits if each.trait.kind == kind]
        others += [each.column for each in table.observations if each.kind in ("versions", "change_feed")]
        habit = replace(habit, markers=tuple(dict.fromkeys(map(str.lower, others))))
    if observation and (observation.is_distinctive or (habit.is_common and habit.is_prevalent)):
        return replace(habit, is_strong=True, observation=observation)
    if kind == TraitKind.LISTS and not _groups_codes(column, detail):
        return None
    return habit if habit.is_strong or (habit.is_common and kind != TraitKind.ONE_DATE) else None


def _subject(habit: Habit) -> tuple[str, ...]:
    """Equal for habits that say the same in two ways."""
    if habit.is_about_placeholders:
        return TraitKind.GUARDS, habit.column
    return (habit.trait.kind,) if habit.trait.kind == TraitKind.LATEST else (habit.id,)


def _agrees(observation: Observation, habit: Habit, column: Column) -> bool:
    kind, name, detail = habit.trait
    if kind == TraitKind.LATEST:
        return "latest" in observation.rule and set(detail) == set(map(str.lower, observation.key))
    if observation.column.lower() != name:
        return False
    if observation.kind == "placeholder":
        return habit.is_about_placeholders and _leaves_out(habit, observation.rule["missing"][0], column)
    if observation.kind == "snapshot":
        return kind == TraitKind.ONE_DATE
    return kind in FILTERS and _keeps_same_rows(habit.condition, observation.rule.get("always", ""), column)


def _leaves_out(habit: Habit, placeholder: str, column: Column) -> bool:
    is_guard, [detail] = habit.trait.kind == TraitKind.GUARDS, habit.trait.detail
    return _passes(parse_fragment(detail if is_guard else f"x <> {detail}"), placeholder, column) is False


def _keeps_same_rows(condition: str, observed: str, column: Column) -> bool:
    """Also for a flag that is tested in other words, as `NOT deleted` is for `deleted <> true`."""
    if not observed:
        return False
    ours, theirs = parse_fragment(condition), parse_fragment(observed)
    if (value := constant_text(theirs.expression)) is None:
        return condition.lower() == observed.lower()
    return _passes(ours, value, column) is _passes(theirs, value, column)


def _passes(test: exp.Expr, value: str, column: Column) -> bool | None:
    """Whether a row with this value passes a test of its column against a constant. None for any other test."""
    if isinstance(test, exp.Column) or (isinstance(test, exp.Not) and isinstance(test.this, exp.Column)):
        return (value == "true") == isinstance(test, exp.Column)
    compare = COMPARISONS.get(type(test))
    constant = constant_text(test.expression) if compare else None
    left, right = typed_value(value, column.type), constant and typed_value(constant, column.type)
    return compare(left, right) if compare and left is not None and right is not None and constant else None


def _groups_codes(column: Column, listed: Sequence[str]) -> bool:
    """Not words or quantities, and not nearly all of the column's values, which is a way to leave out the rest."""
    is_coded = type_family(column.type) == "text" or looks_like_key(column)
    is_most = column.values is not None and len(column.values.values) - len(listed) < 2
    return is_coded and not is_most and all(len(value.strip("'")) <= _MAX_CODE_CHARS for value in listed)
