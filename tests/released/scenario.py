"""One small team's use of Tacit. `record.py` plays it against a release, and the tests against today's code."""

import json
import uuid
from pathlib import Path

import boto3
import typer.main

from tacit.cli.main import build_cli
from tacit.references import DatasetUrn
from tests.server.config_reference import keys as config_keys
from tests.support import services
from tests.support.server import ADMIN, PORTAL_API, QUIET, merged, team_config
from tests.support.shop import write_shop

FIXTURES = Path(__file__).parent / "fixtures"
ORDERS, SALARIES = (str(DatasetUrn("trino", f"shop.{name}")) for name in ("sales.orders", "staff.salaries"))
PAGES = f"{PORTAL_API}/knowledge-pages"
PLACED = "Orders in the state void were never shipped."
CONFIG = merged(QUIET, team_config()) | {"secrets": {"key": "only-for-tests-" * 3}, "audit": {"retention_days": 0}}

_SPEC = {
    "openapi": "3.0.3",
    "info": {"title": "Status", "version": "1"},
    "paths": {"/healthz": {"get": {"operationId": "health", "responses": {"200": {"description": "It is up."}}}}},
}
_ASPECTS = [
    (ORDERS, "datasetProperties", {"description": "One row per order. Amounts are in cents."}),
    (ORDERS, "globalTags", {"tags": [{"tag": "urn:li:tag:core"}]}),
    (ORDERS, "ownership", {"owners": [{"owner": "urn:li:corpGroup:sales", "type": "DATAOWNER"}]}),
    (ORDERS, "glossaryTerms", {"terms": [{"urn": "urn:li:glossaryTerm:takings"}]}),
    (ORDERS, "upstreamLineage", {"upstreams": [{"dataset": SALARIES, "type": "TRANSFORMED"}]}),
    (SALARIES, "deprecation", {"deprecated": True, "note": "No longer loaded.", "actor": "urn:li:corpuser:etl"}),
    ("urn:li:glossaryTerm:takings", "glossaryTermInfo", {"name": "Takings", "definition": "Paid orders, in euros."}),
    ("urn:li:dataProduct:till", "dataProductProperties", {"name": "Till", "assets": [{"destinationUrn": ORDERS}]}),
]


def config_in(folder, dsn=None):
    return CONFIG | {"data": str(write_shop(folder))} | ({"database": {"dsn": dsn}} if dsn else {})


def _send(server, method, path, body=None):
    reply = server.client().http.request(method, path, json=body)
    assert reply.is_success, reply.text
    return reply.json()


def _teach(server, content, kind="business_knowledge", **more):
    return server.ok("memory_capture", user="analyst", type=kind, content=content, entity_urns=[ORDERS], **more)["id"]


def _apply(server, fact, **where):
    return server.ok("apply_knowledge", action="apply", insight_ids=[fact], **where)["changeset_id"]


