"""A steward's work on a laptop: editing the catalog, finding what needs it, and trying the result."""

import html
import re

import pytest

from tests.portal.support import ORDERS, Visitor, edit, field, teach, words, write_page
from tests.support.shop import write_shop

TOTAL = "SELECT sum(cents) AS dollars FROM shop.sales.orders"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    started = serve_for_module(data=write_shop(tmp_path_factory.mktemp("workbench")), auth=False)
    started.settle()
    return started


@pytest.fixture(scope="module")
def steward(server):
    return Visitor(server)


def applied(reply):
    assert "applied" in reply.url.params, words(reply)
    return reply.url.params["applied"]


def orders(server):
    return server.app.catalog.catalog.require(server.caller(), ORDERS)


def test_each_part_is_edited_without_disturbing_another_and_is_rolled_back(server, steward):
    before = orders(server)
    steps = [
        ("description", "", {"description": "One row for each order."}),
        ("description", "cents", {"description": "The price."}),
        ("description", "cents", {"description": "The total."}),
        ("description", "state", {"description": "Where it stands."}),
        ("unit", "cents", {"unit": "pence"}),
        ("description", "cents", {"description": "The total, with tax."}),
        ("unit", "cents", {"unit": "cents"}),
        *(("tags", "cents", {"tags": tags}) for tags in ("money, core", "core", "money, core")),
        ("tags", "", {"tags": "gold"}),
        ("deprecation", "state", {"note": "Use the ledger."}),
        ("deprecation", "", {"note": "Read salaries now.", "replacement": "salaries"}),
        ("rule", "", {"kind": "always", "value": "state <> 'void'", "why": "They were never paid."}),
        ("rule", "", {"kind": "missing", "on": "cents", "value": "-1, 0"}),
        ("rule", "", {"kind": "codes", "on": "state", "value": "paid = settled\nvoid = cancelled"}),
    ]
    changesets = [applied(edit(steward, part, column, **typed)) for part, column, typed in steps]
    assert field(steward.get("/catalog/edit", urn=ORDERS), "description") == "One row for each order."
    table, screen = orders(server), steward.get("/catalog/table", urn=ORDERS)
    assert (
        table.column("cents").description == "The total, with tax.\n\nValues of shop.sales.orders.cents are in cents."
    )
    assert table.column("state").description == "Where it stands.\n\nDeprecated: Use the ledger."
    assert {tag.name for tag in (*table.tags, *table.column("cents").tags)} == {"gold", "money", "core"}
    assert "Read salaries now. Open its replacement" in words(screen)
    assert words(screen).count("filter on state <> 'void'") == words(screen).count("never paid") == 1
    result = server.ok("trino_query", sql=TOTAL)
    assert {"deprecated_table", "broken_rule", "unit"} <= {warning["code"] for warning in result["warnings"]}
    logged = words(steward.get("/activity/calls", warning="broken_rule"))
    assert all(warning["message"] in logged for warning in result["warnings"])
    assert "The price" not in str(result) and "pence" not in str(result)

    rule = re.search(r"replaces=mcp%3Ainsight%3A(\w+)", screen.text)[1]
    changed = edit(steward, "rule", replaces=f"mcp:insight:{rule}", kind="always", value="state = 'paid'")
    changesets.append(applied(changed))
    assert "filter on state = 'paid'" in words(changed) and "state <> 'void'" not in words(changed)
    assert changesets[-1] in words(steward.get("/activity/calls", tool="knowledge.apply"))

    for changeset in reversed(changesets):
        steward.post(f"/changesets/{changeset}").raise_for_status()
    assert orders(server) == before
    for fact in server.app.review.insights.waiting_ids(server.caller()):
        server.app.review.decisions.reject(server.caller(), fact)


def test_an_edit_is_saved_only_as_previewed_and_never_over_one_that_was_not_seen(server, steward):
    place = {"urn": "salaries", "column": "wage"}
    form = {**place, "description": "Monthly pay.", "basis": field(steward.get("/catalog/edit", **place), "basis")}
    form["previewed"] = field(steward.post("/catalog/edit", **form), "previewed")
    assert "applied" not in steward.post("/catalog/edit", **form | {"description": "Weekly pay."}).url.params
    applied(edit(steward, "description", description="Yearly remuneration.", **place))
    refused = steward.post("/catalog/edit", **form)
    assert refused.status_code == 409 and "Yearly remuneration." in words(refused)
    assert field(refused, "description") == "Monthly pay."
    wrong = edit(steward, "rule", kind="always", value="nope = 1")
    assert wrong.status_code == 400 and field(wrong, "value") == "nope = 1"

    for text in ("remuneration", "payband"):
        assert re.findall(r"shop\.\w+\.\w+", words(steward.get("/catalog", q=text))) == ["shop.staff.salaries"]


def test_the_catalog_puts_what_is_queried_and_undocumented_first_and_gives_numbers_a_range(server, steward):
    for _ in range(6):
        server.ok("trino_query", sql="SELECT count(*) FROM shop.staff.salaries")
    assert re.findall(r"shop\.\w+\.(\w+)", words(steward.get("/catalog", sort="need"))) == ["salaries", "orders"]
    shown = words(steward.get("/catalog/table", urn=ORDERS))
    assert "75 to 1250" in shown and "Still undocumented the table itself order_id state cents" in shown


