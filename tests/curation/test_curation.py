"""A scripted agent curates a wiki, and its drafts go through review. The tests run in order on one server."""

import json

import anyio
import mcp
import pytest

from tests.enrichment.ferries import codes, import_pages, succeeds
from tests.portal.support import Visitor
from tests.warnings.orchard import data_folder

TRIALS = "A trial is the packing shed testing the till, and is never a real order."
PAGES = {
    "shed": f"# The packing shed\n\nWipe your boots.\n\n{TRIALS}\n\n## Ratings\n\nA nought means not rated.\n",
    "office": "# The office\n\nThe 2019 order book is frozen.\n\nA bumper order is one of 20 crates or more.\n",
    "party": "# Harvest supper\n\nBring a chair.\n",
}
# What the agent makes of a passage that has these words.
SCRIPT = {
    "never a real order": {"definition": {"table": "orders", "always": "channel <> 'trial'"}},
    "nought": {"definition": {"table": "orders", "column": "rating", "missing": [0]}},
    "frozen": {"deprecated": "orders_2019", "replacement": "orders"},
    "bumper": {"definition": {"term": "bumper", "table": "orders", "segment": "crates >= 20"}},
}
PAST_QUERIES = [
    f"SELECT {selected} FROM contracts WHERE buyer <> 'Birch'"
    for selected in ("count(*)", "sum(price)", "max(revision)")
]


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    personas = {"outsider": {"tables": {"deny": ["orchard.main.orders"]}}}
    server = serve_for_module(None, data=data_folder(tmp_path_factory.mktemp("data")), personas=personas)
    succeeds(import_pages(server, **PAGES))
    server.settle()
    return server


def curate(server, user="analyst", **arguments):
    return server.ok("memory_curate", arguments, user=user)


def sources(batch):
    return [source for item in batch["items"] for source in item["sources"]]


def source_of(batch, words):
    return next(source["id"] for source in sources(batch) if words in source.get("passage", ""))


def answers(batch):
    return [
        {"source": source["id"], "text": source["passage"], **answer}
        for source in sources(batch)
        for words, answer in SCRIPT.items()
        if words in source.get("passage", "")
    ]


def queue(server):
    return server.ok("apply_knowledge", action="bulk_review", itemize=True)["insights"]


def warned(server, sql):
    return codes(server.ok("trino_query", sql=sql, user="colleague"))


def test_the_prompt_starts_the_tool(serve):
    async def read(url):
        async with mcp.Client(f"{url}/mcp") as client:
            listed = await client.list_prompts()
            return [each.name for each in listed.prompts], (await client.get_prompt("curate")).messages[0].content.text

    names, text = anyio.run(read, serve(None, auth=False).url)

    assert (names, "memory_curate" in text) == (["curate"], True)


def test_a_batch_holds_the_method_the_passages_and_their_tables(server):
    batch = curate(server)

    assert '"snapshot"' in batch["method"]
    assert {item["page"] for item in batch["items"]} == {"The packing shed", "The office", "Harvest supper"}
    assert any("channel varchar ['shop','trial','web']" in table for table in batch["tables"])
    assert curate(server) == batch
    assert "channel" not in json.dumps(curate(server, user="outsider")["tables"])


def test_a_long_wiki_does_not_keep_habits_waiting(server, tmp_path, monkeypatch):
    (tmp_path / "past.sql").write_text("SELECT sum(crates) * 12 FROM stock; SELECT avg(crates * 12) FROM stock")
    succeeds(server.cli("import", "queries", tmp_path / "past.sql"))
    assert not any("habit" in source for source in sources(curate(server)))

    monkeypatch.setattr("tacit.curation.batches.MANY_PAGES", len(PAGES) - 1)
    batch = curate(server)

    assert "multiply it by 12" in sources(batch)[0]["habit"] and batch["remaining"] == {"pages": len(PAGES)}


@pytest.mark.parametrize(
    ("draft", "cause"),
    [
        ({"definition": {"table": "orders", "always": "chanel <> 'trial'"}}, "Did you mean channel?"),
        ({"definition": {"table": "orders", "always": "channel = 'real'"}}, "leaves out every row"),
        ({"definition": {"table": "orders", "column": "crates", "joins": "growers.tier"}}, "matches no row"),
        ({"definition": [{"table": "stock", "snapshot": "counted_on"}] * 2}, "one rule"),
        ({"deprecated": "orders", "replacement": "orders"}, "replace itself"),
        ({}, "either a definition"),
        ({"source": "0123456789", "deprecated": "orders"}, "No such source"),
    ],
)
def test_a_wrong_draft_is_refused_with_its_cause(server, draft, cause):
    given = {"source": source_of(curate(server), TRIALS), "text": TRIALS} | draft

    assert cause in curate(server, drafts=[given])["drafts"][0]["refused"]
    assert queue(server) == []


