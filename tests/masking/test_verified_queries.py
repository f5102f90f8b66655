"""A fact's verified query is someone else's SQL, so it is masked as a saved query is."""

import json

from tests.catalog.metadata import write_table

SQL = "SELECT count(*) FROM mill.stock.growers WHERE nickname <> 'dunnart'"


def test_neither_its_reviewer_nor_its_readers_get_a_masked_value(serve, tmp_path):
    write_table(tmp_path / "mill", "stock.growers", "id nickname", [(1, "quoll")])
    server = serve(data=tmp_path / "mill", personas={"masked": {"columns": {"mask": ["nickname"]}}})
    server.settle()
    call = server.ok("trino_query", sql=SQL, user="analyst")["call_reference"]["reference"]
    fact = {"type": "business_knowledge", "content": "Use this for the headcount of growers.", "sources": [call]}
    id_ = server.ok("memory_capture", fact, user="analyst")["id"]

    def assert_masked(tool, **arguments):
        assert "dunnart" in json.dumps(server.ok(tool, arguments, user="steward"))
        shown = json.dumps(server.ok(tool, arguments, user="masked"))
        assert "nickname <> ?" in shown
        assert "dunnart" not in shown

    assert_masked("apply_knowledge", action="bulk_review", itemize=True)
    assert_masked("apply_knowledge", action="preview", insight_ids=[id_])
    changeset = server.ok("apply_knowledge", action="apply", insight_ids=[id_], user="steward")["changeset_id"]
    assert_masked("fetch", reference=f"mcp:insight:{id_}")
    assert_masked("search", intent="headcount of growers", sources=["insights"])

    def record(user):
        return json.dumps(server.app.review.changesets.get(server.caller(user), changeset).to_json())

    assert "dunnart" not in record("masked")
    server.ok("apply_knowledge", action="rollback", changeset_id=changeset, user="masked")
    assert "dunnart" in record("steward")
