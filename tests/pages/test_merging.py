import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.errors import InvalidArguments
from tacit.pages.merge import merge_drafts, merge_text
from tacit.pages.model import PageDraft
from tacit.pages.sections import replace_section


@pytest.mark.parametrize(
    ("base", "saved", "mine", "merged"),
    [
        ("a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"),
        ("a\nb", "A\nb", "a\nB", "A\nB"),
        ("a", "a\nsaved", "a\nmine", "a\nsaved\nmine"),
        ("a\nb\nc\n", "a\nc\n", "a\nb\nc\nd\n", "a\nc\nd\n"),
        ("a\nb\nc", "a\nB\nc\nd", "z\na\nB\nc", "z\na\nB\nc\nd"),
        ("Due in 30 days by card.", "Due in 45 days by card.", "Due in 30 days by wire.", "Due in 45 days by wire."),
    ],
)
def test_edits_to_different_places_are_both_kept(base, saved, mine, merged):
    assert merge_text(base, saved, mine) == (merged, True)


@pytest.mark.parametrize(("saved", "mine"), [("x\nDue in 45 days.", "x\nDue in 60 days."), ("x", "x\nDue in 60 days.")])
def test_edits_to_the_same_words_conflict_and_show_both(saved, mine):
    text, clean = merge_text("x\nDue in 30 days.", saved, mine)
    assert not clean
    assert all(line in text for line in (saved + "\n" + mine).split("\n"))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from("kkdci"), st.sampled_from("kkdci")), max_size=8))
def test_no_merge_loses_a_word_that_either_editor_wrote(plan):
    def version(side):
        lines = {"k": "line{n}", "d": "", "c": "changed{n}by{side}", "i": "line{n}\nadded{n}by{side}"}
        return "\n".join(filter(None, (lines[step[side]].format(n=n, side=side) for n, step in enumerate(plan))))

    base = "\n".join(f"line{n}" for n in range(len(plan)))
    merged, clean = merge_text(base, version(0), version(1))
    written = set(version(0).split() + version(1).split()) - set(base.split())
    untouched = set(version(0).split()) & set(version(1).split())
    assert written | untouched <= set(merged.split())
    assert not clean or set(merged.split()) == written | untouched


def test_fields_merge_one_by_one():
    base = PageDraft("Fees", tags=("a", "b"), properties={"terms": ["fee"]})
    saved = PageDraft("Late fees", tags=("a", "c"), properties={"terms": ["fee"], "owner": "ops"})
    mine = PageDraft("Fees", summary="New", tags=("a", "b", "d"), properties={})
    merged = merge_drafts(base, saved, mine)
    assert merged.draft == PageDraft("Late fees", summary="New", tags=("a", "c", "d"), properties={"owner": "ops"})
    assert merged.conflicts == ()
    assert merge_drafts(base, saved, PageDraft("Charges")).conflicts == ("title",)


BODY = "# Fees\n\n## Late\n\nold\n\n### Grace\n\nold too\n\n```\n## Waived\n```\n\n## Waived\n\nkept\n"


@pytest.mark.parametrize("section", ["## Late", "late", "# Late"])
def test_a_section_is_replaced_with_its_subsections(section):
    assert replace_section(BODY, section, "new") == "# Fees\n\n## Late\n\nnew\n\n## Waived\n\nkept\n"


def test_text_that_repeats_the_heading_leaves_no_twin():
    assert replace_section(BODY, "Waived", "## Waived\n\nnew").endswith("```\n\n## Waived\n\nnew\n")


def test_a_heading_that_occurs_twice_is_not_guessed():
    with pytest.raises(InvalidArguments, match="has 2 headings"):
        replace_section("## A\n\n### Notes\n\n## B\n\n### Notes", "Notes", "new")
