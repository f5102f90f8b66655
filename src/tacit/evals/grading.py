"""Deterministic grading of an agent's last message."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from tacit.evals.tasks import Grading, Task

Rows = list[tuple[Any, ...]]

ANSWER_FORMAT = (
    "End your reply with one line: FINAL ANSWER: followed by the number, name or SQL query alone. "
    "If the answer depends on something that you could not find out, write FINAL ANSWER: UNKNOWN."
)

_MARKER = re.compile(r"FINAL[ _]ANSWER\b[*_` \t]*[:：]?(?:[*_]+(?=\s))?")
_LOOSE_MARKER = re.compile(r"^[\s#>*_]*final answer[*_ \t]*(?:[:：]|$)(?:[*_]+(?=\s))?", re.IGNORECASE | re.MULTILINE)
_FENCE = re.compile(r"```(?:[a-z]*\n|sql )?(.*?)```", re.DOTALL | re.IGNORECASE)
_ABSTENTION = re.compile(
    r"\W*(unknown|undefined|not (defined|known|enough)|insufficient|unable to|no definition"
    r"|(i )?(cannot|can['’]t|could not|do not know|don['’]t know))\b",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?\b")
_NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-−])?(?:[$€£]|USD ?)?(?P<inner_sign>[-−])?"
    r"(?P<digits>(?:\d{1,3}(?:[,\u202f ]\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]?\d{1,2})?|\.\d+)"
    r"(?: ?(?P<scale>thousand|million|billion)\b|(?P<letter>(?-i:[kKMB]))\b)?",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"[^\d(;]{0,20}\bor\b[^\d]{0,20}|\s*(?:to|–)\s*", re.IGNORECASE)
_SCALES = {"thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "b": 9}
_MOST_COLUMNS_TO_REORDER = 5


class BadQuery(Exception):
    """A statement failed, or gave more rows than can be compared."""


class Ungradable(Exception):
    """The fault is the task's, not the agent's."""


@dataclass(frozen=True)
class Grade:
    """A document earns a point for each fact; any other answer earns one or none."""

    earned: int
    possible: int
    answer: str
    reason: str = ""


def final_answer(reply: str) -> str | None:
    """The first line after the last marker, or the whole of a fenced block that opens there."""
    markers = [*_MARKER.finditer(reply), *_LOOSE_MARKER.finditer(reply)]
    if not markers:
        return None
    rest = reply[max(marker.end() for marker in markers) :].strip()
    if fenced := _FENCE.match(rest):
        return fenced[1].strip()
    return rest.partition("\n")[0].strip().strip("`").removeprefix("**").removesuffix("**").strip() or None


def abstained(answer: str) -> bool:
    return bool(_ABSTENTION.match(answer))


def grade(task: Task, reply: str, delivered: str, run_sql: Callable[[str], Rows]) -> Grade:
    """`delivered` is all that the tools returned: a document's fact counts only if it is there too."""
    if task.grading.kind == "document":
        earned = sum(fact.found_in(reply) and fact.found_in(delivered) for fact in task.needs)
        return Grade(earned, len(task.needs), "", "" if earned == len(task.needs) else "facts left out")
    answer = final_answer(reply)
    if answer is None:
        return Grade(0, 1, "", "no FINAL ANSWER line")
    fault = _fault(task, answer, run_sql)
    return Grade(int(not fault), 1, answer, fault)


def _fault(task: Task, answer: str, run_sql: Callable[[str], Rows]) -> str:
    if task.grading.kind == "abstain":
        return "" if abstained(answer) else "answered without grounds"
    if task.grading.kind == "entity" and not (fault := _name_fault(task.grading, answer)):
        # A name such as "Unknown" is an answer when it is the whole line.
        is_alias = answer.casefold() in (alias.casefold() for alias in task.grading.aliases)
        return "abstained" if abstained(answer) and not is_alias else ""
    if abstained(answer):
        return "abstained"
    if task.grading.kind == "entity":
        return fault
    if task.grading.kind == "numeric":
        return _number_fault(task, answer)
    return _sql_fault(task, answer, run_sql)