def test_the_source_of_a_refused_draft_comes_back_and_the_rest_does_not(server):
    batch = curate(server)
    wrong = {"source": source_of(batch, TRIALS), "text": TRIALS, "deprecated": "no_such_table"}

    again = curate(server, drafts=[wrong], finished=batch["batch"])

    assert [source["passage"] for source in sources(again)] == [TRIALS]
    assert sources(curate(server, restart=True)) == sources(batch)


def test_an_agent_reads_everything_once_and_can_stop_between_batches(server):
    seen, effects, reply = [], [], curate(server, limit=1)
    while "done" not in reply:
        seen += [source["id"] for source in sources(reply)]
        effects += [
            each["effect"] for each in curate(server, drafts=answers(reply), finished=reply["batch"]).get("drafts", ())
        ]
        reply = curate(server, user="steward", limit=1)

    assert len(seen) == len(set(seen)) >= 6
    assert "Leaves out 25% of the rows of orders (1 of 4 rows)." in effects
    assert len(effects) == len(SCRIPT)


def test_a_draft_stands_beside_its_source_and_effect(server):
    draft = next(each for each in queue(server) if each["insight_text"] == TRIALS)
    page = Visitor(server).get(f"/review/{draft['id']}").text

    assert (draft["drafted_from"]["kind"], draft["drafted_from"]["text"]) == ("passage", TRIALS)
    for shown in (
        json.dumps(draft),
        page,
        server.cli("review").output,
        server.cli("review", "show", draft["id"]).output,
    ):
        assert "Leaves out 25%" in shown


def test_a_strong_habit_arrives_as_a_draft_once_and_is_dropped_if_that_is_rejected(server, tmp_path):
    (tmp_path / "past.sql").write_text(";\n".join(PAST_QUERIES))
    succeeds(server.cli("import", "queries", tmp_path / "past.sql"))
    [draft] = [each for each in queue(server) if each["drafted_from"]["kind"] == "habit"]

    assert "3 of 3 past queries" in draft["drafted_from"]["text"]
    assert draft["effect"].startswith("Leaves out 33%")

    assert warned(server, "SELECT count(*) FROM contracts") == ["broken_habit"]

    server.ok("apply_knowledge", action="reject", insight_ids=[draft["id"]])
    succeeds(server.cli("import", "queries", tmp_path / "past.sql"))
    assert len(queue(server)) == len(SCRIPT)
    assert warned(server, "SELECT count(*) FROM contracts") == []


def test_drafts_warn_others_only_once_applied(server):
    naive = ["SELECT count(*) FROM orders", "SELECT count(*) FROM orders_2019"]
    naive.append("SELECT count(*) AS bumper FROM orders WHERE channel = 'web'")
    assert [warned(server, sql) for sql in naive] == [[], [], []]

    server.ok("apply_knowledge", action="apply", insight_ids=[each["id"] for each in queue(server)[:3]])
    succeeds(server.cli("review", "apply", "--all"))

    assert [warned(server, sql) for sql in naive] == [["broken_rule"], ["deprecated_table"], ["definition_mismatch"]]
    assert queue(server) == []


def test_an_unnamed_count_is_checked_against_the_term_that_was_searched_for(server):
    sql = "SELECT count(*) FROM orders WHERE channel = 'web'"
    assert warned(server, sql) == []

    server.ok("search", intent="How many bumper orders came through the web?", user="colleague")
    assert warned(server, sql) == ["definition_mismatch"]

    server.ok("search", intent="How many orders came through the web?", user="colleague")
    assert warned(server, sql) == []


def test_a_changed_passage_returns_its_rule_to_review_and_is_handed_out_again(server):
    succeeds(
        import_pages(server, **PAGES | {"shed": PAGES["shed"].replace("Wipe your boots.", "Wipe your boots twice.")})
    )
    assert queue(server) == []

    succeeds(
        import_pages(server, **PAGES | {"shed": PAGES["shed"].replace("never a real order", "a real order since May")})
    )
    [draft] = queue(server)

    assert "a real order since May" in draft["source_changed"]
    assert "a real order since May" in json.dumps(curate(server)["items"])
    assert warned(server, "SELECT count(*) FROM orders") == ["broken_rule"]

    server.ok("apply_knowledge", action="apply", insight_ids=[draft["id"]])
    assert queue(server) == []
    assert server.app.catalog.catalog.require(server.caller(), "orders").description.count(TRIALS) == 1
