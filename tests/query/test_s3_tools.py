import base64
import json
import uuid

import httpx2
import pytest

from tacit.query.probe import probe

LONG_TEXT = 'é"\n含' * 20_000
FILES = {
    "docs/a.md": "Größe 含税".encode(),
    "docs/b.txt": LONG_TEXT.encode(),
    "docs/empty.txt": b"",
    "docs/latin.txt": "café".encode("cp1252"),
    "docs/private/c.txt": b"hush",
    "docs/z.txt": b"z",
    "hr/pay.txt": b"hush",
    "logo.bin": bytes(range(256)),
}


def reader(bucket):
    return {"reader": {"objects": {"allow": [f"{bucket}/docs/"], "deny": [f"{bucket}/docs/private/"]}}}


@pytest.fixture(scope="module")
def on_s3(serve_for_module, minio):
    bucket = f"t-{uuid.uuid4().hex}"
    minio.s3.create_bucket(Bucket=bucket)
    for key, content in FILES.items():
        minio.s3.put_object(Bucket=bucket, Key=key, Body=content)
    instances = {
        "lake": {},
        "inbox": {"read_only": False, "max_put_size": 100},
        "narrow": {"bucket_prefix": "other-"},
        "wrong": {"secret_access_key": "not-the-secret"},
    }
    toolkit = {"enabled": True, "default": "lake", "config": minio.instance, "instances": instances}
    server = serve_for_module({"toolkits": {"s3": toolkit}}, personas=reader(bucket))
    server.bucket = bucket
    yield server
    for entry in minio.s3.list_objects_v2(Bucket=bucket)["Contents"]:
        minio.s3.delete_object(Bucket=bucket, Key=entry["Key"])
    minio.s3.delete_bucket(Bucket=bucket)


