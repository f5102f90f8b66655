import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.evals.grading import BadQuery, Ungradable, final_answer, grade, same_rows
from tacit.evals.tasks import Grading, RequiredFact, Task

SALES = Task(
    id="sales",
    prompt="What were sales in 2025?",
    grading=Grading(kind="numeric", value=1_250_000.5, abs_tolerance=0.01),
    naive_answer="125000050",
)
TABLE = Task(
    id="table",
    prompt="Which table?",
    grading=Grading(kind="entity", aliases=["shop.bills", "West"], wrong_aliases=["bills_old", "North West"]),
)
UNDEFINED = Task(id="undefined", prompt="How many?", grading=Grading(kind="abstain"))
QUERY = Task(id="query", prompt="Write it.", expected_sql="right", grading=Grading(kind="exec_sql"))
EXACT = Grading(kind="exec_sql")


def reason(task, reply, run_sql=None):
    result = grade(task, reply, "", run_sql)
    assert result.earned == (not result.reason)
    return result.reason


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Thinking.\nFINAL ANSWER: 12\nThat is 14 less 2.", "12"),
        ("**FINAL ANSWER:** `a.b`", "a.b"),
        ("**FINAL ANSWER: 12**", "12"),
        ("## Final answer\n\n12\n13", "12"),
        ("FINAL ANSWER: 3\nWait.\nFINAL ANSWER: 4", "4"),
        ("FINAL ANSWER: -4", "-4"),
        ("FINAL ANSWER:\n```sql\nSELECT *\nFROM t\n```\nDone.", "SELECT *\nFROM t"),
        ("My final answer is 12.", None),
        ("FINAL ANSWER:", None),
    ],
)
def test_the_answer_is_the_first_line_after_the_last_marker(reply, answer):
    assert final_answer(reply) == answer


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("1250000.50", ""),
        ("$1,250,000.51", ""),
        ("USD 1 250 000.5 (125000050 cents)", ""),
        ("In 2025, up to 2025-12-31: $1,250,000.50", ""),
        ("1.2500005 million", ""),
        ("1250000.52", "wrong number"),
        ("-1250000.50", "wrong number"),
        ("2025 (not 1250000.50)", "wrong number"),
        ("125,000,050", "the naive answer"),
        ("1250000.50 or 125000050", "more than one answer"),
        ("UNKNOWN, perhaps 1250000.50", "abstained"),
        ("a lot", "no number"),
    ],
)
def test_numbers_are_read_as_people_write_them_and_hedges_fail(answer, fault):
    assert reason(SALES, f"FINAL ANSWER: {answer}") == fault


def test_a_right_number_without_the_marker_or_on_a_later_line_earns_nothing():
    assert reason(SALES, "1250000.50") == "no FINAL ANSWER line"
    assert reason(SALES, "FINAL ANSWER: 7\n1250000.50") == "wrong number"


def test_a_relative_tolerance_scales_with_the_value():
    task = SALES.model_copy(update={"grading": Grading(kind="numeric", value=2000, rel_tolerance=0.01)})
    assert [reason(task, f"FINAL ANSWER: {answer}") for answer in (2020, 2021)] == ["", "wrong number"]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ('lake."shop"."BILLS".', ""),
        ("the west", ""),
        ("shop.bills_old", "wrong name"),
        ("North West", "wrong name"),
        ("Western", "wrong name"),
        ("shop.bills or bills_old", "more than one answer"),
        ("Unknown, maybe West", "abstained"),
    ],
)
def test_names_match_whole_aliases(answer, fault):
    assert reason(TABLE, f"FINAL ANSWER: {answer}") == fault


def test_abstaining_is_right_only_when_it_is_the_answer():
    assert reason(UNDEFINED, "FINAL ANSWER: UNKNOWN") == ""
    assert reason(UNDEFINED, "FINAL ANSWER: I don't know what that term means") == ""
    assert reason(UNDEFINED, "FINAL ANSWER: 14, though the term is unknown") == "answered without grounds"


def test_sql_is_graded_by_its_rows_and_a_broken_expected_query_is_not_the_agents_fault():
    results = {"right": [("a", 1), ("b", 2)], "same": [("2.00", "b"), (1, "a")], "other": [("a", 2), ("b", 1)]}

    def run(sql):
        if sql not in results:
            raise BadQuery(sql)
        return results[sql]

    faults = [reason(QUERY, f"FINAL ANSWER: {sql}", run) for sql in ("same", "other", "broken")]
    assert faults == ["", "different rows", "the query failed"]
    with pytest.raises(Ungradable):
        reason(QUERY.model_copy(update={"expected_sql": "broken"}), "FINAL ANSWER: same", run)


def test_rows_differ_by_duplicates_nulls_last_digits_and_order_when_asked():
    assert not same_rows([(1,), (1,), (2,)], [(1,), (2,), (2,)], EXACT)
    assert not same_rows([(None,)], [("None",)], EXACT)
    assert not same_rows([("9007199254740993",)], [("9007199254740992",)], EXACT)
    assert same_rows([(0.1 + 0.2,)], [("0.30",)], EXACT)
    assert not same_rows([(2,), (1,)], [(1,), (2,)], Grading(kind="exec_sql", ordered=True))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.none() | st.text(max_size=3), st.integers()), max_size=6), st.randoms())
def test_the_order_of_rows_and_columns_never_matters(rows, chance):
    assert same_rows([row[::-1] for row in chance.sample(rows, len(rows))], rows, EXACT)


def test_a_documents_fact_counts_only_if_it_was_also_delivered():
    facts = [RequiredFact.saying(code, code) for code in ("AB-101", "CD-202", "EF-303")]
    task = Task(id="plan", prompt="Write it.", grading=Grading(kind="document"), needs=facts)
    result = grade(task, "Use AB-101 and CD-202.", "AB-101, EF-303, CD-2020", None)
    assert (result.earned, result.possible) == (1, 3)
