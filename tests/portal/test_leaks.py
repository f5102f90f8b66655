"""Walks every route of the portal as no one, as a barred persona and as another user."""

import re
from urllib.parse import quote

import pytest

from tests.portal.support import Visitor
from tests.team import test_leaks
from tests.team.test_leaks import BARRED, MASKED, PRIVATE, UNREVIEWED, sightings

world = test_leaks.world

OPEN_ROUTES = {("POST", "/sign-in"), *(("GET", f"/sign-in{part}") for part in ("", "/provider", "/callback"))}
STATEMENTS = ("SELECT * FROM shop.staff.salaries", "SELECT * FROM shop.sales.orders")


@pytest.fixture
def walk(world):
    """For each route, its requests: the value of the path's parameter, and the fields."""
    ids, pages, plain = world.facts, ("wages", "orders", "wage", "house"), [("", {})]
    urns = [("", {"urn": urn}) for urn in (world.salaries, world.orders, "salary")]
    links = f"[[wages]] [[wage]] {world.salaries} " + " ".join(f"mcp:insight:{id_} mcp:memory:{id_}" for id_ in ids)
    return {
        **{("GET", path): plain for path in ("", "/", "/playground", "/activity", "/activity/gaps", "/memory")},
        **{("GET", path): plain for path in ("/start", "/memory/new", "/review/conflicts")},
        ("GET", "/activity/sessions"): [*plain, ("", {"warning": "any"})],
        ("GET", "/catalog/edit"): [("", {**urn, "part": part}) for _, urn in urns for part in ("description", "rule")],
        ("POST", "/catalog/edit"): [("", {**urn, "description": "Changed."}) for _, urn in urns],
        ("POST", "/memory/new"): [("", {"content": "short", "tables": name}) for name in ("salary", "orders")],
        ("GET", "/review"): [
            ("", {"tab": tab, "on": on}) for tab in ("waiting", "applied") for on in ("", world.salaries)
        ],
        ("POST", "/review"): [("", {"action": "preview", "fact": f"{id_}:1"}) for id_ in ids],
        ("GET", "/review/several"): [("", {"fact": id_, "reject": reject}) for id_ in ids for reject in ("", "1")],
        ("GET", "/review/{id_}"): [
            (id_, where) for id_ in ids for where in ({}, {"slug": "wages"}, {"table": world.salaries})
        ],
        ("POST", "/review/{id_}"): [(id_, {"action": "apply", "revision": "0"}) for id_ in ids],
        ("GET", "/changesets"): [*plain, ("", {"on": world.salaries})],
        ("GET", "/changesets/{id_}"): [(id_, {}) for id_ in world.changesets],
        ("POST", "/changesets/{id_}"): [(world.changesets[0], {})],
        ("GET", "/pages"): [*plain, ("", {"q": "wages"}), ("", {"deleted": "1"})],
        **{("GET", f"/pages/{{key}}{part}"): [(key, {}) for key in pages] for part in ("", "/history", "/edit")},
        ("POST", "/pages/{key}/edit"): [("wages", {"title": "W", "body": links})],
        **{("POST", f"/pages/{{key}}/{part}"): [("wages", {"version": "1"})] for part in ("restore", "history")},
        ("POST", "/pages/{key}/delete"): [("wages", {})],
        ("POST", "/pages/{key}/undelete"): [("wages", {})],
        ("GET", "/editor"): [("", {"body": links})],
        ("POST", "/editor"): [("", {"slug": "wages", "title": "Wages", "body": "Wages are yearly."})],
        ("POST", "/editor/preview"): [("", {"body": links})],
        ("GET", "/editor/links"): [("", {"q": q}) for q in ("", "wage", "sal")],
        ("GET", "/graph"): [("", {"group": "apart"}), *(("", {"around": key, "depth": "3"}) for key in ("", *pages))],
        ("GET", "/catalog"): [
            *plain,
            *(("", each) for each in ({"within": "shop.staff"}, {"q": "wage"}, {"sort": "need"})),
        ],
        ("GET", "/catalog/table"): urns,
        ("POST", "/catalog/table"): [(key, urn | {"page": "wages", "link": "confirmed"}) for key, urn in urns],
        ("GET", "/catalog/entry"): urns,
        ("GET", "/catalog/fact"): [
            ("", {"reference": f"mcp:{kind}:{id_}"}) for id_ in ids for kind in ("memory", "insight")
        ],
        ("POST", "/playground"): [
            ("", {"text": "wages of staff, and how I like orders sorted"}),
            *(("", {"tool": "trino_query", "text": sql}) for sql in STATEMENTS),
        ],
        ("GET", "/activity/calls"): [*plain, ("", {"q": "analyst"})],
        ("GET", "/activity/sessions/{handle}"): [(world.handle, {})],
        ("POST", "/memory"): [("", {"action": "none", "id": id_}) for id_ in ids],
        ("POST", "/sign-out"): plain,
    }


