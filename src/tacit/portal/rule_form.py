"""A rule on a table as a form holds it: a kind, a column, a value and a reason, all text."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from tacit.catalog.model.definitions import RULE_KINDS, SqlDefinition
from tacit.errors import InvalidArguments


def rule_fields(rule: SqlDefinition) -> dict[str, str]:
    values = {
        "always": rule.sql,
        "latest": _joined(rule.key),
        "missing": _joined(rule.values),
        "joins": f"{rule.target}.{rule.target_column}",
        "codes": "\n".join(f"{code} = {meaning}" for code, meaning in zip(rule.values, rule.meanings, strict=False)),
    }
    return {"kind": rule.kind, "on": rule.column, "value": values.get(rule.kind, ""), "why": rule.note}


def rule_source(table: str, fields: Mapping[str, str]) -> dict[str, Any]:
    """As an entry of `definitions`."""
    kind, column, value = fields["kind"], fields["on"], fields["value"]
    if kind not in RULE_KINDS:
        raise InvalidArguments("Choose the kind of rule.")
    if not column and kind != "always":
        raise InvalidArguments("Choose the column that the rule is about.")
    if not value and kind != "snapshot":
        raise InvalidArguments("The rule needs a value.", hint="The example under the field shows its form.")
    stated: dict[str, Any] = {"column": column, kind: value}
    match kind:
        case "snapshot":
            stated = {kind: column}
        case "latest":
            stated = {kind: {"key": _split(value), "by": column}}
        case "missing":
            stated[kind] = _split(value)
        case "codes":
            pairs = [line.partition("=") for line in value.splitlines() if line.strip()]
            if not all(meaning.strip() for _, _, meaning in pairs):
                raise InvalidArguments("Each code needs its meaning.", hint="Write one on each line, as A = active.")
            stated[kind] = {code.strip(): meaning.strip() for code, _, meaning in pairs}
    return {"table": table, **stated, "note": fields["why"]}


def _joined(values: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(values)
    return line.getvalue().strip()


def _split(text: str) -> list[str]:
    try:
        return [value.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for value in row]
    except csv.Error as error:
        raise InvalidArguments(f"The list of values can't be read: {error}.") from None