def populate(server, folder):
    """Stores something of every kind. Returns what a test needs to use it."""
    proposals = [
        {"entityType": urn.split(":")[2], "entityUrn": urn, "changeType": "UPSERT", "aspectName": name}
        | {"aspect": {"json": value}}
        for urn, name, value in _ASPECTS
    ]
    (folder / "catalog.json").write_text(json.dumps(proposals))
    assert server.cli("import", "catalog", folder / "catalog.json").exit_code == 0

    inside = "order_id IN (SELECT staff_id FROM shop.staff.salaries)"
    properties = {
        "definitions": [{"term": "house order", "table": "shop.sales.orders", "segment": inside}],
        "check": {"sql": "SELECT count(*) FROM shop.sales.orders", "expect": {"equals": 3}},
    }
    house = {"slug": "house", "title": "House orders", "body": "Staff place these. See [[weeks]].", "tags": ["sales"]}
    _send(server, "POST", PAGES, house | {"properties": properties})
    weeks = {"slug": "weeks", "title": "Weeks, Größe, 週"}
    _send(server, "POST", PAGES, weeks | {"body": "A week of shop.sales.orders starts on Sunday."})
    _send(server, "PUT", f"{PAGES}/weeks", weeks | {"body": "A week of shop.sales.orders starts on Monday."})

    changes = [
        {"change_type": "update_description", "detail": PLACED},
        {"change_type": "add_curated_query", "detail": "Paid", "query_sql": "SELECT * FROM shop.sales.orders"},
    ]
    changeset = _apply(server, _teach(server, PLACED), entity_urn=ORDERS, changes=changes)
    for cents in (500, 1000):
        content = f"'Large IDs' means orders of more than {cents} cents."
        fact = _teach(server, content, definition={"table": "shop.sales.orders", "segment": f"cents > {cents}"})
        _apply(server, fact, sink="knowledge_page", page={"slug": "large", "title": "Large", "body": content})
    server.ok("apply_knowledge", action="reject", insight_ids=[_teach(server, "Every refund is paid in cash.")])
    _teach(server, "Gift cards are booked when they are spent.")
    _teach(server, "I like amounts in thousands.", "personal_preference")

    persona = {"name": "till", "roles": ["till"], "allow_tools": ["*"], "allow_connections": ["*"]}
    _send(server, "POST", f"{ADMIN}/personas", persona | {"deny_schemas": ["shop.staff"]})
    key = _send(server, "POST", f"{ADMIN}/auth/keys", {"name": "counter", "roles": ["till"]})["key"]
    _send(server, "POST", f"{ADMIN}/api-catalogs", {"id": "status", "name": "status"})
    spec = {"source_kind": "inline", "content": json.dumps(_SPEC)}
    _send(server, "PUT", f"{ADMIN}/api-catalogs/status/specs/status", spec)
    _connect_api(server)
    server.ok("trino_query", user="analyst", sql="SELECT sum(cents) FROM shop.sales.orders")
    server.settle()
    return {"changeset": changeset, "key": key}


def _connect_api(server):
    """The API is the server's own health check."""
    config = {"base_url": server.url, "catalog_id": "status", "auth_mode": "api_key", "credential": "only-for-tests"}
    _send(server, "PUT", f"{ADMIN}/connection-instances/api/status", {"config": config | {"api_key_header": "X-Test"}})


def read_back(server, until):
    """What is stored, as the HTTP API and the tools give it."""
    paths = [
        f"{ADMIN}/audit/events?per_page=500&end_time={until}",
        *(f"{ADMIN}/{part}" for part in ("knowledge/insights", "knowledge/changesets", "auth/keys", "personas/till")),
        *(f"{ADMIN}/{part}" for part in ("connection-instances/api/status", "api-catalogs/status/specs/status")),
        *(f"{PAGES}/{slug}{part}" for slug in ("house", "weeks", "large") for part in ("", "/versions", "/lineage")),
    ]
    stored = {path: _send(server, "GET", path) for path in paths}
    return stored | {"memory": server.ok("memory_manage", user="analyst", command="list")}


def declared_interface(server):
    """A line for each tool, argument, route, parameter, command, flag and config key."""
    lines = {f"config {key}" for key, _ in config_keys()}
    for tool in server.client().list_tools():
        lines |= _schema_lines(f"tool {tool['name']}", tool["inputSchema"])
    for app in (server.web.api, server.web.portal.site):
        document = app.openapi()
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                route = f"route {method.upper()} {path}"
                lines |= {route, *(f"{route} ?{each['name']}" for each in operation.get("parameters", ()))}
                body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
                if "$ref" in body:
                    lines |= _schema_lines(route, document["components"]["schemas"][body["$ref"].rpartition("/")[2]])
    return lines | set(_command_lines("command tacit", typer.main.get_command(build_cli([]))))


def _schema_lines(name, schema):
    lines = {name, *(f"{name} requires {key}" for key in schema.get("required", ()))}
    for key, value in schema.get("properties", {}).items():
        lines |= {f"{name} takes {key}", *(f"{name} takes {key}={option}" for option in value.get("enum", ()))}
    return lines


