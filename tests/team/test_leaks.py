"""Walks every tool and route as no one, as a barred persona and as another user."""

import json
import re
from types import SimpleNamespace

import httpx2
import pytest

from tacit.references import DatasetUrn
from tests.support.server import ADMIN, PORTAL_API, merged
from tests.support.shop import write_shop
from tests.team.workload import tool_request

NO_STAFF = {"schemas": {"deny": ["shop.staff"]}, "connections": {"deny": ["lake"]}}
# The config, the platform and catalog in its URNs, and what bars the persona.
SETUPS = {
    "default": ({}, ("trino", "shop"), NO_STAFF),
    "mapped": (
        {"semantic": {"urn_mapping": {"platform": "hive", "catalog_mapping": {"shop": "prod_shop"}}}},
        ("hive", "prod_shop"),
        NO_STAFF,
    ),
    "instance": ({"toolkits": {"trino": {"config": {"platform_instance": "eu"}}}}, ("trino", "eu.shop"), NO_STAFF),
    "postgres": ({}, ("postgres", "shop"), NO_STAFF),
    "connection": ({}, ("trino", "shop"), {"connections": {"deny": ["local", "lake"]}}),
}
MASKING = {"columns": {"mask": ["salaries.wage"], "mask_tags": ["payroll"]}, "tools": {"deny": ["apply_knowledge"]}}
PAGES = f"{PORTAL_API}/knowledge-pages"
# Words that stand in one place each, and in no request of the walk.
BARRED = {
    "column": "payband",
    "value": "zircon",
    "cell": "91827",
    "description": "quokka",
    "page": "marmot",
    "fact": "ibex",
    "fact on both tables": "narwhal",
    "fact's definition": "pangolin",
    "page's definition": "dugong",
    "definition placed on a page": "wombat",
    "saved query": "gharial",
    "past query": "axolotl",
}
MASKED = {name: BARRED[name] for name in ("value", "cell")}
PRIVATE = {"memory": "tapir", "statement": "okapi"}
UNREVIEWED = {"capture": "lemur"}
OPEN_ROUTES = {
    ("GET", "/healthz"),
    ("GET", "/readyz"),
    ("GET", "/openapi.json"),
    ("GET", "/.well-known/oauth-protected-resource"),
    ("GET", "/.well-known/oauth-protected-resource/mcp"),
}


def proposal(urn, aspect, value):
    return {
        "entityType": "dataset",
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect,
        "aspect": {"json": value},
    }


@pytest.fixture(scope="module")
def world(serve_for_module, tmp_path_factory, minio):
    return build_world("default", serve_for_module, tmp_path_factory.mktemp("leaks"), minio)


