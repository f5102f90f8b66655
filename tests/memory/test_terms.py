from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tacit.memory.model import Kind
from tacit.memory.parsing.supersession import QUALIFIED, CaptureEffect, ParsedFact, rule
from tacit.memory.parsing.terms import TermFinder
from tacit.text.terms import fingerprint, keys_in, term_key

CASES = yaml.safe_load(Path(__file__).with_name("phrasings.yaml").read_text(encoding="utf-8"))


def by_term(group):
    return [(term, text) for term, texts in CASES[group].items() for text in texts]


def statement(id_, text, known=()):
    reading = TermFinder(known).read(text)
    qualifier = reading.subject.qualifier if reading.subject else ""
    return ParsedFact(id_, text, reading, qualifier and QUALIFIED + qualifier)


def effect_of(first, second):
    old = statement("old", first)
    key = term_key(old.reading.term)
    new = statement("new", second, {key} if old.defines else ())
    return rule(new, [old] if key and key == term_key(new.reading.term) else []).effect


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


@pytest.mark.parametrize(("effect", "first", "second"), [(e, *pair) for e in CaptureEffect for pair in CASES[e.value]])
def test_a_second_capture_has_the_effect_that_a_reader_would_expect(effect, first, second):
    assert effect_of(first, second) is effect


@pytest.mark.parametrize(("first", "second"), CASES["keeps"])
def test_a_remark_or_a_result_never_replaces_a_definition(first, second):
    assert effect_of(first, second) in (CaptureEffect.BESIDE, CaptureEffect.IN_DOUBT)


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


def test_a_fingerprint_ignores_punctuation_but_not_operators_or_denials():
    assert fingerprint("Margin is price - cost.") == fingerprint("the margin IS price - cost")
    texts = ("x > 5", "x < 5", "x >= 5", "not x > 5", "x > -5", "x > 5.0", "x > 50")
    assert len(set(map(fingerprint, texts))) == len(texts)


@given(
    st.lists(st.sampled_from([*"'\"`():=,.-\n", " ", " is ", "the ", " means ", " of ", "x", "Correction", "1"])).map(
        "".join
    )
    | st.text()
)
def test_any_text_can_be_read_and_compared(text):
    read = statement("a", text)
    assert not read.defines or term_key(read.reading.term)
    assert rule(statement("b", text), [read]).others in ((), ("a",))
