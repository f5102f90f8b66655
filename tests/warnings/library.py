"""A small lending library's catalog, on which the fixture files' statements are read."""

from dataclasses import replace
from datetime import date

from tacit.catalog.model.definitions import SqlDefinition, StoredDefinition, parse_definitions
from tacit.catalog.model.types import Column, ColumnValues, Deprecation, Label, Location, Table, ValueRange
from tacit.catalog.model.units import with_units
from tacit.catalog.read.derivation import with_tagged_deprecation
from tacit.checks.context import CheckContext, trace
from tacit.checks.run import run_checks
from tacit.history.habits import Habit
from tacit.history.traits import Trait
from tacit.sql.statement import parse

TODAY = date(2024, 9, 20)
POLICY = "mcp:knowledge_page:policy"


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:trino,lib.main.{name},PROD)"


def table(name, *columns, **more):
    place = Location("warehouse", "lib", "main", name)
    return Table(urn(name), f"lib.main.{name}", location=place, live=True, columns=columns, **more)


def values(*listed, complete=True):
    return ColumnValues(listed, complete, None, "scan")


def between(low, high):
    return ValueRange(low, high, True, None, "scan")


TABLES = [
    table(
        "loans",
        Column("loan_id", "bigint", unique=True),
        Column("member_id", "bigint", unique=False),
        Column("book_id", "bigint", unique=False),
        Column("lent_at", "timestamp(3)", range=between("2023-01-02 09:15:00", "2024-09-19 17:40:00")),
        Column("due_on", "date", range=between("2023-01-23", "2024-10-10")),
        Column("state", "varchar", values=values("returned", "overdue", "on loan", "lost")),
        Column("fine", "integer", "What the member owes, in euro cents."),
        Column("waived", "integer", "The part of the fine that was let off (cents)."),
        Column("copies", "integer"),
        Column("scan_ms", "bigint"),
        Column("fx_rate", "double"),
        Column("desk_time", "integer", properties={"unit": "5 minutes"}),
        Column("is_lost", "boolean"),
        Column("van_km", "double"),
        Column("line_no", "integer"),
    ),
    table(
        "members",
        Column("member_id", "bigint", unique=True),
        Column("branch", "varchar", values=values("Harbour", "Old Town", "Zürich West")),
        Column("plan", "varchar", values=values("child", "adult", "patron", "founder")),
        Column("city", "varchar", values=values("Leeds", "Sheffield", "Zone 12", complete=False)),
        Column("deposit", "decimal(10,2)", "In euros, not cents."),
        Column("joined_at", "timestamp(3)", range=between("2019-03-01 00:00:00", "2024-09-02 00:00:00")),
    ),
    table("cards", Column("member_id", "bigint", unique=True), Column("colour", "varchar")),
    table(
        "books",
        Column("book_id", "bigint"),
        Column("price", "double"),
        Column("markup", "integer"),
        primary_key=("book_id",),
        properties={"unit.markup": "basis points"},
    ),
    table(
        "copies",
        Column("book_id", "bigint"),
        Column("copy_no", "integer"),
        Column("is_first", "boolean"),
        Column("is_large_print", "boolean"),
        Column("pages", "integer"),
        primary_key=("book_id", "copy_no"),
    ),
    table(
        "loans_by_day",
        Column("day", "date", range=between("2023-01-02", "2024-06-30")),
        Column("loans", "bigint"),
        derived_from=(urn("loans"),),
    ),
    table(
        "loans_by_month",
        Column("month", "date", range=between("2023-01-01", "2024-09-01")),
        Column("loans", "bigint"),
        derived_from=(urn("loans"),),
    ),
    table("visits", Column("seen_on", "date"), description="Door counts. Last refreshed on 15 March 2024."),
    table(
        "loans_2019",
        Column("loan_id", "bigint"),
        deprecation=Deprecation("Frozen.", replacement_urn=urn("loans"), replacement="lib.main.loans"),
    ),
    table(
        "holds_old",
        Column("hold_id", "bigint"),
        description="DEPRECATED: holds moved to the new desk system.",
        tags=(Label("urn:li:tag:dbt:deprecated", "dbt:deprecated"),),
    ),
    table(
        "allowances",
        Column("member_id", "bigint", unique=False),
        Column("season", "varchar", values=values("summer", "winter"), unique=False),
    ),
    table(
        "fines_by_month",
        Column("month", "varchar", values=values("2024-04", "2024-05", "2024-06")),
        derived_from=(urn("loans"),),
    ),
    table(
        "events",
        Column("event_id", "bigint", unique=True),
        Column("room_no", "bigint", unique=False),
        Column("kind", "varchar"),
        Column("is_test", "boolean"),
        Column("fee", "integer"),
        Column("sponsor", "varchar"),
    ),
    table("rooms", Column("room_id", "bigint", unique=True), Column("door_no", "bigint"), Column("floor", "integer")),
    table("sales", Column("till", "varchar"), Column("door", "bigint"), Column("paid", "integer")),
    table("lessons", Column("slots", "integer"), Column("mark", "integer"), Column("outcome", "varchar")),
    table("stocktakes", Column("taken_on", "date"), Column("section", "varchar"), Column("volumes", "integer")),
    table(
        "requests",
        Column("request_no", "bigint"),
        Column("step", "integer"),
        Column("stage", "varchar"),
        Column("title", "varchar"),
        Column("ended_on", "date"),
    ),
    table(
        "readers",
        Column("reader_id", "bigint"),
        Column("rating", "integer"),
        Column("rated_on", "date"),
        Column("born_on", "date"),
        Column("left_on", "date"),
        Column("band", "integer"),
        Column("standing", "varchar"),
    ),
    table("shelves", Column("shelf_id", "bigint"), tags=(Label("urn:li:tag:not_deprecated", "not_deprecated"),)),
]


