"""A table is read against one of its rules."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from tacit.catalog.model.definitions import Kind, SqlDefinition, StoredDefinition, rules_among
from tacit.checks.context import CheckContext, Issue
from tacit.checks.rules import rows, values
from tacit.checks.rules.breach import Breach, fix_together
from tacit.checks.rules.scans import Scan, Scans
from tacit.text.output import clean

_CHECKS: dict[Kind, Callable[[Scan, SqlDefinition], Iterable[Breach]]] = {
    "always": rows.always,
    "snapshot": rows.snapshot,
    "latest": rows.latest,
    "missing": values.missing,
    "joins": values.joins,
    "codes": values.codes,
}
_MAX_BREACHES = 20


def broken_rule(context: CheckContext) -> Iterator[Issue]:
    rules = rules_among(context.definitions, {urn for table in context.tables.values() for urn in table.urns})
    for _, issue in breaches_of(context, rules):
        yield issue


def breaches_of(context: CheckContext, rules: Sequence[StoredDefinition]) -> list[tuple[StoredDefinition, Issue]]:
    """Each rule that the statement breaks, once for each place. The issues share one list of edits."""
    scans = Scans(context)
    every = (
        (stored, breach)
        for stored in rules
        for scan in scans.of(stored.definition.urn)
        for breach in _CHECKS[stored.definition.kind](scan, stored.definition)
    )
    found = list(islice(every, _MAX_BREACHES))
    edits, fixed = fix_together(context, [breach for _, breach in found])
    return [
        (
            stored,
            Issue(
                clean(f"{breach.message} {stored.definition.note}".strip()),
                stored.reference,
                edits if any(breach is each for each in fixed) else None,
                {"rule": stored.definition.kind},
            ),
        )
        for stored, breach in found
    ]
