import json

import pytest

from tacit.errors import InvalidArguments
from tacit.query.apis.api import Api
from tacit.query.apis.arguments import checked, query_pairs
from tacit.query.apis.arrangement import arranged
from tacit.query.apis.calls import ApiCall
from tacit.query.apis.documents import documents_of
from tacit.query.apis.openapi import parse_document, read_spec
from tacit.query.apis.paging import next_page


def operations(paths, **more):
    return read_spec("s", parse_document(json.dumps({"openapi": "3.1.0", "paths": paths, **more}), "s")).operations


def taking(**schemas):
    parameters = [{"name": name, "in": "query", **schema} for name, schema in schemas.items()]
    return operations({"/a": {"get": {"parameters": parameters}}})[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not an OpenAPI"),
        ("swagger: '2.0'", "Swagger 2"),
        ("openapi: 3.0.0\npaths: {}", "no operations"),
        ("openapi: 3.0.0\npaths:\n\t- a", "line 3"),
        ("openapi: 3.0.0\nloop: &a [*a]", "levels"),
        ("a: " + "[" * 50_000, "nest"),
        ("a: !!python/object:os.system x", "not usable"),
    ],
    ids=range(7),
)
def test_what_is_not_a_description_is_refused_with_the_cause(text, words):
    with pytest.raises(InvalidArguments, match=words):
        parse_document(text, "api.yaml")


def test_every_operation_gets_a_distinct_id():
    found = operations({"/a/{id}": {"get": {}, "put": {"operationId": "x"}, "delete": {"operationId": "x"}}})
    assert [each.id for each in found] == ["get_a_by_id", "x", "delete_a_by_id"]


def test_references_that_loop_or_multiply_expand_within_bounds():
    def to(name):
        return {"$ref": f"#/components/schemas/{name}"}

    schemas = {f"n{n}": {"properties": {f"p{k}": to(f"n{(n + k) % 40}") for k in range(30)}} for n in range(40)}
    schemas |= {"self": to("self"), "all": {"allOf": [to("all"), to("self"), to("n0")]}}
    body = {"content": {"application/json": {"schema": to("all")}}}
    (operation,) = operations({"/a": {"post": {"requestBody": body}}}, components={"schemas": schemas})
    assert len(operation.body.schema["properties"]) == 30 and len(json.dumps(operation.body.schema)) < 100_000


def test_the_types_of_openapi_31_are_checked():
    operation = taking(n={"schema": {"anyOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}]}})
    assert checked(ApiCall(query_params={"n": "1"}), operation, []).query_params == {"n": "1"}
    with pytest.raises(InvalidArguments, match="minimum"):
        checked(ApiCall(query_params={"n": 0}), operation, [])


def test_arrays_and_objects_follow_their_style():
    operation = taking(a={}, b={"style": "pipeDelimited"}, c={"style": "deepObject"})
    pairs = query_pairs({"a": [1, True], "b": ["x", "y"], "c": {"k": "v"}}, operation)
    assert pairs == [("a", "1"), ("a", "true"), ("b", "x|y"), ("c[k]", "v")]


@pytest.mark.parametrize(
    ("names", "sent", "body", "following"),
    [
        (["pageToken"], {}, {"items": [1], "nextPageToken": "t"}, {"pageToken": "t"}),
        (["cursor"], {}, {"data": [1], "meta": {"pagination": {"next_cursor": "c"}}}, {"cursor": "c"}),
        (["cursor"], {"cursor": "c"}, {"data": [1], "next_cursor": None}, None),
        (["after"], {}, {"nodes": [1], "pageInfo": {"endCursor": "c", "hasNextPage": False}}, None),
        (["offset"], {"offset": 2}, {"rows": [1, 2], "total": 5}, {"offset": 4}),
        (["offset"], {"offset": 4}, {"rows": [1], "total": 5}, None),
        (["page"], {}, {"rows": [1], "page": 1, "total_pages": 2}, {"page": 2}),
        (["page", "per_page"], {"per_page": 2}, [1, 2], {"per_page": 2, "page": 2}),
        (["page", "per_page"], {"per_page": 2, "page": 2}, [1], None),
        (["starting_after"], {}, {"data": [{"id": "k"}], "has_more": True}, {"starting_after": "k"}),
        ([], {}, {"rows": [1], "total": 9}, None),
    ],
)
def test_the_next_page_is_found_in_the_common_styles(names, sent, body, following):
    page = next_page(ApiCall(query_params=sent), taking(**{name: {} for name in names}), {}, body, lambda url: None)
    assert (page and page.call.query_params) == following


def test_a_parameter_is_never_silently_lost():
    with pytest.raises(InvalidArguments, match="'n' of get_a is `in` 'querry'"):
        taking(n={"in": "querry"})
    (operation,) = operations({"/a": {"get": {"parameters": [{"$ref": "common.yaml#/limit"}]}}})
    assert checked(ApiCall(query_params={"limit": 1}), operation, []).query_params == {"limit": 1}


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Rename the cat Tom", ["put_cats_by_id", "get_cats_by_id", "get_cats"]),
        ("How do I rename a cat?", ["put_cats_by_id", "get_cats_by_id", "get_cats"]),
        ("What colour is Tom?", ["get_cats_by_id", "put_cats_by_id", "get_cats"]),
        ("How many cats are black?", ["get_cats_by_id", "get_cats_count", "put_cats_by_id", "get_cats"]),
    ],
)
def test_found_operations_are_arranged_by_what_the_question_wants_done(question, expected):
    paths = {"/cats": {"get": {}}, "/cats/count": {"get": {}}, "/cats/{id}": {"get": {}, "put": {}}}
    api = Api([read_spec("s", {"paths": paths})])
    documents = {each.terms[0]: each for each in documents_of("pets", api)}
    found = [documents["put_cats_by_id"], documents["get_cats_by_id"]]
    assert arranged(question, found) == [documents[name].reference for name in expected]
