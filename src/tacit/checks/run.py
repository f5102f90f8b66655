"""Runs every check on a statement and turns what they find into warnings."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tacit.checks.beyond_coverage import beyond_coverage
from tacit.checks.broken_habit import broken_habit
from tacit.checks.broken_rule import broken_rule
from tacit.checks.context import CheckContext, Issue
from tacit.checks.day_boundary import day_boundary
from tacit.checks.definition_mismatch import definition_mismatch
from tacit.checks.deprecated_table import deprecated_table
from tacit.checks.join_fanout import join_fanout
from tacit.checks.precision_loss import precision_loss
from tacit.checks.unit import unit
from tacit.checks.unknown_value import unknown_value
from tacit.sql.parser import TooComplex
from tacit.sql.quoting import splice

logger = logging.getLogger(__name__)

Check = Callable[[CheckContext], Iterable[Issue]]

CHECKS: tuple[Check, ...] = (
    deprecated_table,
    broken_rule,
    unknown_value,
    beyond_coverage,
    definition_mismatch,
    unit,
    join_fanout,
    broken_habit,
    day_boundary,
    precision_loss,
)
"""A check's name is its warnings' code. The gravest come first."""

MAX_PER_CODE = 5
_MAX_MENDED = 20
MAX_CORRECTED_CHARS = 6000


@dataclass(frozen=True)
class Checked:
    warnings: tuple[dict[str, Any], ...] = ()
    unchecked: tuple[str, ...] = ()
    """The codes whose checks could not be completed."""


def run_checks(context: CheckContext) -> Checked:
    warnings: list[dict[str, Any]] = []
    unchecked = []
    exhausted = False
    for check in CHECKS:
        try:
            if exhausted:
                raise TooComplex
            warnings += _warnings(check.__name__, list(islice(check(context), _MAX_MENDED)), context.statement.text)
        except (TooComplex, RecursionError):
            exhausted = True
            unchecked.append(check.__name__)
        except Exception as error:
            # The statement's text is its caller's alone, and an error's message may quote it.
            logger.error("The %s check failed with %s", check.__name__, type(error).__name__)
            unchecked.append(check.__name__)
    # Corrections are whole statements, and must not crowd the warnings themselves out of a result.
    room = MAX_CORRECTED_CHARS
    for warning in warnings:
        room -= len(warning.get("corrected_sql", ""))
        if room < 0:
            warning.pop("corrected_sql", None)
    return Checked(tuple(warnings), tuple(unchecked))


def _warnings(code: str, mistakes: list[Issue], sql: str) -> list[dict[str, Any]]:
    """The corrected statement fixes every mistake of its code, so that the agent needs only one of them."""
    # Mistakes that can only be fixed together share one list.
    edits = [edit for own in {id(each.edits): each.edits for each in mistakes}.values() for edit in own or ()]
    corrected = splice(sql, edits).strip() if edits else ""
    distinct = {mistake.message: mistake for mistake in mistakes}
    return [
        {
            "code": code,
            "message": mistake.message,
            "evidence": mistake.evidence,
            **mistake.details,
            **({"corrected_sql": corrected} if corrected and mistake.edits else {}),
        }
        for mistake in list(distinct.values())[:MAX_PER_CODE]
    ]
