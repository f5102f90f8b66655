from hypothesis import given, settings
from hypothesis import strategies as st

from tacit.datahub.notes import NoteBlocks
from tacit.datahub.patch import DesiredValue, PatchStep, apply_patch, revert_patch
from tests.support.sizes import examples

NOTES = NoteBlocks("abc123")
names = st.sampled_from("abcd")
texts = st.text("xy \n", max_size=4)
tag_lists = st.lists(names, unique=True).map(
    lambda found: {"tags": [{"tag": name, "context": "kept"} for name in found]}
)
fields = st.fixed_dictionaries({"fieldPath": names}, optional={"description": texts, "globalTags": tag_lists})
aspects = st.none() | st.fixed_dictionaries({"fields": st.lists(fields, unique_by=lambda field: field["fieldPath"])})


@st.composite
def wishes(draw):
    field = ("fields", ("fieldPath", draw(names)))
    if draw(st.booleans()):
        block = NOTES.block([draw(texts)], replaces=draw(st.booleans()))
        return DesiredValue(path=(*field, "description"), value=block, is_note=True, lead=draw(texts))
    tag = draw(names)
    return DesiredValue(
        path=(*field, "globalTags", "tags", ("tag", tag)), value=draw(st.sampled_from([None, {"tag": tag}]))
    )


@settings(max_examples=examples(300))
@given(aspects, st.lists(wishes(), max_size=6, unique_by=lambda wish: wish.path))
def test_taking_off_what_was_laid_over_gives_back_the_aspect(aspect, wanted):
    written, changes = apply_patch(aspect, wanted, stamp={})
    stored = [PatchStep.model_validate_json(change.model_dump_json(exclude_defaults=True)) for change in changes]
    assert revert_patch(written, stored, NOTES) == aspect
