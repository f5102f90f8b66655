from hypothesis import given
from hypothesis import strategies as st

from tacit.portal.diffs import diff

# Too few lines for any to be folded away.
texts = st.lists(st.text("ab c.", max_size=8), max_size=7).map("\n".join)


@given(texts, texts)
def test_a_diff_holds_both_texts_whole(before, after):
    def without(kind):
        return "\n".join("".join(run.text for run in line.runs) for line in diff(before, after) if line.kind != kind)

    assert (without("added"), without("removed")) == (before, after)


def test_long_unchanged_stretches_are_folded():
    lines = [str(number) for number in range(50)]
    assert [line.kind for line in diff(lines, [*lines, "new"])] == [*["same"] * 3, "gap", *["same"] * 3, "added"]
