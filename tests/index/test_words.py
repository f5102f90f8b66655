from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.text.passages import CHUNK_CHARACTERS, PASSAGE_CHARACTERS, blocks, chunks, passages, prose
from tacit.text.words import all_words, fragments, name_key, words

quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("shipped_at_ts", "shipped ts"),
        ("crmAcctId", "crm acct id"),
        ("HTTPStatus", "http status"),
        ("FY2031", "fy 2031"),
        ("Crème Brûlée", "creme brulee"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("ＡＢＣ", "abc"),
        ("Line_Items", "the line item"),
        ("выручка", "выручки"),
    ],
)
def test_spellings_of_one_name_compare_equal(one, other):
    assert name_key(one) == name_key(other) != ""


def test_an_identifier_is_also_found_whole():
    assert set(words("crmacctid")) <= set(all_words("crmAcctId"))


@pytest.mark.parametrize(
    ("question", "text"), [("退款", "本月退款金额"), ("税", "含税价格"), ("売上", "純売上高"), ("ภาษี", "ราคารวมภาษีแล้ว")]
)
def test_a_word_is_found_inside_text_without_spaces(question, text):
    assert set(words(question)) <= set(all_words(text))


def test_vowel_signs_do_not_split_a_word():
    assert len(words("बिक्री")) == 1


def test_a_run_together_name_offers_its_ends():
    assert {"support", "ticket"} <= fragments("supporttickets")


@quick
@given(st.text())
def test_words_are_safe_to_file_as_tokens(text):
    for word in all_words(text):
        assert word
        assert all(character.isalnum() or not character.isascii() for character in word)


@quick
@given(st.text(alphabet="ab .\n`-", max_size=3000))
def test_blocks_lose_no_text_and_keep_to_their_size(text):
    found = blocks(text, 100)
    assert "".join("".join(block.text for block in found).split()) == "".join(text.split())
    assert all(len(block.text) <= 100 for block in found)


def test_a_comment_in_code_is_not_a_heading():
    found = blocks("# Setup\n\n```\n# not a heading\n\nrun\n```\n\nDone.")
    assert [(block.heading, block.text.count("\n")) for block in found] == [("Setup", 4), ("Setup", 0)]


def test_every_chunk_says_what_it_is_about():
    found = chunks("Returns", "## Window\n\n" + "Goods may come back within a month. " * 80)
    assert len(found) > 2
    assert all(chunk.startswith("Returns\nWindow\n") and len(chunk) < CHUNK_CHARACTERS + 30 for chunk in found)


def test_link_targets_are_not_prose():
    assert prose("See [loans](urn:li:dataset:(urn:li:dataPlatform:trino,a.b.loans,PROD)).") == "See [loans]."


def test_passages_are_sentences_items_and_rows_under_their_headings_and_lead_ins():
    long_item = "Tankers of any length, whether or not they are laden, and their tugs"
    markdown = (
        "See [berths](urn:li:dataset:(urn:li:dataPlatform:trino,a.b.c,PROD)) for\nthe list.\n\n## Pilots\n\n"
        f"Take care. A pilot is needed for:\n\n- {long_item}\n- Ferries\n- Barges\n\n"
        "| Code | Meaning |\n|---|---|\n| P | Pilot aboard |\n\n---\n"
    )
    assert [astuple(each) for each in passages(markdown)] == [
        ("", "", "See berths for the list."),
        ("Pilots", "", "Take care. A pilot is needed for:"),
        ("Pilots", "A pilot is needed for:", f"- {long_item}"),
        ("Pilots", "A pilot is needed for:", "- Ferries\n- Barges"),
        ("Pilots", "| Code | Meaning |", "| P | Pilot aboard |"),
    ]


@given(st.lists(st.sampled_from(["word{} ", "end{}. ", "\n- item{} ", "\n\n", "\n", "x" * 80 + "{} "]), max_size=150))
def test_passages_lose_no_word_and_stay_short(parts):
    markdown = "".join(part.format(number) for number, part in enumerate(parts))
    found = passages(markdown)
    assert [word for each in found for word in each.text.split()] == markdown.split()
    assert all(len(each.text) <= 2 * PASSAGE_CHARACTERS for each in found)
