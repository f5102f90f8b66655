import pytest

from tacit.pages.citations import citations, dotted_names

STOCK = "urn:li:dataset:(urn:li:dataPlatform:trino,depot.main.stock,PROD)"


@pytest.mark.parametrize(
    ("body", "targets"),
    [
        ("See mcp:knowledge_page:late-fees.", ["late-fees"]),
        ("(see mcp:knowledge_page:late-fees), then **mcp:knowledge_page:waivers**", ["late-fees", "waivers"]),
        ("_mcp:knowledge_page:late-fees_", ["late-fees"]),
        ("[fees](mcp:knowledge_page:late-fees) and [again](late-fees.md)", ["late-fees"]),
        (f"Counted in [stock]({STOCK}), by {STOCK}.", [STOCK]),
        (f"[stock]: <{STOCK}>", [STOCK]),
        (
            "Tagged urn:li:tag:Audited, urn:li:glossaryTerm:finance.Margin.",
            ["urn:li:tag:Audited", "urn:li:glossaryTerm:finance.Margin"],
        ),
        ("Through mcp:connection:(trino,depot).", ["mcp:connection:(trino,depot)"]),
        ("[[Late Fees]], [[waivers|the waivers]], [[Größe#units]]", ["late-fees", "waivers", "grosse"]),
        ("[[配送ルール]]", ["配送ルール"]),
        (
            '[a](./Late%20Fees.md#grace) [b](<My Notes.md>) [c](waivers.md "Title")',
            ["late-fees", "my-notes", "waivers"],
        ),
        ("[a](Fees (old).md) [b](../policies/waivers)", ["fees-old", "waivers"]),
        ("Read [the rule][1].\n\n[1]: late-fees.md", ["late-fees"]),
        ("[a](https://example.org/x.md) [b](#top) [c](mailto:a@example.org) [d](sheet.xlsx) [e](/login)", []),
        ("![chart](chart.md) ![[photo.png]]", []),
        ("[^1]: a footnote\n\n[Note]: this is prose", []),
        ("Not `mcp:knowledge_page:a`, nor ``[[b]] ` c``, but [[d]]", ["d"]),
        ("```\n[[a]]\n```\n~~~md\n[b](b.md)\n~~~\n[[c]]", ["c"]),
        ("Text.\n\n    [[a]]\n\n- item\n    - nested [[b]]", ["b"]),
        ("A lone ` tick\n\n[[a]] and another `", ["a"]),
        ("mcp:memory:0123 mcp:insight:0123 mcp:call:abc", []),
    ],
)
def test_references_outside_code_are_found(body, targets):
    assert [citation.target for citation in citations(body)] == targets


def test_a_relative_link_keeps_the_folder_that_it_points_at():
    (link,) = citations("[x](../billing/README.md)", "teams/support")
    assert (link.target, link.folder) == ("readme", "teams/billing")


def test_dotted_names_are_found_in_code_too_but_not_in_addresses_or_references():
    text = (
        f'Use `Depot.main.stock`, e.g. "depot"."main"."bins". Not https://a.example.org/x.y, a@b.org, 3.14 or {STOCK}'
    )
    assert dotted_names(text) == ["depot.main.stock", "depot.main.bins"]
