import csv
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from tacit.audit.event import AuditEvent
from tacit.audit.jobs import MAINTENANCE_JOB, schedule_audit_jobs
from tacit.audit.metrics import AuditMetrics
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.clock import now
from tacit.store.tables.audit import audit_events, audit_rollups
from tests.support.server import ADMIN, PORTAL_API
from tests.support.shop import write_shop


def past_events(count, days, seed=7):
    chance, moment = random.Random(seed), now()
    return [
        AuditEvent(
            chance.choice(["search", "trino_query"]),
            f"user-{chance.randrange(4)}",
            timestamp=moment - timedelta(days=days * chance.random() ** 3),
            success=chance.random() < 0.8,
            duration_ms=chance.randrange(500),
        )
        for _ in range(count)
    ]


def store_and_sum(core, events):
    with core.store.write() as db:
        db.execute(audit_events.insert(), [vars(event) for event in events])
    schedule_audit_jobs(core.settings.audit, core.store, core.jobs)
    core.jobs.enqueue(MAINTENANCE_JOB)
    core.jobs.drain()
    assert core.jobs.failing() == []


def test_summed_figures_equal_those_of_the_rows_over_any_range(core):
    events = past_events(400, days=5)
    store_and_sum(core, events)
    with core.store.read() as db:
        assert set(db.scalars(sa.select(audit_rollups.c.span))) == {"hour", "day"}
    queries, metrics, chance = (
        AuditQueries(core.store),
        AuditMetrics(core.store, core.settings.workflow),
        random.Random(1),
    )
    for _ in range(12):
        start, end = sorted(now() - timedelta(days=chance.uniform(-0.5, 6)) for _ in range(2))
        wanted = AuditFilter(start=start, end=end, tool_name=chance.choice([None, "search"]))
        inside = [e for e in events if start <= e.timestamp < end and wanted.tool_name in (None, e.tool_name)]
        failures = sum(not event.success for event in inside)
        assert queries.stats(wanted) == {"total": len(inside), "success": len(inside) - failures, "failures": failures}
        assert metrics.overview(wanted)["unique_users"] == len({event.user_id for event in inside})
        hours = metrics.timeseries(wanted, "hour")
        assert [hour["bucket"][:13] for hour in hours] == sorted({e.timestamp.isoformat()[:13] for e in inside})
        assert sum(hour["count"] for hour in hours) == len(inside)
        durations = sorted(event.duration_ms for event in inside) or [0]
        assert metrics.performance(wanted)["p50_ms"] == durations[(len(durations) - 1) // 2]


def test_retention_removes_old_rows_and_their_sums(core):
    events = past_events(80, days=200)
    store_and_sum(core, events)
    queries = AuditQueries(core.store)
    kept = {event.id for event in queries.events(AuditFilter(), limit=1000)}
    assert {event.id for event in events if now() - event.timestamp < timedelta(days=90)} <= kept
    assert not {event.id for event in events if now() - event.timestamp > timedelta(days=91)} & kept
    assert queries.stats(AuditFilter())["total"] == len(kept) < len(events)


def test_each_concurrent_row_is_readable_as_soon_as_it_is_recorded(core):
    def record_and_read(event):
        core.audit.record(event)
        return core.audit.get(core.personas.local, event.id)

    events = past_events(120, days=0)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(record_and_read, events)) == events


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return serve_for_module(data=write_shop(tmp_path_factory.mktemp("data")))


def test_an_exported_cell_stays_text_in_a_spreadsheet(server):
    purposes = ["=1+1", "@SUM(A1)", '-2,\n"quoted"', "Größe"]
    for purpose in purposes:
        server.ok("trino_browse", user="colleague", purpose=purpose)
    http, wanted = server.client().http, {"user_id": "apikey:colleague"}
    exported = http.get(f"{ADMIN}/audit/export", params=wanted | {"format": "csv"}).content.decode("utf-8-sig")
    assert [row["purpose"] for row in csv.DictReader(io.StringIO(exported))] == ["'" + p for p in purposes[:3]] + [
        "Größe"
    ]
    lines = http.get(f"{ADMIN}/audit/export", params=wanted).text.splitlines()
    assert [json.loads(line)["purpose"] for line in lines] == purposes


def test_metrics_tell_sessions_that_searched_first_from_those_that_did_not(server):
    http, window = server.client().http, {"start_time": now().isoformat()}
    for tools in (["search", "trino_query"], ["trino_query"]):
        handle = server.ok("platform_info")["session_id"]
        for tool in tools:
            arguments = {"intent": "orders"} if tool == "search" else {"sql": "SELECT * FROM shop.sales.orders"}
            server.ok(tool, arguments, session_id=handle)

    def metric(name, **more):
        return http.get(f"{ADMIN}/audit/metrics/{name}", params=window | more).json()

    discovery = metric("discovery")
    assert [discovery[key] for key in ("total_sessions", "discovery_before_query", "query_without_discovery")] == [
        2,
        1,
        1,
    ]
    assert {row["dimension"]: row["count"] for row in metric("breakdown", group_by="tool_name")} == {
        "platform_info": 2,
        "trino_query": 2,
        "search": 1,
    }
    assert metric("enrichment")["total_calls"] == metric("overview")["total_calls"] == 5
    assert metric("breakdown", group_by="parameters")["status"] == 400
    assert "search" in http.get(f"{ADMIN}/audit/events/filters").json()["tools"]


def test_the_gaps_report_lists_what_to_document_until_it_is_documented(server):
    http = server.client().http
    for user in ("analyst", "steward"):
        server.ok("search", user=user, intent='How many "whale accounts" placed orders?')
        server.ok("search", user=user, intent="xylophone")
        server.ok("trino_query", user=user, sql="SELECT count(*) FROM shop.sales.orders WHERE state = 'PAID'")
    gaps = http.get(f"{ADMIN}/gaps").json()
    assert ("whale accounts", 2) in [(gap["term"], gap["users"]) for gap in gaps["undefined_terms"]]
    assert [gap["intent"] for gap in gaps["empty_searches"]] == ["xylophone"]
    assert [(gap["code"], gap["count"]) for gap in gaps["repeated_warnings"]] == [("unknown_value", 2)]
    assert [gap["table"] for gap in gaps["undescribed_tables"]] == ["shop.sales.orders"]

    page = {"slug": "whales", "title": "Whale accounts", "body": "Whale accounts have ten or more paid orders."}
    assert http.post(f"{PORTAL_API}/knowledge-pages", json=page).is_success
    assert "whale accounts" not in [gap["term"] for gap in http.get(f"{ADMIN}/gaps").json()["undefined_terms"]]
