import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.text.passages import CHUNK_CHARACTERS, blocks, chunks, prose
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