def build_world(setup, serve, folder, minio, warehouse=None):
    config, (platform, catalog), barred = SETUPS[setup]
    orders, salaries = (str(DatasetUrn(platform, f"{catalog}.{name}")) for name in ("sales.orders", "staff.salaries"))
    lake = {"toolkits": {"s3": {"enabled": True, "instances": {"lake": minio.instance | {"read_only": False}}}}}
    data = write_shop(folder)
    if warehouse:
        config, data = {"db": warehouse.load(data)}, None
    else:
        (data / "sales/latest.csv").symlink_to("../staff/salaries.csv")
        (data / "public").symlink_to("staff")
    server = serve(merged(lake, config), data=data, personas={"barred": barred, "masked": MASKING})
    server.settle()
    upstream = {
        "upstreams": [
            {"dataset": salaries, "type": "TRANSFORMED", "auditStamp": {"time": 0, "actor": "urn:li:corpuser:etl"}}
        ]
    }
    described = proposal(salaries, "datasetProperties", {"description": "Wages of the quokka team."})
    payband = {"fieldPath": "payband", "globalTags": {"tags": [{"tag": "urn:li:tag:payroll"}]}}
    tagged = proposal(salaries, "editableSchemaMetadata", {"editableSchemaFieldInfo": [payband]})
    (folder / "catalog.json").write_text(json.dumps([described, tagged, proposal(orders, "upstreamLineage", upstream)]))
    assert server.cli("import", "catalog", folder / "catalog.json").exit_code == 0
    (folder / "past.sql").write_text("SELECT count(*) AS axolotl FROM sales.orders, staff.salaries")
    assert server.cli("import", "queries", folder / "past.sql").exit_code == 0
    http = server.client().http
    http.post(
        PAGES,
        json={
            "slug": "wages",
            "title": "Wages for marmot staff",
            "body": f"Wages in {salaries} are yearly. See [[orders]].",
        },
    ).raise_for_status()
    http.post(
        PAGES, json={"slug": "orders", "title": "Orders", "body": f"Orders are in {orders}. See [[wages]]."}
    ).raise_for_status()

    def segment(term, word):
        inside = f"order_id IN (SELECT staff_id AS {word} FROM staff.salaries)"
        return {"term": term, "table": "shop.sales.orders", "segment": inside}

    counting = {"definitions": [{"term": "order count", "table": "shop.sales.orders", "measure": "count(*)"}]}
    page = {"slug": "counting", "title": "Counting", "body": "Each row once.", "properties": counting}
    http.post(PAGES, json=page).raise_for_status()
    properties = {"definitions": [segment("house order", "dugong")]}
    page = {"slug": "house", "title": "House orders", "body": "Orders of our own.", "properties": properties}
    http.post(PAGES, json=page).raise_for_status()

    def capture(kind, content, *urns, **more):
        return server.ok("memory_capture", user="analyst", type=kind, content=content, entity_urns=urns, **more)["id"]

    def place_on_orders(*facts, **change):
        change = {"change_type": "update_description"} | change
        applied = server.ok("apply_knowledge", action="apply", entity_urn=orders, changes=[change], insight_ids=facts)
        return applied["changeset_id"]

    both = capture("business_knowledge", "Orders pay for the narwhal fund.", orders, salaries)
    inside = segment("inside order", "pangolin")
    defining = capture("business_knowledge", "'Inside order' means a pangolin order.", orders, definition=inside)
    changesets = [
        place_on_orders(both, detail="Orders pay for the narwhal fund."),
        place_on_orders(defining, detail="'Inside order' means a pangolin order."),
        place_on_orders(
            change_type="add_curated_query", detail="Pay", query_sql="SELECT 1 gharial FROM staff.salaries"
        ),
        place_on_orders(detail="One row is one order."),
    ]

    content = "'Perk order' means a wombat order."
    perk = capture("business_knowledge", content, orders, definition=segment("perk order", "wombat"))
    page = {"slug": "perks", "title": "Perks", "body": content}
    server.ok("apply_knowledge", action="apply", sink="knowledge_page", page=page, insight_ids=[perk])
    fact = capture("business_knowledge", "Wages leave out the ibex bonus.", salaries)
    change = {"change_type": "update_description", "detail": "Wages leave out the ibex bonus."}
    applied = server.ok("apply_knowledge", action="apply", entity_urn=salaries, changes=[change], insight_ids=[fact])
    handle = server.ok("platform_info", user="analyst")["session_id"]
    call = server.ok(
        "sql_query" if warehouse else "trino_query",
        user="analyst",
        sql="SELECT count(*) AS okapi FROM shop.sales.orders",
        session_id=handle,
    )
    found = SimpleNamespace(
        server=server,
        orders=orders,
        salaries=salaries,
        changesets=[applied["changeset_id"], *changesets],
        handle=handle,
        call=call["call_reference"]["call_id"],
        facts=[
            fact,
            both,
            defining,
            capture("personal_preference", "I like orders sorted the tapir way.", orders),
            capture("business_knowledge", "Orders of the lemur region are void.", orders),
        ],
    )
    server.settle()
    return found


