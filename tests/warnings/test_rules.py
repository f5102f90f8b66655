"""Rules on tables: validated when saved, shown with their table, and checked on every query."""

import json

import pytest

from tacit.catalog.model.definitions import parse_definitions
from tacit.errors import InvalidArguments
from tests.enrichment.ferries import codes, import_pages, succeeds
from tests.warnings.orchard import data_folder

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


PAGE = """---
title: Reading the books
definitions:
  - {table: orders, always: "channel <> 'trial'", note: Trials are never shipped.}
  - {table: orders, column: rating, missing: [0]}
  - {table: orders, column: grower_no, joins: growers.grower_no}
  - {table: stock, snapshot: counted_on}
  - {table: contracts, latest: {key: [contract_no], by: revision}}
---
How to read the tables.
"""


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    personas = {"outsider": {"tables": {"deny": ["orchard.main.contracts"]}}}
    server = serve_for_module(None, data=data_folder(tmp_path_factory.mktemp("data")), personas=personas)
    succeeds(import_pages(server, books=PAGE))
    server.settle()
    return server


def rows(server, sql):
    result = server.ok("trino_query", sql=sql)
    assert codes(result) == []
    return [list(row.values()) for row in result["rows"]]


@pytest.mark.parametrize(
    ("naive", "right"),
    [
        ("SELECT sum(crates) FROM orders", [[35]]),
        ("SELECT avg(rating) FROM orders", [[3.5]]),
        ("SELECT sum(crates) FROM stock", [[110]]),
        ("SELECT sum(c.price) FROM contracts c", [[320]]),
        (
            "SELECT county, sum(crates) FROM growers LEFT JOIN orders o ON o.grower_no = grower_id "
            "GROUP BY 1 ORDER BY 1",
            [["Devon", 10], ["Kent", 25]],
        ),
    ],
)
def test_the_corrected_statement_gives_the_right_answer(server, naive, right):
    warning = server.ok("trino_query", sql=naive)["warnings"][0]

    assert warning["code"] == "broken_rule"
    assert rows(server, warning["corrected_sql"]) == right


@pytest.mark.parametrize(
    ("sql", "right"),
    [
        ("SELECT sum(crates) FROM stock WHERE counted_on BETWEEN DATE '2024-02-01' AND DATE '2024-02-29'", 70),
        ("SELECT sum(price) FROM contracts WHERE ended_on IS NULL", 320),
        ("SELECT count(DISTINCT contract_no) FROM contracts WHERE buyer = 'Ash'", 1),
    ],
)
def test_a_form_that_the_data_makes_equivalent_is_quiet(server, sql, right):
    assert rows(server, sql) == [[right]]


def test_rules_come_with_their_table(server):
    line = "always filter on channel <> 'trial' (Trials are never shipped.)"
    found = json.dumps(server.ok("search", intent="crates in orders by the county of growers"))

    assert f"Rule: {line}" in found
    assert "orders.grower_no = growers.grower_no" in found
    assert f"orders: {line}" in server.ok("trino_query", sql="SELECT channel FROM orders")["rules"]
    assert "a full snapshot for each counted_on" in json.dumps(server.ok("fetch", reference="orchard.main.stock"))


def test_a_rule_is_hidden_with_the_page_that_states_it(server):
    def shows(text, table, user):
        results = [server.ok("search", intent=table, user=user), server.ok("fetch", reference=table, user=user)]
        results.append(server.ok("trino_query", sql=f"SELECT count(*) FROM {table}", user=user))
        return [text in json.dumps(result) for result in results]

    assert shows("never shipped", "orchard.main.orders", "outsider") == [False] * 3

    for rows_claimed, is_shown in ((1, True), (2, False)):
        check = {"sql": "SELECT count(*) FROM orchard.main.orders_2019", "expect": {"equals": rows_claimed}}
        properties = {"check": check, "definitions": [{"table": "orders_2019", "always": "crates < 77"}]}
        succeeds(import_pages(server, archive=f"---\n{json.dumps(properties)}\n---\nThe old order book.\n"))
        server.cli("check")
        assert shows("crates < 77", "orchard.main.orders_2019", "analyst") == [is_shown] * 3


def test_a_join_rule_is_the_catalogs_first_join_from_either_side(server):
    catalog, caller = server.app.catalog.catalog, server.caller()
    for name in ("orders", "growers"):
        first = catalog.joins(caller, [catalog.require(caller, name).urn])[0]
        assert (first.condition, first.source) == ("orders.grower_no = growers.grower_no", "declared")


def test_lint_reports_a_broken_rule(server, tmp_path):
    (tmp_path / "report.sql").write_text("SELECT count(*) FROM orchard.main.contracts")

    result = server.cli("lint", tmp_path / "report.sql")

    assert (result.exit_code, "broken_rule: contracts keeps old versions" in result.output) == (1, True)


def test_a_captured_rule_holds_for_its_author_until_it_is_applied(server):
    rule = {"table": "growers", "column": "tier", "codes": {"1": "estate", "2": "smallholder"}}
    capture = {"type": "schema_entity", "content": "Growers come in two tiers.", "definition": rule}
    fact_id = server.ok("memory_capture", capture, user="analyst")["id"]

    def warned(user):
        return codes(server.ok("trino_query", sql="SELECT count(*) FROM growers WHERE tier = 3", user=user))

    assert (warned("analyst"), warned("colleague")) == (["broken_rule"], [])
    server.ok("apply_knowledge", action="apply", insight_ids=[fact_id])
    assert warned("colleague") == ["broken_rule"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"always": "chanel <> 'trial'"}, "Did you mean channel?"),
        ({"always": "sum(crates) > 1"}, "a condition on one row"),
        ({"always": "1 = 1"}, "tests no column"),
        ({"snapshot": "day"}, "no column day"),
        ({"latest": {"key": ["order_id"], "by": "order_id"}}, "part of the key"),
        ({"column": "rating", "missing": ["none"]}, "no value of rating"),
        ({"column": "grower_no", "joins": "growers.number"}, "no column number"),
        ({"column": "grower_no", "joins": "farms.number"}, "no table is known as farms"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(server, rule, cause):
    with pytest.raises(InvalidArguments) as refusal:
        server.app.definitions.validate(server.caller(), parse_definitions({"table": "orders", **rule}))

    assert cause in refusal.value.message
