"""What decides that a column is masked, and the ways to its values other than a query."""

import json
import uuid

import pytest

from tacit.index.documents import Source
from tests.catalog.metadata import edited, field, found, load, made_from, mcp, schema, tags, urn, write_table
from tests.support.server import ADMIN

RULES = {"mask": ["growers.nickname"], "mask_tags": ["medical", "urn:li:glossaryTerm:t-17"]}
SAVED = "urn:li:query:by-nickname"


def masked_in(server, table, user="masked"):
    result = server.ok("trino_query", sql=f"SELECT * FROM stock.{table}", user=user)
    masked = [name.rpartition(".")[2] for name in result.get("masked_columns", ())]
    assert masked == [name for name in result["rows"][0] if all(row[name] is None for row in result["rows"])]
    return masked


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("surfaces") / "mill"
    growers = [(n, ["quoll", "bilby"][n % 2], "rhesus", "teetotal", "fen") for n in range(20)]
    write_table(folder, "stock.growers", "id nickname blood creed district", growers)
    for name, header in {"a": "id blood", "b": "id kind", "c": "id kind", "whole": "id grant"}.items():
        write_table(folder, f"stock.{name}", header, [(1, "x")])
    write_table(folder, "stock.tagged_later", "id kind", [(1, "x")])
    write_table(folder, "open.prices", "grain pence", [("rye", 3)])
    noted = "".join(f"{n},{n}.5\n" for n in range(1, 9))
    (folder / "stock/noted.csv").write_text(f"id,blood\n{noted}9,kowari\n\nTyped by Woylie\n")
    (folder / "stock/unclear.csv").write_text("id,blood\n1,03/04/1961\n2,05/06/1962\n")
    (folder / "stock/latest.csv").symlink_to("growers.csv")
    (folder / "stock/growers.csv.bak").write_text("quoll")
    server = serve_for_module(data=folder, personas={"masked": {"columns": RULES}})
    statement = {"value": "SELECT id FROM mill.stock.growers WHERE nickname = 'dunnart'", "language": "SQL"}
    load(
        server,
        edited(
            "growers",
            field("blood", tagged="Medical.Blood"),
            field("district", tagged="non_medical"),
            field("creed", glossaryTerms={"terms": [{"urn": "urn:li:glossaryTerm:t-17"}]}),
        ),
        made_from("a", "growers"),
        made_from("noted", "growers"),
        edited("a", field("blood", description="Has notes of its own.", tagged="gold")),
        made_from("b", "a", columns=[("kind", "a", "blood")]),
        made_from("c", "b"),
        mcp("whole", "globalTags", tags("medical")),
        mcp(SAVED, "queryProperties", name="Growers by nickname", statement=statement, source="MANUAL"),
        mcp(SAVED, "querySubjects", subjects=[{"entity": urn("growers")}]),
    )
    server.settle()
    return server


def test_patterns_tags_and_terms_mask_and_are_inherited(server):
    assert masked_in(server, "growers") == masked_in(server, "latest") == ["nickname", "blood", "creed"]
    assert [masked_in(server, table) for table in "abc"] == [["blood"], ["kind"], ["kind"]]
    assert masked_in(server, "whole") == ["id", "grant"]
    assert masked_in(server, "growers", "analyst") == []


def test_no_list_of_values_saved_query_or_warning_shows_a_value(server):
    calls = [
        ("search", {"intent": "growers by nickname"}),
        ("fetch", {"references": [urn("growers"), urn("latest"), SAVED]}),
        ("trino_describe_table", {"table": "growers"}),
        ("trino_query", {"sql": "SELECT id FROM stock.growers WHERE nickname = 'Quol' AND blood = 'resus'"}),
        ("datahub_get_schema", {"urn": urn("growers")}),
        ("datahub_get_queries", {"urn": urn("growers")}),
    ]

    def shown(user):
        text = json.dumps([server.ok(tool, arguments, user=user) for tool, arguments in calls])
        return {word for word in ("bilby", "rhesus", "teetotal", "dunnart", "fen") if word in text}

    assert shown("analyst") == {"bilby", "rhesus", "teetotal", "dunnart", "fen"}
    assert shown("masked") == {"fen"}


