from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tacit.clock import now
from tacit.memory.conflicts import compare
from tacit.memory.drafting import scope_of
from tacit.memory.linking import Filing
from tacit.memory.model import Kind, Revision
from tacit.memory.parsing.terms import TermFinder
from tacit.text.terms import keys_in, same_text, term_key

CASES = yaml.safe_load(Path(__file__).with_name("phrasings.yaml").read_text(encoding="utf-8"))


def by_term(group):
    return [(term, text) for term, texts in CASES[group].items() for text in texts]


def revision_of(text, known=()):
    parsed = TermFinder(known).read(text)
    scope = scope_of(parsed.subject, Filing()) if parsed.subject else ""
    derived = (parsed.kind, parsed.term, term_key(parsed.term), scope)
    return Revision(1, text, *derived, (), (), "", now(), parsed.certainty), parsed.correction


def replaces(first, second):
    old, _ = revision_of(first)
    new, correction = revision_of(second, {old.term_key} if old.slot else ())
    return compare(new, [("old", old)], correction=correction).replaces == "old"


@pytest.mark.parametrize(("term", "text"), by_term("definitions"))
def test_a_definition_is_found_with_its_term(term, text):
    reading = TermFinder().read(text)
    assert (reading.kind, term_key(reading.term)) == (Kind.DEFINITION, term_key(term))


@pytest.mark.parametrize(("term", "text"), by_term("remarks"))
def test_a_remark_on_a_term_does_not_define_it(term, text):
    reading = TermFinder().read(text)
    assert (reading.kind, term_key(reading.term)) == (Kind.CONVENTION, term_key(term))


@pytest.mark.parametrize("text", CASES["observations"])
def test_a_figure_is_an_observation(text):
    assert TermFinder().read(text).kind is Kind.OBSERVATION


@pytest.mark.parametrize("text", CASES["no term"])
def test_advice_has_no_term(text):
    reading = TermFinder().read(text)
    assert (reading.kind, reading.term) == (Kind.CONVENTION, "")


@pytest.mark.parametrize(("first", "second"), CASES["replaces"])
def test_a_marked_correction_or_a_plain_definition_replaces(first, second):
    assert replaces(first, second)


@pytest.mark.parametrize(("first", "second"), CASES["keeps"])
def test_anything_else_keeps_both(first, second):
    assert not replaces(first, second)


@pytest.mark.parametrize(
    "text",
    [
        "visits.status is how the visit ended",
        "In visits, status means how the visit ended",
        "In the visits table the status column is how the visit ended",
        "The status column in visits is how the visit ended",
        "The `status` column of the visits table means how the visit ended",
        "visits table: status means how the visit ended",
        "status in visits means how the visit ended",
    ],
)
def test_a_column_is_read_with_its_table(text):
    subject = TermFinder(is_table=lambda name: name == "visits").read(text).subject
    assert (subject.term, subject.table) == ("status", "visits")


def test_a_term_is_found_in_a_question_however_it_is_spelt():
    for question in (
        "What was the run-rate?",
        "Sum RUN RATES by club",
        "select run_rate from t",
        "the runrate's trend",
    ):
        assert term_key("the run rate") in keys_in(question)
    assert term_key("活跃用户") in keys_in("上个月有多少活跃用户？")


def test_texts_are_the_same_only_apart_from_case_spacing_and_a_final_stop():
    assert same_text("Margin is price - cost.", " margin IS  price\n- cost")
    texts = ("x > 5", "x ≥ 5", "x ≤ 5", "x > 5.0", "x > -5", "x > 5%", "x, > 5", "x > 5?", "the x > 5")
    assert sum(same_text(one, other) for one in texts for other in texts) == len(texts)


@given(
    st.lists(st.sampled_from([*"'\"`():=,.-\n", " ", " is ", "the ", " means ", " of ", "x", "Correction", "1"])).map(
        "".join
    )
    | st.text()
)
def test_any_text_can_be_read_and_compared(text):
    revision, _ = revision_of(text)
    assert revision.kind is not Kind.DEFINITION or revision.term_key
    assert not replaces(text, text)