def tool_calls(world):
    ids = world.facts
    tables = ["shop.staff.salaries", "shop.sales.orders", "shop.sales.latest", "shop.public.salaries"]
    statements = [f"SELECT * FROM {table}" for table in tables] + [
        "SELECT * FROM shop.information_schema.columns",
        "SELECT nope FROM shop.staff.salaries",
        "SELECT * FROM salaries",
        "DESCRIBE shop.staff.salaries",
        "SHOW CREATE TABLE shop.staff.salaries",
        "SHOW STATS FOR shop.staff.salaries",
        "WITH salaries AS (SELECT * FROM shop.staff.salaries) SELECT * FROM salaries",
        "SELECT (SELECT max(wage) FROM shop.staff.salaries)",
        "TABLE shop.staff.salaries",
        "FROM shop.staff.salaries",
        "SELECT * FROM query_table('shop.staff.salaries')",
        "SELECT * FROM duckdb_columns()",
        "SELECT * FROM system.runtime.queries",
        "SELECT * FROM pg_stats WHERE schemaname = 'staff'",
        "SELECT description FROM pg_description ORDER BY objoid DESC",
        "SELECT relname FROM pg_catalog.pg_class WHERE relkind = 'r'",
    ]
    references = [
        world.salaries,
        world.orders,
        *tables,
        "wages",
        "wage",
        "house",
        "perks",
        "house order",
        "inside order",
        "mcp:knowledge_page:orders",
        f"mcp:call:{world.call}",
        f"mcp:session:{world.handle}",
    ]
    references += [f"mcp:{kind}:{id_}" for id_ in ids for kind in ("memory", "insight")]
    urns = [{"urn": urn} for urn in (*references, "salaries", "salary")]
    objects = [
        {"bucket": "shop", "key": key, "connection": "shop"}
        for key in ("staff/salaries.csv", "sales/../staff/salaries.csv", "sales/latest.csv", "public/salaries.csv")
    ]
    sources = ["catalog", "knowledge_pages", "memory", "insights"]
    calls = {
        "platform_info": [{}],
        "list_connections": [{}],
        "search": [
            {"intent": intent}
            for intent in (
                "wages of staff",
                "orders",
                "salaries bonus",
                "how I like orders sorted",
                "house, inside and perk orders",
                "latest",
            )
        ]
        + [{"entity_urns": [urn]} for urn in (world.salaries, world.orders)]
        + [{"sources": [source]} for source in sources]
        + [{"intent": "orders wages", "status": status} for status in ("pending", "applied")],
        "fetch": [{"reference": reference, "depth": 2} for reference in references],
        "trino_query": [{"sql": sql} for sql in statements],
        "trino_execute": [{"sql": sql} for sql in statements],
        "trino_explain": [{"sql": sql} for sql in statements],
        "trino_export": [{"sql": sql} for sql in statements],
        "metric_query": [
            {"metrics": ["wages"]},
            {"metrics": ["order count"], "by": ["wage"]},
            *({"metrics": ["order count"], "where": term} for term in ("house order", "inside order", "perk order")),
        ],
        "trino_browse": [{}, {"catalog": "shop"}, {"catalog": "shop", "schema": "staff"}],
        "trino_describe_table": [{"table": table, "include_sample": True} for table in (*tables, "salaries", "salary")],
        "s3_list_buckets": [{}],
        "s3_list_objects": [{"bucket": "shop", "prefix": prefix, "connection": "shop"} for prefix in ("", "staff/")],
        "s3_get_object": objects,
        "s3_get_object_metadata": objects,
        "s3_presign_url": objects,
        "s3_put_object": [objects[0] | {"content": "x"}],
        "s3_delete_object": objects[:1],
        "s3_copy_object": [
            {
                "source_bucket": "shop",
                "source_key": "staff/salaries.csv",
                "dest_bucket": "shop",
                "dest_key": "sales/x.csv",
                "connection": "shop",
            }
        ],
        "datahub_get_entity": urns,
        "datahub_get_schema": urns,
        "datahub_get_lineage": [urn | {"direction": "both", "depth": 3} for urn in urns],
        "datahub_get_queries": urns,
        "datahub_get_glossary_term": urns,
        "datahub_get_data_product": urns,
        "datahub_browse": [{"what": what} for what in ("tags", "domains", "data_products")],
        "api_list_specs": [{}],
        "api_list_endpoints": [{"query": "wages"}],
        "api_get_endpoint_schema": [{"operation_id": "wages"}],
        "api_invoke_endpoint": [{"operation_id": "wages"}],
        "memory_capture": [
            {
                "type": "episodic_event",
                "content": "Wages leave out a bonus; orders are void.",
                "entity_urns": ["salaries"],
                "sources": [world.call],
            },
            *({"type": "episodic_event", "content": "I like orders sorted.", "supersedes": id_} for id_ in ids),
        ],
        "memory_manage": [{"command": command} for command in ("list", "review_stale", "review_duplicates")]
        + [{"command": command, "id": id_} for id_ in ids for command in ("history", "submit")],
        "memory_curate": [{}],
        "apply_knowledge": [
            {"action": "bulk_review", "itemize": True},
            *(
                {"action": action, "entity_urn": urn}
                for action in ("review", "synthesize", "list_changesets")
                for urn in (world.salaries, world.orders)
            ),
            *({"action": "apply", "insight_ids": [id_], "preview": True} for id_ in ids),
            {
                "action": "apply",
                "sink": "knowledge_page",
                "page": {"slug": "wages", "title": "W", "body": "More."},
                "preview": True,
            },
        ],
    }
    if world.server.settings.has_postgres:
        calls |= {
            f"sql_{action}": calls[f"trino_{action}"] for action in ("query", "explain", "browse", "describe_table")
        }
    return calls