def test_no_note_on_how_a_file_was_read_quotes_it(server):
    statements = [
        "SELECT table_comment FROM information_schema.tables",
        "SELECT comment FROM information_schema.columns",
    ]
    calls = []
    for table in ("noted", "unclear"):
        statements += [f"{verb} stock.{table}" for verb in ("TABLE", "DESCRIBE", "SHOW CREATE TABLE")]
        calls += [("fetch", {"reference": urn(table)}), ("trino_describe_table", {"table": table})]
        calls += [("search", {"intent": table}), ("datahub_get_entity", {"urn": urn(table)})]
    calls += [("trino_query", {"sql": sql}) for sql in statements]

    def shown(user):
        text = "".join(server.client(user).call(*call).text for call in calls)
        return {word for word in ("Woylie", "kowari", "/196") if word in text}

    assert shown("analyst") == {"Woylie", "kowari", "/196"}
    assert shown("masked") == set()
    assert "kowari" in server.client().call("trino_query", sql="DESCRIBE stock.noted").text


def test_searching_for_a_value_does_not_tell_whether_it_is_there(server):
    assert urn("growers") in found(server, "fen", "masked")
    for word in ("bilby", "dunnart", "rhesus"):
        assert found(server, word, "masked") == found(server, "potoroo", "masked")


def test_a_persona_made_later_takes_its_values_out_of_the_index(server):
    assert urn("mill.open.prices") in found(server, "rye")
    persona = {"name": "later", "roles": ["later"], "columns": {"mask": ["grain"]}}
    server.client().http.post(f"{ADMIN}/personas", json=persona).raise_for_status()
    server.restart()
    server.settle()
    assert found(server, "rye", "masked") == []
    misspelt = persona | {"name": "other", "columns": {"mask_tag": ["pii"]}}
    assert server.client().http.post(f"{ADMIN}/personas", json=misspelt).status_code == 400


def test_past_queries_and_their_habits_show_no_value(server, tmp_path):
    history = tmp_path / "history.sql"
    items = ("id", "creed", "count(*)", "max(district)")
    condition = "nickname <> 'dibbler' AND district <> 'moor'"
    history.write_text(";".join(f"SELECT {item} FROM stock.growers WHERE {condition}" for item in items))
    assert server.cli("import", "queries", history).exit_code == 0
    assert found(server, "dibbler", "masked") == found(server, "potoroo", "masked")
    server.settle()
    for tool, arguments in (
        ("search", {"intent": "growers nickname"}),
        ("trino_query", {"sql": "SELECT count(*) FROM stock.growers"}),
        ("apply_knowledge", {"action": "bulk_review", "itemize": True}),
    ):
        shown = json.dumps(server.ok(tool, arguments, user="masked"))
        assert "dibbler" not in shown
    assert "moor" in shown


def test_a_new_tag_takes_a_past_querys_values_out_of_the_index(server, tmp_path):
    def is_indexed():
        server.settle()
        return bool(server.app.index.find(server.caller(), "antechinus", Source.PAST_QUERIES))

    (tmp_path / "past.sql").write_text("SELECT count(*) FROM stock.tagged_later WHERE kind = 'antechinus'")
    assert server.cli("import", "queries", tmp_path / "past.sql").exit_code == 0
    assert is_indexed()
    changes = [{"change_type": "add_tag", "target": "column:kind", "detail": "medical"}]
    server.ok("apply_knowledge", action="apply", entity_urn=urn("tagged_later"), changes=changes)
    assert not is_indexed()


