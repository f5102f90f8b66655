import pytest

from tacit.search.undefined import Known, undefined_terms
from tacit.text.words import all_words, words

TABLES = all_words("loans loan_id member_id branch state returned overdue fine members city title genre")
TEXTS = ["A lapsed member has borrowed nothing for a year.", "The summer reading programme is a flagship."]
KNOWN = Known([set(TABLES)], TEXTS, [], {*TABLES, *all_words(" ".join(TEXTS))})


@pytest.mark.parametrize(
    ("question", "terms"),
    [
        ("How many loans went to dormant members?", ["dormant members"]),
        ("What is the total fine for the 'grace window'?", ["grace window"]),
        ("loans by POWER READERS last year", ["POWER READERS"]),
        ("Show the LTV per branch", ["LTV"]),
        ("How many Gold Members are there?", ["Gold Members"]),
        ("What is our churn?", ["churn"]),
        ("How many loans fell in the peak month?", ["peak month"]),
        ("How many loans did the flagship branch make?", ["flagship branch"]),
        ("Wie viele Ausleihen hatten die „Stammleser“ zuletzt?", ["Stammleser"]),
    ],
)
def test_a_term_without_a_definition_is_found(question, terms):
    assert undefined_terms(question, KNOWN) == terms


@pytest.mark.parametrize(
    "question",
    [
        "How many lapsed members are there?",
        "How many members live in New Plymouth?",
        "Count the loans titled 'Moby Dick' or 'Emma'",
        "loans with genre 'science fiction'",
        "What's the average fine per branch in March 2024, rounded to two decimals?",
        "Which members renewed loans issued last week? Sort them by city, descending.",
        "loans.member_id fine_paid",
        "Wie viele Ausleihen hatte jede Filiale im letzten Jahr?",
        "上个月有多少借阅",
    ],
)
def test_values_defined_terms_and_ordinary_words_are_not(question):
    assert undefined_terms(question, KNOWN) == []


def test_a_word_before_a_column_whose_values_are_not_all_known_may_be_one_of_them():
    question = "How many loans were in the gothic genre?"
    assert undefined_terms(question, KNOWN) == ["gothic genre"]
    assert undefined_terms(question, Known([set(TABLES)], TEXTS, [], KNOWN.anywhere, words("genre"))) == []