def _command_lines(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command_lines(f"{name} {word}", inner)


def new_lake(minio_url):
    """The config of the S3 connection `lake`, and the name of a new bucket there."""
    bucket, key, secret = f"released-{uuid.uuid4().hex}", services.MINIO_KEY, services.MINIO_SECRET
    keys = {"aws_access_key_id": key, "aws_secret_access_key": secret}
    boto3.client("s3", endpoint_url=minio_url, region_name="us-east-1", **keys).create_bucket(Bucket=bucket)
    lake = {"endpoint": minio_url, "use_path_style": True, "access_key_id": key, "secret_access_key": secret}
    return {"toolkits": {"s3": {"enabled": True, "instances": {"lake": lake | {"read_only": False}}}}}, bucket


def result_keys(server, bucket):
    """Calls every tool of a populated server that has the S3 connection `lake`. A line for each key of each result."""
    lines = set()

    def call(tool, user="admin", **arguments):
        reply = server.client(user).call(tool, arguments)
        lines.update(_key_paths(f"{'error' if reply.is_error else 'result'} {tool} ", reply.structured))
        return reply.structured

    call("platform_info")
    call("list_connections")
    call("search", intent="takings of house orders by week")
    for reference in (ORDERS, "house", "urn:li:glossaryTerm:takings", "nothing"):
        call("fetch", reference=reference)
    for tool in ("trino_query", "trino_execute", "trino_explain"):
        call(tool, sql="SELECT state, sum(cents) AS euros FROM shop.sales.orders GROUP BY 1")
    call("trino_query", sql="SELECT wage FROM shop.staff.salaries")
    call("trino_query", sql="SELECT cent FROM shop.sales.orders")
    call("trino_describe_table", table="shop.sales.orders", include_sample=True)
    for scope in ({}, {"catalog": "shop"}, {"catalog": "shop", "schema": "sales"}):
        call("trino_browse", **scope)

    lake, note = {"connection": "lake"}, {"bucket": bucket, "key": "a.txt"}
    call("s3_put_object", **lake, **note, content="hello")
    call("s3_copy_object", **lake, source_bucket=bucket, source_key="a.txt", dest_bucket=bucket, dest_key="b.txt")
    call("s3_list_buckets", **lake)
    call("s3_list_objects", **lake, bucket=bucket)
    for tool in ("s3_get_object", "s3_get_object_metadata", "s3_presign_url", "s3_delete_object"):
        call(tool, **lake, **note)

    for tool in ("datahub_get_entity", "datahub_get_schema", "datahub_get_queries"):
        call(tool, urn=ORDERS)
    call("datahub_get_lineage", urn=SALARIES)
    call("datahub_get_glossary_term", urn="urn:li:glossaryTerm:takings")
    call("datahub_get_data_product", urn="urn:li:dataProduct:till")
    for what in ("tags", "domains", "data_products"):
        call("datahub_browse", what=what)

    _connect_api(server)
    call("api_list_specs")
    call("api_list_endpoints")
    call("api_get_endpoint_schema", operation_id="health")
    call("api_invoke_endpoint", operation_id="health")

    content = "Deposits are no part of an order."
    fact = call("memory_capture", "analyst", type="business_knowledge", content=content, entity_urns=[ORDERS])["id"]
    call("fetch", "analyst", reference=f"mcp:insight:{fact}")
    for command in ("list", "review_stale", "review_duplicates"):
        call("memory_manage", "analyst", command=command)
    call("memory_manage", "analyst", command="history", id=fact)
    call("apply_knowledge", action="bulk_review", itemize=True)
    call("apply_knowledge", action="approve", insight_ids=[fact])
    for action in ("review", "synthesize", "list_changesets"):
        call("apply_knowledge", action=action, entity_urn=ORDERS)
    changes = [{"change_type": "update_description", "detail": content}]
    applied = call("apply_knowledge", action="apply", entity_urn=ORDERS, insight_ids=[fact], changes=changes)
    call("apply_knowledge", action="rollback", changeset_id=applied["changeset_id"], confirm=True)
    return lines


def _key_paths(prefix, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}.{key}"
            yield from _key_paths(f"{prefix}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _key_paths(f"{prefix}[]", inner)