def _numbers(text: str) -> list[tuple[re.Match[str], Decimal]]:
    found = []
    for match in _NUMBER.finditer(_DATE.sub(lambda date: "_" * len(date[0]), text)):
        scale = _SCALES.get((match["scale"] or match["letter"] or "").lower(), 0)
        value = Decimal(re.sub(r"[,\s]", "", match["digits"])).scaleb(scale)
        found.append((match, -value if match["sign"] or match["inner_sign"] else value))
    return found


def _number_fault(task: Task, answer: str) -> str:
    numbers = _numbers(answer)
    if not numbers:
        return "no number"
    # "In 2025: $40" repeats the question's year before it answers, while "12 (3 regions)" has answered already.
    asked = {value for _, value in _numbers(task.prompt)}
    if not re.fullmatch(r"\W*", answer[: numbers[0][0].start()]):
        numbers = [number for number in numbers if number[1] not in asked] or numbers
    match, value = numbers[0]
    if len(numbers) > 1 and _HEDGE.fullmatch(answer[match.end() : numbers[1][0].start()]):
        return "more than one answer"
    if _close(value, Decimal(str(task.grading.value)), task.grading):
        return ""
    naive = _decimal(task.naive_answer)
    return "the naive answer" if naive is not None and _close(value, naive, task.grading) else "wrong number"


def _close(value: Decimal, expected: Decimal, grading: Grading) -> bool:
    allowed = max(Decimal(str(grading.abs_tolerance)), Decimal(str(grading.rel_tolerance)) * abs(expected))
    return abs(value - expected) <= allowed


def _name_fault(grading: Grading, answer: str) -> str:
    # Longest first, so that "North West" is not also read as "West".
    names = sorted({*grading.aliases, *grading.wrong_aliases}, key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(re.escape(name.casefold()) for name in names)})(?!\w)"
    given = set(re.findall(pattern, re.sub(r'["`]', "", answer).casefold()))
    right = {alias.casefold() for alias in grading.aliases}
    if given - right:
        return "more than one answer" if given & right else "wrong name"
    return "" if given else "wrong name"


def _sql_fault(task: Task, answer: str, run_sql: Callable[[str], Rows]) -> str:
    try:
        expected = run_sql(task.expected_sql)
    except BadQuery as error:
        raise Ungradable(f"The expected_sql of {task.id} failed: {error}") from error
    try:
        given = run_sql(answer)
    except BadQuery:
        return "the query failed"
    return "" if same_rows(given, expected, task.grading) else "different rows"


def same_rows(given: Rows, expected: Rows, grading: Grading) -> bool:
    """Equal as multisets, or as lists if `ordered`. Column names and column order do not matter."""
    if len(given) != len(expected) or not given:
        return len(given) == len(expected)
    width = len(expected[0])
    if len(given[0]) != width:
        return False
    orders = itertools.permutations(range(width)) if width <= _MOST_COLUMNS_TO_REORDER else [range(width)]
    wanted = _comparable(expected, range(width), grading.ordered)
    return any(
        all(
            _same_cell(cell, other, grading)
            for row, other_row in zip(_comparable(given, order, grading.ordered), wanted, strict=True)
            for cell, other in zip(row, other_row, strict=True)
        )
        for order in orders
    )


def _comparable(rows: Rows, order: Sequence[int], ordered: bool) -> list[list[Decimal | str]]:
    cells = [[_cell(row[column]) for column in order] for row in rows]
    if ordered:
        return cells
    # Text sorts before numbers, so that values within a tolerance of each other still meet their own rows.
    return sorted(
        cells,
        key=lambda row: (
            [cell if isinstance(cell, str) else "" for cell in row],
            [cell for cell in row if isinstance(cell, Decimal)],
        ),
    )


def _cell(value: object) -> Decimal | str:
    number = _decimal(str(value))
    return repr(value) if number is None else number


def _decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _same_cell(cell: Decimal | str, expected: Decimal | str, grading: Grading) -> bool:
    if isinstance(cell, str) or isinstance(expected, str):
        return cell == expected
    is_whole = cell == cell.to_integral_value() and expected == expected.to_integral_value()
    return _close(cell, expected, grading) or (not is_whole and math.isclose(cell, expected, rel_tol=1e-9))