def defined(term, kind, name, sql, *columns, **more):
    definition = SqlDefinition(
        term, kind, f"lib.main.{name}", sql, urn=urn(name), columns=columns, validated=True, **more
    )
    return StoredDefinition(POLICY, definition)


def rule(name, source, **seen):
    [given] = parse_definitions({"table": f"lib.main.{name}", **source})
    return StoredDefinition(POLICY, replace(given, urn=urn(name), validated=True, **seen))


DEFINITIONS = [
    rule("events", {"always": "kind <> 'drill' AND NOT is_test", "note": "Drills are not events."}),
    rule("events", {"column": "fee", "always": "sponsor IS NULL OR sponsor = 'us'"}),
    rule("events", {"column": "room_no", "joins": "lib.main.rooms.door_no"}, target_urn=urn("rooms")),
    rule("stocktakes", {"snapshot": "taken_on"}, grain="MONTH"),
    rule("requests", {"latest": {"key": ["request_no"], "by": "step"}}, stable=("title",), markers=("ended_on",)),
    rule("readers", {"column": "rating", "missing": [0]}),
    rule("readers", {"column": "born_on", "missing": ["1900-01-01"]}),
    rule("readers", {"column": "left_on", "missing": ["9999-12-31"]}),
    rule("readers", {"column": "band", "codes": {1: "child", 2: "child", 3: "adult"}}, exhaustive=True),
    rule("readers", {"column": "standing", "codes": {"B": "barred", "G": "good"}}),
    defined("income", "measure", "loans", "SUM(fine - waived)", "fine", "waived", "state", filter="state = 'returned'"),
    defined("supporter", "segment", "members", "plan IN ('patron', 'founder')", "plan"),
    defined("bulk loan", "segment", "loans", "copies >= 10", "copies"),
    defined(
        "school year 2024",
        "period",
        "loans",
        "lent_at >= DATE '2023-09-01' AND lent_at < DATE '2024-09-01'",
        "lent_at",
        synonyms=("sy2024",),
    ),
    defined(
        "regular", "segment", "members", "member_id IN (SELECT member_id FROM loans WHERE copies > 1)", "member_id"
    ),
    defined("stock", "measure", "books", "SUM(price)", "price"),
    defined("stock", "measure", "books", "SUM(price * markup)", "price", "markup"),
    defined("lost fees", "measure", "loans", "SUM(CASE WHEN is_lost THEN fine ELSE 0 END)", "is_lost", "fine"),
    defined("junior", "segment", "members", "plan = 'child'", "plan"),
    defined("wage month", "period", "loans", "date_trunc('month', due_on + INTERVAL '10' DAY)", "due_on"),
    defined("budget year", "period", "loans", "year(lent_at - INTERVAL '3' MONTH)", "lent_at"),
]


def habit(name, kind, column, *detail, strong=True, **more):
    return Habit(Trait(kind, column, detail), 41, 44, strong, urn=urn(name), table=f"lib.main.{name}", **more)


HABITS = [
    habit("sales", "excludes", "till", "'demo'"),
    habit("sales", "scales", "paid", "1/100"),
    habit("sales", "joins", "door", urn("rooms"), "door_no", joined_table="lib.main.rooms"),
    habit("sales", "is_null", "paid", strong=False),
    habit("lessons", "scales", "slots", "15"),
    habit("lessons", "guards", "mark", "mark <> 9"),
    habit("lessons", "lists", "outcome", "'LC'", "'NS'"),
    habit("events", "excludes", "kind", "'rehearsal'"),
]


def verdict_on(sql, *, engine="trino", question=""):
    statement = parse(sql)
    as_read = [with_tagged_deprecation(with_units(each)) for each in TABLES]
    by_name = {each.short_name: each for each in as_read}
    tables = {ref.parts: by_name[ref.parts[-1]] for ref in statement.tables if ref.parts[-1] in by_name}
    return run_checks(
        CheckContext(
            statement=statement,
            tables=tables,
            tracer=trace(statement.tree, tables),
            today=TODAY,
            connection_reference="mcp:connection:(trino,warehouse)",
            least_scale={"trino": 0, "trino 477": 6, "embedded": None}[engine],
            related={each.urn: each for each in as_read},
            definitions=DEFINITIONS,
            habits=[each for each in HABITS if each.urn in {read.urn for read in tables.values()}],
            question=question,
        )
    )
