import pytest

from tacit.search.undefined import undefined_terms
from tacit.text.words import all_words

NAMES = frozenset(all_words("loans loan_id member_id branch state returned fine members city title genre"))
KNOWN = NAMES.union(all_words("A lapsed member has borrowed nothing for a year. Prices are on the prices page."))


@pytest.mark.parametrize(
    ("question", "terms"),
    [
        ("How many loans went to dormant members?", ["dormant members"]),
        ("What is the total fine for the 'grace window'?", ["grace window"]),
        ("Show the LTV per branch", ["LTV"]),
        ("How many VIPs borrowed in 2024?", ["VIP"]),
        ("How many loans did the flagship branch make?", ["flagship branch"]),
    ],
)
def test_a_term_without_a_definition_is_found(question, terms):
    assert undefined_terms(question, KNOWN, NAMES) == terms


@pytest.mark.parametrize(
    "question",
    [
        "How many lapsed members are there?",
        "How many members live in New Plymouth?",
        "Count the loans titled 'Moby Dick' or 'Emma'",
        "What's the average fine per branch in March 2024, rounded to two decimals?",
        "Which members renewed loans issued last week? Sort them by city, descending.",
        "Where does the revenue come from, and what does the prices page say?",
        "Which is the oldest branch, and who has the most loans from JFK?",
        "LOANS BY BRANCH LAST MONTH",
        "loans.member_id fine_paid",
        "Wie viele Ausleihen hatte jede Filiale im letzten Jahr?",
        "上个月有多少借阅",
    ],
)
def test_values_defined_terms_and_ordinary_words_are_not(question):
    assert undefined_terms(question, KNOWN, NAMES) == []
