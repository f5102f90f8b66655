"""Ways of paging, placing and addressing operations that real APIs have."""

import json

import pytest

from tests.support.loopback import loopback

pytestmark = pytest.mark.one_store

BOOKS = list(range(6))


def spring(page, books, size=2):
    pages = -(-len(books) // size)
    counts = {"number": page, "size": size, "totalPages": pages, "totalElements": len(books)}
    return {"content": books[page * size :][:size], "last": page == pages - 1, **counts}


def nested(page):
    counts = spring(page, BOOKS)
    return {"content": counts.pop("content"), "page": {key: counts[key] for key in counts.keys() - {"last"}}}


def plain(page, first, books=BOOKS):
    return {"hits": books[(page - first) * 2 :][:2], "page": page, "total_pages": 3, "total": len(books), "size": 2}


# The page parameter's schema, the first page's number, and the reply to a page.
PAGERS = {
    "undeclared": ({}, 0, lambda page: spring(page, BOOKS)),
    "default": ({"default": 0}, 0, lambda page: spring(page, BOOKS)),
    "nested": ({}, 0, nested),
    "shifted": ({"default": 1}, 1, lambda page: spring(page - 1, BOOKS)),
    "minimum": ({"minimum": 0}, 0, lambda page: {"hits": plain(page, 0)["hits"], "total": 6}),
    "remainder": ({}, 0, lambda page: plain(page, 0, BOOKS[:5])),
    "one": ({}, 1, lambda page: plain(page, 1)),
}


def get(name, *parameters, **more):
    return {"get": {"operationId": name, "parameters": list(parameters), **more}}


SPEC = {
    "openapi": "3.1.0",
    "servers": [{"url": "https://library.invalid/api/v1"}],
    "paths": {
        **{
            f"/{name}": get(name, {"name": "page", "in": "query", "schema": {"type": "integer", **schema}})
            for name, (schema, _, _) in PAGERS.items()
        },
        "/loans": get("loans", servers=[{"url": "https://library.invalid/api/v2"}]),
        "/fines": {"servers": [{"url": "/api/v1/beta"}], **get("fines")},
        "/covers": get("covers", servers=[{"url": "https://images.invalid/api/v1"}]),
        "/status": get("status", servers=[{"url": "/internal"}]),
        "/shelf": get(
            "shelf",
            {"name": "branch", "in": "cookie", "required": True},
            {"name": "sid", "in": "cookie", "required": True},
        ),
    },
}


def answer(request):
    if pager := PAGERS.get(request.path.removeprefix("/api/v1/")):
        return 200, pager[2](int(request.query.get("page", [pager[1]])[0]))
    return 200, {}


@pytest.fixture(scope="module")
def upstream():
    with loopback(answer) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(serve_for_module, upstream):
    library = {
        "base_url": f"{upstream.url}/api",
        "openapi_spec": json.dumps(SPEC),
        "static_headers": {"Cookie": "sid=7"},
    }
    toolkit = {"enabled": True, "instances": {"library": library}}
    return serve_for_module({"toolkits": {"api": toolkit}}, personas={"clerk": {"requests": {"allow": ["GET /fines"]}}})


@pytest.mark.parametrize("style", PAGERS)
def test_following_next_call_reads_each_page_once_and_stops_at_the_last(server, style):
    pages, arguments = [], {"operation_id": style}
    while arguments:
        result = server.ok("api_invoke_endpoint", arguments)
        pages.append(result["body"].get("content", result["body"].get("hits")))
        arguments = result.get("pagination", {}).get("next_call", {}).get("arguments")
    assert pages == [[0, 1], [2, 3], [4] if style == "remainder" else [4, 5]]


def test_an_operation_with_its_own_server_is_called_there(server, upstream):
    for call in ({"operation_id": "loans"}, {"path": "/loans"}, {"path": "/v2/loans"}):
        server.ok("api_invoke_endpoint", call)
        assert upstream.requests[-1].path == "/api/v2/loans"
    assert server.ok("api_invoke_endpoint", path="/v1/loans")["resolved_path"] == "/v1/loans"
    assert server.ok("api_invoke_endpoint", operation_id="fines", user="clerk")["resolved_path"] == "/v1/beta/fines"
    assert server.fails("api_invoke_endpoint", path="/v2/loans", user="clerk")["code"] == "unauthorized"


@pytest.mark.parametrize("operation", ["covers", "status"])
def test_an_operation_that_is_served_elsewhere_is_refused(server, operation):
    assert (
        "outside this connection's base URL" in server.fails("api_invoke_endpoint", operation_id=operation)["message"]
    )


def test_a_cookie_parameter_is_shown_required_and_sent_beside_the_connections_own(server, upstream):
    shown = server.ok("api_get_endpoint_schema", operation_id="shelf")["parameters"]
    assert {"name": "branch", "required": True, "in": "cookie"} in shown
    assert "cookies.branch" in server.fails("api_invoke_endpoint", operation_id="shelf")["message"]
    for given in ({"cookies": {"branch": "a; sid=8"}}, {"headers": {"Cookie": "branch=a%3B%20sid=8"}}):
        server.ok("api_invoke_endpoint", operation_id="shelf", **given)
        assert upstream.requests[-1].headers.get_all("Cookie") == ["branch=a%3B%20sid=8; sid=7"]
    for cookies, words in (({"branch": "a", "sid": 8}, "gateway's to set"), ({"branch": "a", "x": 1}, "no parameter")):
        assert words in server.fails("api_invoke_endpoint", operation_id="shelf", cookies=cookies)["message"]
