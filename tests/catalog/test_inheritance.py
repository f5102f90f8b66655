import pytest

from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.types import Column, ColumnLineage, Label, Table
from tacit.catalog.read.inheritance import Inheritor
from tacit.config.catalog import LineageSection
from tests.catalog.metadata import edited, field, found, load, made_from, schema, urn

GOLD = Label("urn:li:tag:gold", "gold")
UPSTREAM = {
    urn("raw"): Table(
        urn("raw"), "mill.stock.raw", columns=(Column("grams", description="Raw."), Column("far", description="Far."))
    ),
    urn("near"): Table(
        urn("near"), "mill.stock.near", upstreams=(urn("raw"),), columns=(Column("grams", tags=(GOLD,)), Column("far"))
    ),
}


def inherited(name, lineage=(), description="", **settings):
    heir = Table(
        urn("heir"),
        "mill.stock.heir",
        upstreams=(urn("near"),),
        column_lineage=lineage,
        columns=(Column(name, description=description),),
    )
    tables = Inheritor(LineageSection(**settings)).inherit(
        {"heir": heir}, UrnLocator([], {}, []), lambda urns: {each: UPSTREAM[each] for each in urns}
    )
    [column] = tables["heir"].columns
    origin = column.inherited_from
    return column.description, len(column.tags), origin and (origin.hops, origin.match_method)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("GRAMS", {}, ("", 1, (1, "name_exact"))),
        ("grams", {"conflict_resolution": "all"}, ("Raw.", 1, (1, "name_exact"))),
        ("grams", {"conflict_resolution": "skip"}, ("", 0, None)),
        ("grams", {"inherit": ["descriptions"]}, ("Raw.", 0, (2, "name_exact"))),
        ("far", {}, ("Far.", 0, (2, "name_exact"))),
        ("far", {"max_hops": 1}, ("", 0, None)),
        ("far", {"enabled": False}, ("", 0, None)),
        ("far", {"description": "Its own."}, ("Its own.", 0, None)),
        ("x_far", {"column_transforms": [{"strip_prefix": "x_"}]}, ("Far.", 0, (2, "name_transformed"))),
        ("far", {"lineage": (ColumnLineage("far", urn("raw"), "grams"),)}, ("Raw.", 0, (1, "column_lineage"))),
        (
            "weight",
            {"aliases": [{"source": "raw", "targets": ["*.heir"], "column_mapping": {"weight": "grams"}}]},
            ("Raw.", 0, (1, "alias")),
        ),
    ],
)
def test_an_empty_note_is_filled_by_the_first_route_that_applies(name, settings, expected):
    assert inherited(name, **settings) == expected


def test_an_inherited_note_is_labelled_and_follows_its_source(serve):
    server = serve()
    load(server, schema("heir", "grams"), made_from("heir", "raw"))
    load(server, edited("raw", field("grams", description="Weighed on the steelyard.")))

    [grams] = server.ok("datahub_get_schema", urn="heir")["fields"]

    assert (grams["description"], grams["inherited_from"]["source_dataset"]) == (
        "Weighed on the steelyard.",
        urn("raw"),
    )
    assert urn("heir") in found(server, "steelyard")