def test_a_claims_observed_value_is_masked_and_a_masked_author_refutes_nothing(server):
    def capture(user, content):
        check = {"sql": "SELECT min(nickname) FROM stock.growers", "expect": "other"}
        return server.ok("memory_capture", user=user, type="business_knowledge", content=content, check=check)

    fact = capture("analyst", "The first nickname of growers is known.")
    assert fact["check"]["observed"] == "bilby"
    queues = {
        user: server.ok("apply_knowledge", action="bulk_review", itemize=True, user=user)
        for user in ("steward", "masked")
    }
    assert [user for user, queue in queues.items() if "bilby" in json.dumps(queue)] == ["steward"]
    assert capture("masked", "Growers have a least nickname.")["check"]["status"] == "unverified"


def test_the_files_of_a_masked_table_are_closed(server):
    for key in ("stock/growers.csv", "stock/latest.csv", "stock/c.csv", "stock/growers.csv.bak"):
        assert "masked for you" in server.fails("s3_get_object", bucket="mill", key=key, user="masked")["message"]
    assert "rye" in server.ok("s3_get_object", bucket="mill", key="open/prices.csv", user="masked")["content"]


def test_a_masked_reviewer_cannot_lift_a_mask(server):
    def change(kind, table, column, tag="medical"):
        changes = [{"change_type": kind, "target": f"column:{column}", "detail": tag}]
        return {"action": "apply", "entity_urn": urn(table), "changes": changes}

    applied = server.ok("apply_knowledge", change("add_tag", "a", "id"), user="masked")
    assert masked_in(server, "a") == ["id", "blood"]
    for request in (
        change("remove_tag", "growers", "blood", "Medical.Blood"),
        change("add_tag", "whole", "id"),
        {"action": "bulk_untag", "tag_urn": "medical", "confirm": True},
        {"action": "rollback", "changeset_id": applied["changeset_id"], "confirm": True},
    ):
        assert "masked for you" in server.fails("apply_knowledge", request, user="masked")["message"], request
    server.ok("apply_knowledge", action="rollback", changeset_id=applied["changeset_id"], confirm=True)
    assert masked_in(server, "a") == ["blood"]


def test_in_s3_a_data_file_is_closed_unless_it_is_known_to_be_clear(serve, minio):
    bucket = f"t-{uuid.uuid4().hex}"
    keys = ["tagged/1.csv", "feeds/1.csv", "clear/1.csv", "unknown/000000_0", "notes.md"]
    minio.s3.create_bucket(Bucket=bucket)
    for key in keys:
        minio.s3.put_object(Bucket=bucket, Key=key, Body=b"x")
    personas = {"masked": {"columns": RULES}, "trusted": {"columns": RULES, "objects": {"allow": [bucket]}}}
    server = serve(
        {"toolkits": {"s3": {"enabled": True, "instances": {"lake": minio.instance | {"read_only": False}}}}},
        personas=personas,
    )
    tagged, feeds, clear = (urn(f"{bucket}/{name}", "s3") for name in ("tagged", "feeds", "clear"))
    lineage = mcp("growers", "upstreamLineage", upstreams=[{"dataset": feeds}])
    described = [schema(tagged, field("a", tagged="medical")), schema(feeds, "a"), schema(clear, "a")]
    load(server, *described, schema("growers", "nickname"), lineage)

    def opens(user, key):
        client = server.client(user)
        replies = [client.call(tool, bucket=bucket, key=key) for tool in ("s3_get_object", "s3_presign_url")]
        replies.append(
            client.call("s3_copy_object", source_bucket=bucket, source_key=key, dest_bucket=bucket, dest_key="copy.md")
        )
        (failed,) = {reply.is_error for reply in replies}
        return not failed

    try:
        assert [key for key in keys if opens("masked", key)] == ["clear/1.csv", "notes.md"]
        assert [key for key in keys if opens("trusted", key)] == keys[2:]
    finally:
        for key in (*keys, "copy.md"):
            minio.s3.delete_object(Bucket=bucket, Key=key)
        minio.s3.delete_bucket(Bucket=bucket)
