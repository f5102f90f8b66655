"""Each check against its fixture file: statements that it `warns` on, and near misses on which it stays `quiet`."""

from pathlib import Path

import pytest
import yaml

from tacit.checks.run import CHECKS
from tests.warnings.library import verdict_on

FIXTURES = {
    check.__name__: yaml.safe_load((Path(__file__).parent / "fixtures" / f"{check.__name__}.yaml").read_text("utf-8"))
    for check in CHECKS
}


def cases(kind):
    return [
        pytest.param(code, case if isinstance(case, dict) else {"sql": case}, id=f"{code}: {why}")
        for code, fixture in FIXTURES.items()
        for why, case in fixture[kind].items()
    ]


def warnings_on(sql, code, case):
    verdict = verdict_on(sql, engine=case.get("engine", "trino"), question=case.get("question", ""))
    assert not verdict.unchecked
    return [warning for warning in verdict.warnings if warning["code"] == code]


@pytest.mark.parametrize(("code", "case"), cases("warns"))
def test_a_mistake_is_named_with_its_correction(code, case):
    warning, *_ = warnings_on(case["sql"], code, case)

    assert case["says"] in warning["message"]
    assert warning["evidence"].startswith(("urn:li:dataset:", "mcp:"))
    if "fix" in case:
        wrong, right = case["fix"]
        assert warning["corrected_sql"] == case["sql"].replace(wrong, right)
        assert not warnings_on(warning["corrected_sql"], code, case)
    else:
        assert "corrected_sql" not in warning


@pytest.mark.parametrize(("code", "case"), cases("quiet"))
def test_a_near_miss_stays_quiet(code, case):
    assert warnings_on(case["sql"], code, case) == []


@pytest.mark.parametrize("wrapper", ["SELECT * FROM ({}\n) AS wrapped", "WITH wrapped AS ({}\n) SELECT * FROM wrapped"])
def test_wrapping_a_query_changes_none_of_its_warnings(wrapper):
    statements = [case.values[1]["sql"] for case in cases("warns") + cases("quiet")]

    def messages(sql):
        return [warning["message"] for warning in verdict_on(sql).warnings]

    queries = [sql for sql in statements if not sql.startswith(("SHOW", "UPDATE"))]
    assert [sql for sql in queries if messages(wrapper.format(sql)) != messages(sql)] == []


@pytest.mark.parametrize(
    "sql",
    [
        "WITH RECURSIVE t(n) AS (SELECT fine FROM loans UNION ALL SELECT n / 2 FROM t) SELECT sum(n) AS eur FROM t",
        "SELECT sum(x) / 3 AS eur FROM loans CROSS JOIN UNNEST(ARRAY[fine]) AS u (x), LATERAL (SELECT fine AS y) z",
        "SELECT sum(deposit) FROM (members m JOIN loans l ON l.member_id = m.member_id) JOIN cards USING (member_id)",
        "SELECT transform(ARRAY[1], fine -> fine / 2) AS eur, 1 / 0, 1e999 / 1.0, round(1 / 3.0, copies) FROM loans",
        "SELECT 1 FROM loans_by_day WHERE year(day) = 99999 OR month(day) = 0 OR day > DATE '9999-12-31'",
        "SELECT 1 FROM loans WHERE lent_at <= DATE '9999-12-31' AND lent_at <= DATE '2024-02-30' GROUP BY 7",
        "INSERT INTO cards SELECT member_id, 'x' FROM loans WHERE state = 'Lost'",
        "SELECT count(*) AS supporters FROM members EXCEPT SELECT 1 INTERSECT VALUES 2",
    ],
)
def test_unusual_sql_trips_no_check(sql):
    assert verdict_on(sql).unchecked == ()


def test_a_statement_that_doubles_at_each_step_runs_out_of_budget_and_says_so():
    steps = ", ".join(f"t{n + 1} AS (SELECT a.x + b.x AS x FROM t{n} a, t{n} b)" for n in range(40))

    verdict = verdict_on(f"WITH t0 AS (SELECT fine AS x FROM loans, loans_2019), {steps} SELECT x AS eur FROM t40")

    assert [warning["code"] for warning in verdict.warnings] == ["deprecated_table"]
    assert "unit" in verdict.unchecked


def test_a_report_of_forty_ctes_is_checked_in_full():
    part = "SELECT branch, sum(fine - waived) / 100.0 AS income_eur, avg(copies) AS c FROM loans JOIN members"
    parts = ", ".join(f"t{n} AS ({part} USING (member_id) WHERE state = 'returned' GROUP BY 1)" for n in range(40))
    report = " UNION ALL ".join(f"SELECT branch, income_eur, c FROM t{n}" for n in range(40))

    verdict = verdict_on(f"WITH {parts} {report}")

    assert (verdict.unchecked, [warning["code"] for warning in verdict.warnings]) == ((), ["precision_loss"])


def test_a_long_statement_keeps_its_warnings_and_gives_up_corrections():
    warnings = verdict_on(
        f"SELECT sum(fine) / 100.0 FROM loans WHERE state = 'Lost' /* {'x' * 4000} */ LIMIT 1"
    ).warnings

    assert {warning["code"]: "corrected_sql" in warning for warning in warnings} == {
        "unknown_value": True,
        "precision_loss": False,
    }