def route_requests(world):
    """For each route outside the admin API: the values of its path parameter, and the request's options."""
    pages, words = ["wages", "orders", "house"], {"params": {"q": "wages", "urn": world.salaries}}
    return {
        ("GET", "/metrics"): ([""], {}),
        ("GET", PAGES): ([""], {}),
        ("POST", PAGES): ([""], {"json": {"slug": "wages", "title": "Wages", "body": "Wages are yearly."}}),
        **{
            ("GET", f"{PAGES}/{name}"): ([""], words)
            for name in ("search", "graph", "backlinks", "broken-links", "orphans", "suggested-edges", "needing-review")
        },
        **{
            ("GET", f"{PAGES}/{{key}}{part}"): (pages, {})
            for part in ("", "/versions", "/refs", "/lineage", "/backlinks", "/graph")
        },
        ("PUT", f"{PAGES}/{{key}}"): (["wages"], {"json": {"title": "W", "body": "W", "section": "None"}}),
        ("PUT", f"{PAGES}/{{key}}/refs"): (["wages"], {"json": {"refs": []}}),
        ("DELETE", f"{PAGES}/{{key}}"): (["wages"], {}),
        ("GET", f"{PORTAL_API}/passage-links"): ([""], {"params": {"table": world.orders}}),
        ("PUT", f"{PORTAL_API}/passage-links"): (
            [""],
            {"json": {"table": world.orders, "page": "wages", "passage_id": "0", "link": "confirmed"}},
        ),
    }


def routes_of(server):
    paths = server.web.api.openapi()["paths"]
    return {(method.upper(), path) for path, operations in paths.items() for method in operations} | {
        ("GET", "/openapi.json")
    }


def send(http, method, path, value="x", **options):
    return http.request(method, re.sub(r"\{.*?\}", value, path), **options)


def everything_shown_to(world, user, writes=True):
    client, shown = world.server.client(user), {}
    for tool, calls in tool_calls(world).items():
        for arguments in calls:
            if not writes and (tool == "memory_capture" or arguments.get("command") == "submit"):
                continue
            reply = client.call(tool, arguments)
            assert reply.error.get("code") != "internal_error", (tool, arguments)
            shown[f"{tool} {arguments}"] = reply.text + json.dumps(reply.structured)
    for (method, path), (values, options) in route_requests(world).items():
        for value in values if writes or method == "GET" else ():
            shown[f"{method} {path} {value}"] = send(client.http, method, path, value, **options).text
    return shown


