"""Rules that link to nothing and tables that nothing describes, among pages that only share their words."""

import json

import pytest

from tests.search.briefs import hits, texts

TABLES = {
    "orchard/pickings": "picking_id,tree_id,picked_on,gross_kg,bruised_kg",
    "orchard/trees": "tree_id,plot_id,cultivar_id,planted_on",
    "orchard/plots": "plot_id,farm_id,slope",
    "orchard/farms": "farm_id,county",
    "orchard/cultivars": "cultivar_id,label",
    "office/desks": "desk_id,floor",
}
HOUSEKEEPING = "Ladders are checked each spring, and crates are washed before they are stacked in the barn. " * 12
PAGES = {
    "Crop year": "**The crop year opens on 1 August.** Yield in a crop year follows the usual yield standard.",
    "Yield reporting standard": "Take bruised_kg from gross_kg, and leave windfalls out.",
    "Foreman's handbook": f"{HOUSEKEEPING}\n\n| Measure | Rule |\n|---|---|\n"
    "| Veteran share (VTS) | Those with planted_on over thirty years back |\n| Steepness | Mean slope of `plots` |",
    "Frost watch": "Sprinklers start at one degree.",
    "Frost watch (upper terraces)": "The wind machines run instead, from dusk until the sun is on the rows.",
    **{f"Bond yield {kind}": "Treasury keeps this." for kind in ("notes", "checks", "register")},
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fruit")
    for name, header in TABLES.items():
        path = folder / f"estate/{name}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = (",".join([str(number), *"1" * header.count(",")]) for number in (1, 2, 3))
        path.write_text("\n".join([header, *rows]))
    pages = ({"slug": f"p{n}", "title": title, "body": body} for n, (title, body) in enumerate(PAGES.items()))
    (folder / "pages.jsonl").write_text("\n".join(map(json.dumps, pages)))
    server = serve_for_module(data=folder / "estate")
    assert server.cli("import", "pages", folder / "pages.jsonl").exit_code == 0
    server.settle()
    return server


def found(server, intent):
    result = server.ok("search", intent=intent)
    more = {each["page"]: each["text"] for each in result.get("more", {}).get("passages", ())}
    return texts(result, "knowledge_pages") | more, {name.rpartition(".")[2] for name in texts(result, "catalog")}


def test_a_rule_is_not_taken_as_covered_by_another_that_mentions_it(server):
    pages, _ = found(server, "yield of pickings in crop year 2031")
    assert "1 August" in pages["Crop year"]
    assert "windfalls" in pages["Yield reporting standard"]


@pytest.mark.parametrize("intent", ["veteran share", "What is the VTS in the office, by floor?"])
def test_a_row_of_a_long_page_is_a_definition_and_brings_the_table_whose_column_it_names(server, intent):
    pages, tables = found(server, intent)
    assert "thirty years" in pages["Foreman's handbook"]
    assert "trees" in tables


def test_a_page_that_is_named_keeps_its_special_cases(server):
    pages, _ = found(server, "when do sprinklers start on a frost watch")
    assert list(pages)[:2] == ["Frost watch", "Frost watch (upper terraces)"]


def test_a_column_three_joins_away_comes_with_the_way_there(server):
    assert found(server, "pickings by county")[1] >= {"pickings", "trees", "plots", "farms"}


def test_a_word_that_may_be_a_value_brings_the_tables_referred_to(server):
    assert "cultivars" in found(server, "gross kg of russets picked")[1]


def test_a_fact_comes_with_the_table_that_it_is_filed_on(server):
    fact = {"type": "business_knowledge", "content": "Nobody sits by the boiler in summer."}
    server.ok("memory_capture", fact, user="analyst", entity_urns=["estate.office.desks"])
    result = server.ok("search", user="analyst", intent="desks per floor")
    assert [hit["text"] for hit in hits(result, "insights")] == [fact["content"]]
