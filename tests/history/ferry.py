"""A ferry firm's data folder, and a way to give it a past."""

import json

from tests.catalog.metadata import urn, write_table

TICKETS, SAILINGS, CREW = urn("ferry.sales.tickets"), urn("ferry.sales.sailings"), urn("ferry.staff.crew")


def write_ferry(parent):
    folder = parent / "ferry"
    tickets = [
        (n, 500 + n % 8, ["web", "pier", "drill"][n % 3], 700 + n, n % 6, f"p{n}@example.com", n % 9 == 0)
        for n in range(60)
    ]
    write_table(folder, "sales.tickets", "ticket_id trip channel fare rating email is_void", tickets)
    sailings = [(n, 500 + n, ["Orsay", "Vaila"][n % 2], n % 3, f"2031-05-0{n + 1}") for n in range(8)]
    write_table(folder, "sales.sailings", "sailing_id trip_no harbour skipper sailed_on", sailings)
    write_table(folder, "staff.crew", "crew_id grade", [(n, ["mate", "master"][n % 2]) for n in range(3)])
    return folder


def import_log(server, queries, **origin):
    """Each query is SQL by a user of its own, or (SQL, user). It replaces what was imported before."""
    entries = [(each, f"user{n}") if isinstance(each, str) else each for n, each in enumerate(queries)]
    path = server.config_file.with_name("log.jsonl")
    path.write_text("".join(json.dumps({"query": sql, "user": user}) + "\n" for sql, user in entries))
    return import_file(server, path, **origin)


def import_file(server, path, **origin):
    from tacit.history.importer import QueryOrigin

    return server.app.history.importer.run(path, QueryOrigin(**origin), replace=True)


def varied(condition, table="tickets"):
    """Three different queries that share a condition."""
    return [f"SELECT {total} FROM {table} WHERE {condition}" for total in ("count(*)", "max(trip)", "min(trip), 1")]


def habits(server, user="admin"):
    return server.app.history.history.all_habits(server.caller(user))


def reads(server, table, user="admin"):
    use = server.app.history.history.use(server.caller(user), [table]).get(table)
    return use.reads if use else 0


def hits(result, source):
    return [hit for group in result["groups"] if group["source"] == source for hit in group["hits"]]


def examples(server, question, user="admin"):
    result = server.ok("search", intent=question, sources=["past_queries"], user=user)
    return [hit["text"].partition("\n")[2] for hit in hits(result, "past_queries")]