def send(visitor, method, path, value, fields):
    path = re.sub(r"\{.*?\}", quote(value, safe=""), path)
    return (visitor.get if method == "GET" else visitor.post)(path, **fields)


def shown_to(visitor, walk):
    shown = {}
    for (method, path), requests in walk.items():
        for value, fields in requests:
            reply = send(visitor, method, path, value, fields)
            assert reply.status_code < 500, (method, path, value, fields)
            shown[f"{method} {path} {value} {fields}"] = reply.text
    return shown


def test_the_walk_covers_every_route(world, walk):
    paths = world.server.web.portal.site.openapi()["paths"]
    routes = {(method.upper(), path.removeprefix("/portal")) for path in paths for method in paths[path]}
    assert routes == OPEN_ROUTES | set(walk)


def test_the_walk_finds_every_secret_when_made_by_their_owner(world, walk):
    secrets = BARRED | PRIVATE | UNREVIEWED
    shown = shown_to(Visitor(world.server, "analyst"), walk)
    assert {name for name, _ in sightings(shown, secrets)} == set(secrets)


def test_no_one_gets_nothing_and_no_form_passes_without_its_token(world, walk):
    no_one, admin = Visitor(world.server, None), Visitor(world.server)
    for (method, path), ((value, fields), *_) in walk.items():
        assert send(no_one, method, path, value, fields).status_code == 401, path
        if method == "POST":
            assert send(admin, method, path, value, fields | {"csrf": ""}).status_code == 403, path


@pytest.mark.parametrize(
    ("user", "secrets"),
    [("barred", BARRED | PRIVATE), ("colleague", PRIVATE | UNREVIEWED), ("masked", MASKED | PRIVATE)],
    ids=["barred", "colleague", "masked"],
)
def test_another_person_learns_and_changes_nothing_that_is_not_theirs(world, walk, user, secrets):
    assert sightings(shown_to(Visitor(world.server, user), walk), secrets) == []
    assert "ibex" in Visitor(world.server).get("/catalog/table", urn=world.salaries).text
    assert Visitor(world.server).get("/pages/wages").status_code == 200


def test_an_administrator_reads_no_private_memory(world, walk):
    reads = {route: requests for route, requests in walk.items() if route[0] == "GET"}
    assert sightings(shown_to(Visitor(world.server), reads), {"memory": PRIVATE["memory"]}) == []


@pytest.mark.parametrize("junk", ["\0", "9" * 30, "-1", "%_\\'\"", "é" * 900], ids=range(5))
def test_no_input_crashes_a_screen(world, walk, junk):
    names = ("page", "q", "tag", "period", "group", "warning", "column")
    spoiled = {
        route: [(junk, dict.fromkeys([*requests[-1][1], *names], junk))]
        for route, requests in walk.items()
        if route != ("POST", "/editor")
    }
    assert len(shown_to(Visitor(world.server), spoiled)) == len(spoiled)