def sightings(shown, secrets):
    return [
        (name, request) for request, text in shown.items() for name, word in secrets.items() if word in text.lower()
    ]


def test_the_walk_covers_every_tool_and_route(world):
    assert set(tool_calls(world)) == {tool["name"] for tool in world.server.client().list_tools()}
    others = {route for route in routes_of(world.server) if not route[1].startswith(f"{ADMIN}/")}
    assert others == OPEN_ROUTES | set(route_requests(world))


def test_the_walk_finds_every_secret_when_made_by_their_owner(world):
    secrets = BARRED | PRIVATE | UNREVIEWED
    assert {name for name, _ in sightings(everything_shown_to(world, "analyst", writes=False), secrets)} == set(secrets)


def test_no_one_gets_nothing(world):
    with httpx2.Client(base_url=world.server.url, verify=False) as http:
        for method, path in routes_of(world.server) - OPEN_ROUTES:
            assert send(http, method, path).status_code == 401, path
        for tool, calls in tool_calls(world).items():
            body, headers = tool_request(tool, calls[0], "no-one")
            assert http.post("/mcp", json=body, headers=headers).status_code == 401


@pytest.mark.parametrize("user", ["barred", "colleague", "steward"])
def test_the_admin_api_is_closed_to_every_other_persona(world, user):
    for method, path in routes_of(world.server):
        if path.startswith(f"{ADMIN}/"):
            assert send(world.server.client(user).http, method, path).status_code == 401, path


@pytest.mark.one_store
@pytest.mark.parametrize("setup", ["mapped", "instance", "connection"])
def test_a_barred_persona_learns_nothing_however_tables_are_named_or_barred(setup, serve, tmp_path, minio):
    world = build_world(setup, serve, tmp_path, minio)
    assert not (leaks := sightings(everything_shown_to(world, "barred"), BARRED | PRIVATE)), "\n".join(map(str, leaks))
    orders = world.server.ok("fetch", reference="shop.sales.orders")["document"]
    assert orders["reference"] == world.orders
    assert "narwhal" in json.dumps(orders)


@pytest.mark.one_store
def test_a_barred_persona_learns_nothing_on_postgres(serve, tmp_path, minio, warehouse):
    world = build_world("postgres", serve, tmp_path, minio, warehouse)
    test_the_walk_covers_every_tool_and_route(world)
    test_the_walk_finds_every_secret_when_made_by_their_owner(world)
    test_a_barred_persona_learns_nothing_of_the_barred_schema(world)


def test_a_barred_persona_learns_nothing_of_the_barred_schema(world):
    shown = everything_shown_to(world, "barred")
    assert not (leaks := sightings(shown, BARRED | PRIVATE)), "\n".join(map(str, leaks))
    # A name may come back to whoever typed it, as it does in the list of their own memories.
    for name, typed in (("staff.salaries", "staff.salaries|backlinks"), ("salaries", "salaries|backlinks|memory_")):
        unasked = {request: text for request, text in shown.items() if not re.search(typed, request)}
        assert not (leaks := sightings(unasked, {"name": name})), "\n".join(map(str, leaks))
    assert world.server.client().http.get(f"{PAGES}/wages").json()["current_version"] == 1


def test_a_masked_persona_sees_the_table_and_none_of_its_masked_values(world):
    shown = everything_shown_to(world, "masked")
    assert sightings(shown, {"column": BARRED["column"]})
    assert not (leaks := sightings(shown, MASKED | PRIVATE)), "\n".join(map(str, leaks))


def test_another_user_learns_nothing_private_or_unreviewed(world):
    assert sightings(everything_shown_to(world, "colleague"), PRIVATE | UNREVIEWED) == []
