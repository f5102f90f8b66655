import pytest

from tacit.claims.check import Check
from tacit.claims.judge import judge_reply, judge_rows
from tacit.errors import InvalidArguments


def expectation(expect):
    return Check.parse({"sql": "SELECT 1", "expect": expect}).expect


@pytest.mark.parametrize(
    ("expect", "rows", "verdict"),
    [
        (3, [{"n": 3}], "holds"),
        ("3", [{"n": 3}], "holds"),
        (3, [{"n": 4}], "refuted"),
        (0, [{"n": 0}], "holds"),
        (0, [{"n": None}], "refuted"),
        (3, [], "refuted"),
        (3, [{"n": 3}, {"n": 5}], "refuted"),
        (3, [{"n": 3, "m": 4}], "unverified"),
        (12.5, [{"n": "12.50"}], "holds"),
        (0.3, [{"n": 0.1 + 0.2}], "holds"),
        (9007199254740993, [{"n": 9007199254740992}], "refuted"),
        (1, [{"n": "NaN"}], "refuted"),
        (True, [{"n": True}], "holds"),
        (False, [{"n": 0}], "refuted"),
        ("north", [{"n": "North"}], "refuted"),
        ({"value": 100, "tolerance": 0.5}, [{"n": "100.5"}], "holds"),
        ({"value": 100, "tolerance": 0.5}, [{"n": "100.51"}], "refuted"),
        ({"value": -200, "tolerance": "1%"}, [{"n": -198}], "holds"),
        ({"row_count": 0}, [], "holds"),
        ({"rows": 1}, [{"n": 1}, {"n": 2}], "refuted"),
        ({"pointer": "/m", "value": 4}, [{"n": 3, "m": 4}], "holds"),
        ({"pointer": "/1/n", "value": 5}, [{"n": 3}, {"n": 5}], "holds"),
        (["a", "b"], [{"n": "a"}, {"n": "b"}], "holds"),
        ([3, 4], [{"n": 3, "m": 4}], "holds"),
        ([[2]], [{"n": 2}], "holds"),
        ([[2]], [{"n": 3}], "refuted"),
        ([[3, 4]], [{"n": 3, "m": 4}], "holds"),
        ([["a"], ["b"]], [{"n": "a"}, {"n": "b"}], "holds"),
        ([{"n": 2}], [{"n": 2}], "holds"),
        ([{"n": 2}], [{"n": 3}], "refuted"),
        ([{"n": 2}], [{"n": 2}, {"n": 2}], "refuted"),
        ([{"total": 2}], [{"n": 2}], "unverified"),
        ([{"k": 1}], [{"n": {"k": 1}}], "holds"),
        ({"rows": [{"n": 3, "m": 4}]}, [{"n": 3, "m": 4}], "holds"),
    ],
)
def test_rows_are_judged(expect, rows, verdict):
    assert judge_rows(expectation(expect), rows, complete=True).verdict == verdict


@pytest.mark.parametrize(
    ("expect", "body", "complete", "verdict"),
    [
        ({"pointer": "/total", "value": 2}, {"total": 2, "items": []}, False, "holds"),
        ({"pointer": "/a~1b/0", "value": "x"}, {"a/b": ["x"]}, True, "holds"),
        ({"pointer": "/items/2", "value": "x"}, {"items": ["x"]}, True, "refuted"),
        ({"row_count": 2}, {"items": [1, 2], "page": 1}, True, "holds"),
        ({"row_count": 2}, {"items": [1, 2]}, False, "refuted"),
        ({"row_count": 9}, {"items": [1, 2]}, False, "unverified"),
        ({"row_count": 2}, {"a": [1, 2], "b": []}, True, "unverified"),
        (2, {"count": 2}, True, "holds"),
        (2, {"count": 2, "page": 1}, True, "unverified"),
    ],
)
def test_replies_are_judged(expect, body, complete, verdict):
    assert judge_reply(expectation(expect), body, complete=complete).verdict == verdict


@pytest.mark.parametrize(
    ("raw", "problem"),
    [
        ("SELECT 1", "must be an object"),
        ({"sql": "SELECT 1"}, "either a value or a row_count"),
        ({"expect": 1}, "exactly one of"),
        ({"sql": "SELECT 1", "expect": 1, "limt": 5}, "limt"),
        ({"sql": "SELECT 1", "expect": {"vale": 1}}, "vale"),
        ({"sql": "SELECT 1", "expect": 1, "tolerance": "about"}, "tolerance"),
        ({"sql": "SELECT 1", "expect": {"row_count": -1}}, "whole number"),
        ({"path": "/bins", "method": "DELETE", "expect": 1}, "only call a GET"),
        ({"path": "/bins", "expect": {"pointer": "$.total", "value": 1}}, "JSON pointer"),
        ({"sql": "x" * 30_000, "expect": 1}, "longer than"),
    ],
)
def test_a_malformed_check_is_refused_with_its_cause(raw, problem):
    with pytest.raises(InvalidArguments, match=problem):
        Check.parse(raw)


def test_a_check_reads_back_as_it_was_stored():
    check = Check.parse({"connection": "depot", "get": "/bins", "pointer": "/total", "expect": 2, "tolerance": "5%"})
    assert Check.parse(check.to_json()) == check
    assert check.call.arguments == {"connection": "depot", "path": "/bins", "method": "GET"}
