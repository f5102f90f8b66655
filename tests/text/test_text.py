import pytest

from tacit.text.nearest import nearest
from tacit.text.output import clip
from tacit.text.sentences import clauses, sentences
from tacit.text.terms import keys_in, same_term, term_key, term_keys


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café sales", "cafe sale"),
        ("the run rate", "Run_Rates"),
        ("non-billable", "nonbillable"),
        ("active IDs", "active ID"),
        ("IDs per visit", "ID per visit"),
        ("late buses", "late bus"),
        ("ties", "tie"),
        ("top movies", "top movie"),
        ("warm caches", "warm cache"),
        ("order statuses", "order status"),
        ("NPS", "nps"),
    ],
)
def test_a_term_is_found_under_the_key_of_its_other_spelling(one, other):
    for written, stored in ((one, other), (other, one)):
        assert same_term(written, stored)
        assert term_key(stored) in term_keys(written)


@pytest.mark.parametrize(("one", "other"), [("GMS", "GM"), ("plan", "plane"), ("rates", "rat"), ("", "")])
def test_terms_that_only_look_alike_differ(one, other):
    assert not same_term(one, other)
    assert not same_term(other, one)


def test_a_question_names_a_term_in_either_number():
    assert term_key("active IDs") in keys_in("Is this an active ID?")
    assert term_key("late bus") in keys_in("How many late buses ran?")


def test_sentences_end_at_marks_and_line_breaks_but_not_at_abbreviations():
    text = 'Fees, e.g. 2.5%, apply; tax does not. Say "net." Why?\nNo mark\n\n税抜。円'
    assert sentences(text) == ["Fees, e.g. 2.5%, apply; tax does not.", 'Say "net."', "Why?", "No mark", "税抜。", "円"]
    assert clauses(text)[:2] == ["Fees, e.g. 2.5%, apply", "tax does not"]


def test_clipped_text_keeps_within_its_limit():
    text = "amounts are stored in cents"
    assert clip(text, 24) == "amounts are stored in…"
    assert clip(text, len(text)) == text
    assert all(len(clip(text, limit)) <= limit for limit in range(1, 30))


def test_part_of_a_name_is_near_unless_only_slips_count():
    assert nearest("orders", ["fct_orders_daily", "refunds"]) == ["fct_orders_daily"]
    assert nearest("orders", ["fct_orders_daily", "odrers"], cutoff=80, parts=False) == ["odrers"]