@pytest.mark.parametrize(
    ("text", "is_query"),
    [
        *((sql, True) for sql in ("-- total\nselect 1", "SHOW TABLES", "show schemas", "describe shop.sales.orders")),
        ("select * form orders", True),
        *((text, False) for text in ("Show me revenue", "With refunds, what is revenue?", "describe the orders table")),
        *((text, False) for text in ("What's an order; and who pays?", "With refunds, what's revenue?")),
    ],
)
def test_the_playground_tells_sql_from_a_question(steward, text, is_query):
    assert ('id="answer"' in steward.post("/playground", text=text).text) == is_query


def test_a_warning_comes_first_with_its_correction_and_its_session_can_be_found(server, steward):
    sql = "SELECT order_id FROM shop.sales.orders WHERE state = 'Void'"
    answer = steward.post("/playground", text=sql).text.partition('id="answer"')[2]
    assert answer.index("/portal/catalog/table") < answer.index("Run the corrected query") < answer.index("<table>")
    corrected = html.unescape(re.search(r'name="text" value="([^"]*)"', answer)[1])
    assert "<td>3</td>" in steward.post("/playground", text=corrected).text

    quiet, warned = (server.ok("platform_info")["session_id"] for _ in range(2))
    server.ok("trino_query", sql="SELECT 1", session_id=quiet)
    message = server.ok("trino_query", sql=sql, session_id=warned)["warnings"][0]["message"]
    listed = steward.get("/activity/sessions", warning="any", page=99).text
    assert warned in listed and quiet not in listed
    assert message in words(steward.get("/activity/calls", warning="unknown_value"))


def test_a_fact_is_taught_rejected_in_bulk_with_a_reason_and_put_back(server, steward):
    taught = steward.post("/memory/new", content="Bonuses are paid each spring.", tables="salaries")
    fact = taught.url.path.rpartition("/")[2]
    assert "Waiting 1" in words(taught) and "Waiting 1" not in words(steward.get("/review", on="orders"))
    asked = steward.post("/review", action="ask_reason", fact=fact)
    steward.post("/review", action="reject", fact=field(asked, "fact"), notes="Autumn.")
    assert "Autumn." in words(steward.get(f"/review/{fact}"))
    refused = words(steward.post(f"/review/{fact}", action="approve", revision=1))
    assert "The fact is rejected" in refused and fact not in refused
    assert "Back in review" in words(steward.post(f"/review/{fact}", action="reopen", revision=1))
    assert (
        steward.post("/memory", id=fact, action="correct", content="Bonuses are rare.", revision=1).status_code == 409
    )


def test_an_author_sees_what_a_new_wording_withholds_and_confirms_it(server, steward):
    large = {"table": "orders", "segment": "cents > 999"}
    id_ = teach(server, "A large order means one of 10 dollars.", "admin", "personal_preference", definition=large)
    shown = words(steward.post("/memory", id=id_, action="correct", content="A large order means a dear one."))
    assert "Its SQL or rule is withheld" in shown and "cents > 999" in shown
    assert "cents > 999" not in words(steward.get("/catalog/table", urn=ORDERS))
    assert "withheld" not in words(steward.post("/memory", id=id_, action="settle", keep="definition"))
    assert "cents > 999" in words(steward.get("/catalog/table", urn=ORDERS))


def test_a_second_definition_of_a_term_is_listed_beside_the_one_in_force(server, steward):
    for slug, sql in (("takings", "sum(cents)"), ("tills", "max(cents)")):
        front = f"definitions: [{{term: takings, table: orders, measure: '{sql}'}}]"
        page = steward.post("/editor", title=slug.capitalize(), body="Our money.", declarations=front, force_new=1)
    assert "not in force: Takings defined that term first" in words(page)
    assert "1 conflicting definition" in words(steward.get("/review"))
    assert re.search(
        r"in force SELECT sum.* Takings .* not in force SELECT max.* Tills", words(steward.get("/review/conflicts"))
    )
    steward.post("/pages/takings/delete")
    assert "Every term has one definition" in words(steward.get("/review/conflicts"))


def test_a_private_memory_fills_no_gap(server, steward):
    server.ok("search", intent='How many "dormant accounts" are there?')
    teach(server, "I like dormant accounts listed last.", "admin", "personal_preference")
    assert "term=dormant" in steward.get("/activity/gaps").text


def test_a_warning_from_a_private_memory_leaves_no_text_in_the_audit_log(server, steward):
    rule = {"table": "salaries", "always": "payband <> 'ocelot'"}
    teach(server, "I leave one band out of pay figures.", "admin", "personal_preference", definition=rule)
    assert "ocelot" in str(server.ok("trino_query", sql="SELECT sum(wage) FROM shop.staff.salaries")["warnings"])
    logged = words(steward.get("/activity/calls", warning="broken_rule", q="salaries"))
    assert "Broken rule" in logged and "ocelot" not in logged


def test_pages_are_found_by_term_and_tag_and_every_broken_link_is_reached(server, steward):
    gone = ORDERS.replace("orders", "nowhere")
    for slug in ("labs", "grants", "patents"):
        write_page(server, slug, f"See [[R&D|our labs]] and {gone}.", tags=[f"Ü{slug}"], terms=[f"y{slug} cost"])
    assert all("Pages1" in words(steward.get("/pages", q=q, page=99)) for q in ("ülabs", "ylabs cost"))
    missing = steward.get("/pages/r-d")
    assert "Linked from Grants, Labs, Patents" in words(missing) and 'title=R%26D"' in missing.text
    graph = words(steward.get("/graph"))
    assert "R&D from" in graph and "sales.nowhere not in the catalog" in graph
