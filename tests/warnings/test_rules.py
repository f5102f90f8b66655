"""Rules on tables: validated when saved, shown with their table, and checked on every query."""

import pytest

from tacit.catalog.model.definitions import parse_definitions
from tacit.errors import InvalidArguments

FORMS = [
    {"table": "t", "always": "kind <> 'test'", "note": "Staff try things out."},
    {"table": "t", "snapshot": "day"},
    {"table": "t", "latest": {"key": ["id"], "by": "version"}},
    {"table": "t", "column": "age", "missing": ["-1", ""]},
    {"table": "t", "column": "maker", "joins": "s.makers.code"},
    {"table": "t", "column": "state", "codes": {"1": "open", "2": "closed"}},
]


@pytest.mark.parametrize("source", FORMS)
def test_a_rule_is_written_back_as_it_was_given(source):
    [rule] = parse_definitions(source)

    assert rule.is_rule
    assert rule.to_source() == source


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"latest": "version"}, "{key: [COLUMN], by: COLUMN}"),
        ({"latest": {"key": [], "by": "version"}}, "{key: [COLUMN], by: COLUMN}"),
        ({"missing": [0]}, "{table, column, missing: [VALUE]}"),
        ({"column": "age", "missing": [None]}, "number or text"),
        ({"column": "maker", "joins": "makers"}, "TABLE.COLUMN"),
        ({"column": "state", "codes": ["open"]}, "{VALUE: MEANING}"),
        ({"always": "a > 1", "filter": "b > 1"}, "{table, always: CONDITION}"),
        ({"always": "a > 1", "snapshot": "day"}, "only one"),
    ],
)
def test_a_malformed_rule_is_refused_with_its_form(source, cause):
    with pytest.raises(InvalidArguments) as refusal:
        parse_definitions({"table": "t", **source})

    assert cause in refusal.value.message
