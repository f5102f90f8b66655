"""A table is read in a way that most of its past queries avoid."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition, StoredDefinition, parse_definitions
from tacit.catalog.model.units import is_conversion
from tacit.checks.broken_rule import breaches_of
from tacit.checks.context import CheckContext, Issue
from tacit.history.habits import Habit
from tacit.history.traits import TraitKind, scalings
from tacit.text.output import clean

_UNREVIEWED = "That is an unreviewed habit, not a rule: follow it unless the question differs."


def broken_habit(context: CheckContext) -> Iterator[Issue]:
    """A habit is checked as the rule that it would be, so the same forms of a query meet both."""
    habits = {
        habit.id: habit for habit in context.habits if habit.is_strong and not habit.is_settled_by(context.definitions)
    }
    rules = [StoredDefinition(id_, _as_rule(habit)) for id_, habit in habits.items() if habit.rule]
    if rules:
        for rule, issue in breaches_of(replace(context, definitions=[*context.definitions, *rules]), rules):
            yield replace(_issue(habits[rule.reference]), edits=issue.edits)
    for habit in habits.values():
        if habit.trait.kind == TraitKind.SCALES and _totals_unscaled(context, habit):
            yield _issue(habit)


def _issue(habit: Habit) -> Issue:
    seen = f" The table's rows show: {habit.observation.text}." if habit.observation else ""
    return Issue(
        clean(f"{habit.summary} This query does not.{seen} {_UNREVIEWED}"), habit.urn, details={"reviewed": False}
    )


def _as_rule(habit: Habit) -> SqlDefinition:
    [rule] = parse_definitions(habit.rule)
    return replace(
        rule,
        urn=habit.urn,
        target_urn=habit.trait.detail[0] if rule.kind == "joins" else "",
        markers=habit.markers,
        grain=habit.observation.grain if habit.observation else "",
    )


def _totals_unscaled(context: CheckContext, habit: Habit) -> bool:
    """A stated unit has its own check."""
    if habit.column in context.units[habit.urn]:
        return False
    factors = {
        factor
        for node in context.tracer.nodes(exp.Column)
        if (known := context.column(node)) and (known.table.urn, known.name) == (habit.urn, habit.column)
        for factor in scalings(context.tracer, node)
    }
    usual = Fraction(habit.trait.detail[0])
    # `/ 60` converts plain minutes, and is no way from five-minute steps to any unit. Other factors are trusted.
    return bool(factors) and all(
        factor == 1 or (is_conversion(factor) and not is_conversion(factor / usual)) for factor in factors
    )
