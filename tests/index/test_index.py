import random
from dataclasses import replace

import pytest
import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.config.access import Patterns, PersonaSection
from tacit.config.search import EmbeddingSection
from tacit.connectors.embedders import build_embedder
from tacit.index import postgres
from tacit.index.documents import Document, Source
from tacit.index.embedding import EmbeddingModel
from tacit.index.index import Index
from tacit.migrations.runner import migrate
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.schema import metadata
from tacit.store.tables.index import index_vectors
from tests.index.embedding_server import EmbeddingServer

ANYONE = Caller.system()
PAGES = [
    Document(Source.PAGES, "fleet", "Fleet", "Each car is leased for three years."),
    Document(Source.PAGES, "bands", "Bands", "Salary is reviewed every spring."),
    Document(Source.PAGES, "desks", "Desks", "Desks are booked a week ahead."),
]


def user(name, connections=("*",)):
    return Caller(name, f"{name}@example.com", "staff", PersonaSection(connections=Patterns(allow=list(connections))))


@pytest.fixture
def endpoint():
    with EmbeddingServer() as server:
        yield server


def open_index(store, endpoint=None, model="narrow", patience=30):
    """Each one has its own caches, as another process would."""
    if endpoint is None:
        return Index(store, Jobs(store), None)
    settings = EmbeddingSection.model_validate({"provider": "ollama", "ollama": {"url": endpoint.url, "model": model}})
    return Index(store, Jobs(store), EmbeddingModel(build_embedder(settings), settings, patience))


def found(index, text, source=Source.PAGES, caller=ANYONE, **options):
    return [match.document.reference for match in index.find(caller, text, source, **options)]


def test_any_word_finds_a_document_and_more_words_rank_higher(core):
    index = open_index(core.store)
    index.put_many(PAGES)
    assert found(index, "when are salaries reviewed, and for which year?") == ["bands", "fleet"]


def test_changes_by_another_process_are_seen_at_once(core):
    reader, writer = open_index(core.store), open_index(core.store)
    writer.put_many(PAGES)
    assert found(reader, "leased") == ["fleet"]
    writer.put(replace(PAGES[0], text="Each van is bought outright."))
    writer.remove(Source.PAGES, "desks", "never there")
    assert (found(reader, "leased desks"), found(reader, "van")) == ([], ["fleet"])


def test_a_write_that_is_rolled_back_leaves_no_trace(core):
    index = open_index(core.store)
    index.put_many(PAGES)
    with pytest.raises(ZeroDivisionError), core.store.write():
        index.put(replace(PAGES[0], text="Each van is bought outright."))
        assert found(index, "van") == ["fleet"]
        raise ZeroDivisionError
    assert (found(index, "van"), found(index, "leased")) == ([], ["fleet"])


def test_a_defined_term_outranks_mentions_of_it(core):
    index = open_index(core.store)
    index.put(Document(Source.PAGES, "minutes", "Minutes", "Burn rate came up. The burn rate is up; burn rate again."))
    index.put(Document(Source.PAGES, "cash", "Cash", "Money out less money in, monthly.", terms=["burn rate"]))
    assert found(index, "what was the burn rate in spring") == ["cash", "minutes"]


def test_a_glossary_synonym_finds_what_uses_the_other_name(core):
    index = open_index(core.store)
    index.put(Document(Source.CATALOG, "leavers", "hr.core.leavers", "churn_flag"))
    assert found(index, "staff attrition", Source.CATALOG) == []
    index.put(Document(Source.GOVERNANCE, "term", "Churn", "People who left.", terms=["Churn", "attrition"]))
    assert found(index, "staff attrition", Source.CATALOG) == ["leavers"]


@pytest.mark.parametrize("question", ["ticket", "first name", "acct", "CRMACCTID", "größe", "金额"])
def test_a_table_is_found_by_parts_of_its_names(core, question):
    index = open_index(core.store)
    index.put(Document(Source.CATALOG, "it", "a.b.supportticket", "crmAcctId\nfirstname\ngrosse: 退款金额合计"))
    assert found(index, question, Source.CATALOG) == ["it"]


@pytest.mark.parametrize("text", ['" OR x', "a:* & !b | (", "\0 \ud800 '); --", "", "w" * 9000, "½ ① ㍿ \u0301"])
def test_any_text_can_be_stored_and_asked(core, text):
    index = open_index(core.store)
    index.put(Document(Source.PAGES, "odd", text, f"{text} marker"))
    assert found(index, f"{text} marker") == ["odd"]


def test_owner_connection_and_barred_tables_hide_a_document(core):
    index = open_index(core.store)
    note = Document(Source.INSIGHTS, "open", text="Parcels are weighed twice.")
    index.put_many(
        [
            note,
            replace(note, reference="hers", owner="ada"),
            replace(note, reference="remote", connection="depot"),
            replace(note, reference="filed", entity_urns=["urn:a", "urn:b"]),
        ]
    )
    assert len(found(index, "parcels", Source.INSIGHTS, user("ada"))) == 4
    assert found(index, "parcels", Source.INSIGHTS, user("bo", ["other"]), barred={"urn:b"}) == ["open"]
    assert found(index, "parcels", Source.INSIGHTS, connection="depot") == ["remote"]


