"""Each check against its fixture file: statements that it `warns` on, and near misses on which it stays `quiet`."""

from pathlib import Path

import pytest
import yaml

from tacit.enrichment.checks.run import CHECKS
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
    verdict = verdict_on(sql, engine=case.get("engine", "trino"))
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
