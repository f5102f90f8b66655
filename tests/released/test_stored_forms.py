"""Forms that are kept in a store. A change to one of them needs a migration."""

from dataclasses import fields
from types import SimpleNamespace

import pytest

from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.keys import words_of
from tacit.catalog.model.overlay import OverlayChange
from tacit.catalog.read.entities import stored_name
from tacit.datahub.patch import AppliedPatch, DesiredValue, PatchStep
from tacit.pages.markdown import slugify
from tacit.review.changes import Change
from tacit.review.promotion import _digest
from tacit.review.sinks import PageText
from tacit.text.passages import chunks
from tacit.text.terms import fingerprint, term_key
from tacit.text.words import all_words, name_key, singular

# Text, term key, fingerprint, slug, index words, index name, entity name, key words.
TEXT_FORMS = [
    (
        "The Run-Rates",
        "runrate",
        "62a799f1af114f04085572666c01a18e",
        "the-run-rates",
        "run rate",
        "run rate",
        "therunrates",
        "the run rate",
    ),
    (
        "Café sales",
        "cafesale",
        "f37a08bd6220f47571f6e8cf146aa0bc",
        "cafe-sales",
        "cafe sale",
        "cafe sale",
        "cafésales",
        "café sale",
    ),
    (
        "active IDs",
        "activeids",
        "be2f1f1f12af3cbf17580c6bd75893be",
        "active-ids",
        "activ id",
        "activ id",
        "activeids",
        "active i ds",
    ),
    (
        "non-billable buses",
        "nonbillablebuse",
        "b978368499ba750164ad63b7f8d956ae",
        "non-billable-buses",
        "non billabl buse",
        "non billabl buse",
        "nonbillablebuses",
        "non billable bus",
    ),
    (
        "sbCustId_2024",
        "sbcustid2024",
        "db18ce6e20a6c73d4c4c56f95f085e33",
        "sbcustid-2024",
        "sb cust id 2024 sbcustid2024",
        "sb cust id 2024",
        "sbcustid2024",
        "sb cust id 2024",
    ),
    (
        "Straße 純売上 продажи",
        "strasse純売上продажи",
        "bdd2e82d7d2f1bc09b2cc9a2ba53da63",
        "strasse-純売上-продажи",
        "strass 純売 売上 純 売 上 продаж",
        "strass 純売 売上 продаж",
        "straße純売上продажи",
        "straße 純売上 продажи",
    ),
    (
        "Driver's ties ≥ 3.5%",
        "driverty35",
        "f758152a3fc00ada8b3ac5ef7f84ad2b",
        "driver-s-ties-3-5",
        "driver tie 3 5",
        "driver tie 3 5",
        "driversties35",
        "driver s tie 3 5",
    ),
]


@pytest.mark.parametrize("forms", TEXT_FORMS, ids=lambda forms: forms[3])
def test_a_text_keeps_its_stored_forms(forms):
    text = forms[0]
    index_words, key_words = " ".join(all_words(text)), " ".join(map(singular, words_of(text)))
    made = (term_key(text), fingerprint(text), slugify(text), index_words, name_key(text), stored_name(text), key_words)
    assert made == forms[1:]


def test_a_text_is_cut_into_the_same_chunks():
    assert chunks("Title", "Intro [link](http://x.test/a).\n\n## Fees\n\n- one\n- two") == [
        "Title\nIntro [link].\nFees\n- one\n- two"
    ]


def test_a_repeated_apply_is_known_by_the_same_digest():
    changes = [Change("add_tag", "column:a", "pii")]
    promotion = SimpleNamespace(entity="urn:x", changes=changes, page=PageText("T", "B"), replace=False)
    fact = SimpleNamespace(id="f1", latest=SimpleNamespace(content="Text"))
    assert _digest(promotion, [fact]) == "31004af51a5af7029ec0fa817413eb326397ca6d54472b1718f114eac328baaf"


def test_stored_json_keeps_its_keys():
    assert set(DesiredValue.model_fields) >= {"path", "value", "extras", "is_note", "lead"}
    assert set(PatchStep.model_fields) >= {"wish", "before", "position", "existing_depth"}
    assert set(AppliedPatch.model_fields) >= {"changes", "granted", "replaced", "written_at"}
    assert {field.name for field in fields(OverlayChange)} >= {
        "kind",
        "value",
        "name",
        "detail",
        "column",
        "replace",
        "id",
        "references",
    }
    assert {field.name for field in fields(SqlDefinition)} >= {
        "term",
        "kind",
        "table",
        "sql",
        "filter",
        "synonyms",
        "column",
        "unit",
        "connection",
        "urn",
        "columns",
        "validated",
    }