def test_a_crowd_of_anothers_near_memories_hides_none_of_mine(core, endpoint):
    index = open_index(core.store, endpoint)
    index.put(Document(Source.MEMORY, "ada", text="car pay", owner="ada"))
    index.embed_pending()
    index.put_many(Document(Source.MEMORY, f"ada{n}", text="car pay", owner="ada") for n in range(5000))
    index.put_many(Document(Source.MEMORY, f"bo{n}", text=f"car wash on day {n}", owner="bo") for n in range(3))
    index.embed_pending()
    for ranking in ("hybrid", "semantic", "lexical"):
        assert sorted(found(index, "car pay", Source.MEMORY, user("bo"), ranking=ranking)) == ["bo0", "bo1", "bo2"]
        theirs = found(index, "car pay", Source.MEMORY, user("ada"), ranking=ranking)
        assert [reference[:3] for reference in theirs] == ["ada"] * 10


def test_meaning_finds_what_shares_no_word(core, endpoint):
    index = open_index(core.store, endpoint)
    index.put_many(PAGES)
    assert index.embed_pending().pending == 0
    assert found(index, "automobile")[0] == "fleet"
    assert found(index, "automobile", ranking="lexical") == []


def test_the_same_text_is_embedded_once(core, endpoint):
    index = open_index(core.store, endpoint)
    index.put_many(PAGES)
    index.embed_pending()
    endpoint.texts.clear()
    index.put_many([*PAGES, replace(PAGES[0], reference="copy"), replace(PAGES[1], owner="system")])
    assert index.embedding_status().pending == 0
    assert found(index, "wages")[0] == found(index, "wages")[0] == "bands"
    assert endpoint.texts == ["wages"]


def test_a_vector_goes_with_the_last_text_that_used_it(core, endpoint):
    index = open_index(core.store, endpoint)
    index.put_many(PAGES)
    index.embed_pending()
    assert found(index, "automobile")[0] == "fleet"
    index.remove(Source.PAGES, "fleet")
    assert "fleet" not in found(index, "automobile")
    with core.store.read() as db:
        assert db.scalar(sa.select(sa.func.count()).select_from(index_vectors)) == 2


def test_a_change_of_model_is_embedded_while_search_goes_on(core, endpoint):
    old = open_index(core.store, endpoint)
    old.put_many(PAGES)
    old.embed_pending()
    new = open_index(core.store, endpoint, model="wide")
    assert (new.embedding_status().pending, found(new, "leased"), found(new, "automobile")) == (3, ["fleet"], [])
    assert (new.embed_pending().pending, found(new, "automobile")[0]) == (0, "fleet")


def test_a_model_that_hangs_is_waited_for_once(core, endpoint):
    index = open_index(core.store, endpoint, patience=0.05)
    index.put_many(PAGES)
    endpoint.answering.clear()
    assert found(index, "leased") == found(index, "car") == ["fleet"]
    assert endpoint.texts == []


def test_similar_gives_the_cosine_or_else_the_shared_words(core, endpoint):
    index = open_index(core.store, endpoint)
    index.put_many(PAGES)
    index.embed_pending()
    text = "Each vehicle is leased for three years."
    by_meaning = index.similar(ANYONE, text, Source.PAGES, title="Fleet")[0]
    by_words = open_index(core.store).similar(ANYONE, text, Source.PAGES, title="Fleet")[0]
    assert (by_meaning.document, by_words.document) == (PAGES[0], PAGES[0])
    assert (by_meaning.score, by_words.score) == pytest.approx((1, 4 / 6), abs=1e-4)


@pytest.mark.parametrize("exact_up_to", [1500, 50])
def test_rows_copied_to_sqlite_rank_alike_without_embedding_again(core, endpoint, tmp_path, monkeypatch, exact_up_to):
    monkeypatch.setattr(postgres, "EXACT_UP_TO", exact_up_to)
    chance = random.Random(7)
    vocabulary = ["".join(chance.choices("bcdfgklmnor", k=5)) for _ in range(150)]
    index = open_index(core.store, endpoint)
    index.put_many(
        Document(Source.PAGES, str(n), text=" ".join(chance.choices(vocabulary, k=chance.randint(5, 40))))
        for n in range(120)
    )
    index.embed_pending()

    other = Store.open(tmp_path)
    migrate(other)
    with core.store.read() as source, other.write() as target:
        for table in (table for table in metadata.sorted_tables if table.name.startswith("index_")):
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), [dict(row) for row in rows])
    endpoint.texts.clear()
    copy = open_index(other, endpoint)
    copy.rebuild()
    assert endpoint.texts == []
    for question in (" ".join(chance.sample(vocabulary, 3)) for _ in range(8)):
        assert found(copy, question, limit=5) == found(index, question, limit=5)
    other.close()