@pytest.fixture(scope="module")
def on_folder(serve_for_module, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    folder = outside / "shelf"
    for key, content in (FILES | {".env": b"hush", ".git/config": b"hush", "../beside.txt": b"hush"}).items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(content)
    for name, target in {"out": outside, "out.txt": outside / "beside.txt", "env": ".env", "loop": "."}.items():
        (folder / name).symlink_to(target)
    server = serve_for_module(data=folder, personas=reader("shelf"))
    server.bucket = "shelf"
    return server


@pytest.fixture(params=["on_folder", "on_s3"])
def server(request, postgres_or_none):
    return request.getfixturevalue(request.param)


def walk(server, **arguments):
    found, token = [], ""
    while token is not None:
        page = server.ok("s3_list_objects", bucket=server.bucket, continuation_token=token, **arguments)
        found += [entry["key"] for entry in page["objects"]] + page.get("common_prefixes", [])
        token = page.get("next_continuation_token")
        assert page["is_truncated"] == (token is not None)
    return found


def test_listings_page_through_every_key_once(server):
    assert server.bucket in [bucket["name"] for bucket in server.ok("s3_list_buckets")["buckets"]]
    assert walk(server, max_keys=3) == sorted(FILES)
    assert walk(server, delimiter="/", max_keys=1) == ["docs/", "hr/", "logo.bin"]
    assert walk(server, prefix="docs/p") == ["docs/private/c.txt"]


@pytest.mark.parametrize(
    ("key", "content", "is_base64"),
    [
        ("docs/a.md", "Größe 含税", False),
        ("docs/latin.txt", "café", False),
        ("docs/empty.txt", "", False),
        ("logo.bin", base64.b64encode(FILES["logo.bin"]).decode(), True),
    ],
)
def test_text_comes_as_text_and_the_rest_as_base64(server, key, content, is_base64):
    result = server.ok("s3_get_object", bucket=server.bucket, key=key)
    assert (result["content"], result["is_base64"], result["truncated"]) == (content, is_base64, False)
    assert server.ok("s3_get_object_metadata", bucket=server.bucket, key=key)["content_length"] == len(FILES[key])


def test_a_long_object_is_read_in_parts_that_split_no_character(server):
    parts, offset = [], 0
    while offset is not None:
        result = server.ok("s3_get_object", bucket=server.bucket, key="docs/b.txt", offset=offset)
        parts.append(result["content"])
        offset = result.get("next_offset")
    assert len(parts) > 1 and "".join(parts) == LONG_TEXT


def test_near_misses_resolve_or_carry_the_corrected_call(server):
    assert server.ok("s3_get_object", bucket=server.bucket, key=f"s3://{server.bucket}/docs/z.txt")["content"] == "z"
    for arguments in (
        {"bucket": server.bucket, "key": "doc/z.txt"},
        {"bucket": server.bucket[:-1], "key": "docs/z.txt"},
    ):
        assert (
            server.ok("s3_get_object", server.fails("s3_get_object", arguments)["retry"]["arguments"])["content"] == "z"
        )
    assert server.fails("s3_get_object", bucket=server.bucket, key="mcp:memory:1")["retry"]["tool"] == "fetch"


def test_a_persona_sees_and_reads_only_its_prefixes(server):
    assert walk(server, user="reader", max_keys=2) == [
        k for k in sorted(FILES) if k[:4] == "docs" and "private" not in k
    ]
    assert walk(server, user="reader", delimiter="/") == ["docs/"]
    assert [bucket["name"] for bucket in server.ok("s3_list_buckets", user="reader")["buckets"]] == [server.bucket]
    for key in ("hr/pay.txt", "docs/private/c.txt", "docs/../hr/pay.txt", "docs//private/c.txt"):
        for tool in ("s3_get_object", "s3_get_object_metadata", "s3_presign_url"):
            assert server.fails(tool, bucket=server.bucket, key=key, user="reader")["code"] == "unauthorized"
    assert "private" not in json.dumps(
        server.fails("s3_get_object", bucket=server.bucket, key="docs/c.txt", user="reader")
    )


@pytest.mark.parametrize(
    "key", [".env", ".git/config", "../beside.txt", "out.txt", "out/beside.txt", "env", "docs", "a\0"]
)
def test_a_folder_gives_no_dotfile_and_nothing_outside_itself(on_folder, key):
    assert on_folder.fails("s3_get_object", bucket="shelf", key=key)["code"] == "not_found"


def test_a_folder_has_no_writing_tools(on_folder):
    assert "s3_put_object" not in [tool["name"] for tool in on_folder.client().list_tools()]


def test_objects_are_written_copied_and_deleted(on_s3, minio):
    inbox = {"connection": "inbox", "bucket": on_s3.bucket}
    put = {"key": "new/a", "content": "/wA=", "is_base64": True, "content_type": "image/png", "metadata": {"by": "a"}}
    assert on_s3.ok("s3_put_object", inbox | put)["size"] == 2
    copy = {"source_bucket": on_s3.bucket, "source_key": "new/a", "dest_bucket": on_s3.bucket, "dest_key": "new/b"}
    on_s3.ok("s3_copy_object", copy, connection="inbox", metadata={"by": "b"})
    copied = on_s3.ok("s3_get_object", inbox, key="new/b")
    assert (copied["content"], copied["content_type"], copied["metadata"]) == ("/wA=", "image/png", {"by": "b"})
    assert on_s3.fails("s3_copy_object", copy, connection="inbox", user="reader")["code"] == "unauthorized"
    for key in ("new/a", "new/b"):
        assert on_s3.ok("s3_delete_object", inbox, key=key)["deleted"]
    assert on_s3.fails("s3_delete_object", inbox, key="new/a")["code"] == "not_found"
    for bad in ({"content": "x" * 101}, {"content": "not base64!", "is_base64": True}):
        assert on_s3.fails("s3_put_object", inbox | bad, key="new/c")["code"] == "invalid_arguments"
    assert "Contents" not in minio.s3.list_objects_v2(Bucket=on_s3.bucket, Prefix="new/")


def test_a_read_only_connection_presigns_reads_and_refuses_every_write(on_s3):
    place = {"bucket": on_s3.bucket, "key": "docs/z.txt"}
    assert httpx2.get(on_s3.ok("s3_presign_url", place)["url"], trust_env=False).text == "z"
    for tool, more in (
        ("s3_presign_url", {"method": "PUT"}),
        ("s3_put_object", {"content": ""}),
        ("s3_delete_object", {}),
    ):
        assert "read-only" in on_s3.fails(tool, place | more)["message"]


def test_a_bucket_prefix_bounds_a_connection(on_s3):
    assert on_s3.ok("s3_list_buckets", connection="narrow")["buckets"] == []
    assert on_s3.fails("s3_list_objects", connection="narrow", bucket=on_s3.bucket)["code"] == "unauthorized"


def test_a_probe_names_bad_credentials_without_showing_them(on_s3):
    connections = on_s3.app.query.connections
    assert probe(connections, connections.get("s3", "lake")).ok
    failed = probe(connections, connections.get("s3", "wrong"))
    assert not failed.ok and "secret_access_key" in failed.remedy and "not-the-secret" not in str(probe)


def test_the_files_behind_barred_tables_are_barred_too(serve, tmp_path):
    folder = tmp_path / "firm"
    for key in ("open/a.csv", "open/notes.md", "mixed/b.csv", "mixed/Pay Slips.csv", "mixed/pay.bak", "staff/c.csv"):
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_text("n\n1\n")
    (folder / "open/link.txt").symlink_to(folder / "staff/c.csv")
    temp = {"schemas": {"deny": ["firm.staff"]}, "tables": {"deny": ["*.*.pay_slips"]}}
    server = serve(data=folder, personas={"temp": temp, "stranger": {"catalogs": {"deny": ["firm"]}}})
    server.bucket = "firm"
    assert walk(server, user="temp") == ["mixed/b.csv", "open/a.csv", "open/notes.md"]
    assert walk(server, user="temp", delimiter="/") == ["mixed/", "open/"]
    for key in ("staff/c.csv", "mixed/Pay Slips.csv", "mixed/pay.bak", "open/link.txt"):
        assert server.fails("s3_get_object", bucket="firm", key=key, user="temp")["code"] == "not_found"
    assert server.ok("s3_list_buckets", user="stranger")["buckets"] == []
    assert len(walk(server)) == 7
