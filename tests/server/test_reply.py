import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.server.reply import success_reply
from tacit.tools.base import Pageable, Result
from tests.support.sizes import examples

BUDGET = 4000
texts = st.builds(
    lambda piece, times: piece * times, st.sampled_from(["a", '"', "含", "\n"]), st.sampled_from([1, 40, 9000])
)
records = st.dictionaries(st.sampled_from("abcdef"), texts | st.integers() | st.lists(texts, max_size=3), max_size=4)
rows = st.builds(lambda some, times: some * times, st.lists(records, max_size=4), st.sampled_from([1, 200]))


@settings(max_examples=examples(60))
@given(rows, st.booleans())
def test_any_result_fits_with_its_context_and_says_when_it_was_cut(items, paged):
    def first(count):
        return {"rows": items[:count]} | ({"left_out": len(items) - count} if count < len(items) else {})

    context = {"warnings": [{"code": "unit", "message": "m" * 300}]}
    result = Result(first(len(items)), pageable=Pageable(len(items), first) if paged else None)
    reply = success_reply(result, ["read `a` as `b`"], [context], BUDGET)

    assert sum(map(len, reply.texts)) <= BUDGET
    assert json.loads(reply.texts[0]) | json.loads(reply.texts[1]) == reply.structured
    assert reply.structured["warnings"] == context["warnings"]
    assert reply.structured["rows"] == items or {"left_out", "truncation_note"} & set(reply.structured)
