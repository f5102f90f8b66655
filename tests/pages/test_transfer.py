import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacit.errors import InvalidArguments
from tacit.pages import front_matter
from tacit.pages.files import entries
from tests.pages.support import STOCK, create, get, slugs


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.md")}


def read(folder, name, content):
    return entries(write(folder, {name: content}) / name)[0].read().draft


PAGE = "---\ntitle: Café 2025\ntags: [no, 1.10]\n---\n\nNaïve text.\n"


@pytest.mark.parametrize(
    "saved",
    [
        PAGE,
        PAGE.replace("\n", "\r\n").encode("utf-8-sig"),
        PAGE.encode("utf-16"),
        PAGE.replace(": ", ":\xa0"),
        PAGE.encode("cp1252"),
        "\n" + PAGE.replace("---\n", "--- \n"),
        PAGE.replace("title", "Title").replace("[no, 1.10]", "no, 1.10"),
        '+++\ntitle = "Café 2025"\ntags = ["no", "1.10"]\n+++\nNaïve text.\n',
    ],
)
def test_a_page_reads_the_same_however_it_was_saved(tmp_path, saved):
    draft = read(tmp_path, "Café Notes (new).md", saved)
    assert (draft.slug, draft.title, draft.tags) == ("cafe-notes-new", "Café 2025", ("no", "1.10"))
    assert draft.body == "Naïve text.\n"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Intro\n\n# The Title\n", "The Title"),
        ("```\n# no\n```", "bin labels"),
        ("---\nA rule.\n\n---\n", "bin labels"),
    ],
)
def test_without_front_matter_the_whole_file_is_the_body(tmp_path, text, title):
    draft = read(tmp_path, "bin_labels.md", text)
    assert (draft.slug, draft.title, draft.body) == ("bin_labels", title, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\ntags: [a]\nowner: Fees: late\n---\n", "Line 3"),
        ("---\ntitle: Fees\n\nText", "never closed"),
        ("---\ntitle: A\ntitle: B\n---\n", "twice"),
        ("---\na: &a [*a]\n---\n", "aliases"),
        ("---\na: " + "[" * 50 + "]" * 50 + "\n---\n", "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_editors_damaged_front_matter_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidArguments, match=cause):
        front_matter.split(text)


def test_a_file_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(InvalidArguments, match="not a text file"):
        read(tmp_path, "page.md", b"\x89PNG\0\0")


def test_a_title_may_hold_a_colon_without_quotes():
    values, _ = front_matter.split("---\ntitle: Fees: what's late # draft\nSummary: In short:\ntags: [a]\n---\n")
    assert values == {"title": "Fees: what's late", "Summary": "In short:", "tags": ["a"]}


def test_a_note_is_filed_on_the_tables_whose_files_it_names(serve, tmp_path):
    tables = ("Bin Counts (final).csv", "counts.csv", "north/vans.csv", "south/vans.csv")
    data = write(tmp_path / "depot", dict.fromkeys(tables, "bin,grams\n1,500\n"))
    server = serve(data=data)
    notes = {
        "spaced.md": "Weights in Bin Counts (final).csv are dry.",
        "linked.md": "See [the vans](../depot/north/vans.csv) and `counts.csv`.",
        "unclear.md": "Not vans.csv, old_counts.csv, any .csv or https://example.org/counts.csv.",
        "early.md": "**Late Arrivals.CSV** comes on Fridays.",
    }
    server.cli("import", "pages", write(tmp_path / "notes", notes))
    write(data, {"Late Arrivals.csv": "day,late\n1,2\n"})
    server.app.catalog.index_data_folder()
    server.settle()
    filed = {name: [ref["label"] for ref in get(server, f"{name[:-3]}/refs")["refs"]] for name in notes}
    assert filed == {
        "spaced.md": ["depot.main.bin_counts_final"],
        "linked.md": ["depot.north.vans", "depot.main.counts"],
        "unclear.md": [],
        "early.md": ["depot.main.late_arrivals"],
    }
    assert "are dry" in server.client().call("trino_query", sql="SELECT sum(grams) FROM main.bin_counts_final").text
    fact = {"content": "Sheet south/vans.csv is typed by hand.", "entity_urns": ["Bin Counts (final).csv"]}
    saved = server.ok("memory_capture", fact, type="schema_entity")
    assert "main.bin_counts_final" in saved["entity_urns"][0] and "south.vans" in saved["inferred_urns"][0]


TEXT = st.text(st.sampled_from("-.:#'\" \n\t\x85\u2028aé0") | st.characters(codec="utf-8"), max_size=12)


@given(title=TEXT, tags=st.lists(TEXT, max_size=2), note=TEXT | st.integers(), body=TEXT)
def test_any_text_survives_being_written_as_a_file(title, tags, note, body):
    values = {"title": title, "tags": tags, "note": note}
    assert front_matter.split(front_matter.join(values, body)) == (values, body)


def test_a_folder_imports_once_and_links_tell_files_of_one_name_apart(serve, tmp_path):
    server = serve()
    files = {
        "yard/README.md": "# Yard\n\nSee [the office](../office/README.md).",
        "office/README.md": "# Office\n\nSee [gates](../yard/Gate%20Codes.md).",
        "yard/Gate Codes.md": "---\nslug: gates\n---\nChanged quarterly. See [up](README.md).",
        ".git/ignored.md": "",
    }
    folder = write(tmp_path / "wiki", files)
    assert "3 created" in server.cli("import", "pages", folder).output
    leads_to = {slug: get(server, f"{slug}/refs")["refs"][0]["label"] for slug in slugs(get(server)["pages"])}
    assert leads_to == {"gates": "Yard", "office-readme": "Gate Codes", "yard-readme": "Office"}
    assert "quarterly" in server.client().call("search", intent="changed quarterly").text

    write(folder, {"yard/README.md": "# Yard\n\nMoved."})
    assert "0 created, 1 updated, 2 unchanged" in server.cli("import", "pages", folder).output


def test_bad_lines_are_named_and_cost_only_themselves(serve, tmp_path):
    server = serve()
    good = json.dumps(
        {"slug": "good", "title": "Good", "summary": None, "body": "a\u2028b", "tags": ["x"]}, ensure_ascii=False
    )
    lines = [
        good,
        "",
        '{"slug": "cut',
        json.dumps({"slug": "good", "title": "Twin"}),
        json.dumps({"title": "x" * 300, "slug": "y"}),
    ]
    result = server.cli("import", "pages", write(tmp_path, {"pages.jsonl": "\n".join(lines)}) / "pages.jsonl")
    assert result.exit_code == 1
    assert all(
        cause in result.output for cause in ("line 3: Not valid JSON", "line 4: The slug", "line 5: The page's title")
    )
    assert [page["body"] for page in get(server)["pages"]] == ["a\u2028b"]


def test_an_export_imports_back_unchanged_here_and_elsewhere(serve, tmp_path):
    server, elsewhere = serve(), serve()
    first = create(server, "odd", "\n---\nnot: front matter\n---\n\ntrailing  ", title="No: 1", summary="Two\nlines")
    create(server, "linking", f"mcp:knowledge_page:{first['id']}", tags=["yes"], references=[STOCK], terms=["link"])
    server.cli("import", "pages", write(tmp_path / "wiki", {"a/Deep Page.md": "---\nseen: 2025-01-31\n---\nText\n"}))
    fact = "Gate passes expire at midnight."
    insight = server.ok("memory_capture", user="analyst", type="business_knowledge", content=fact)["id"]
    page = {"slug": "linking", "title": "Linking", "body": fact, "summary": "Passes"}
    server.ok("apply_knowledge", action="apply", sink="knowledge_page", page=page, insight_ids=[insight])

    assert server.cli("export", "pages", tmp_path / "one").exit_code == 0
    assert "0 created, 0 updated, 3 unchanged" in server.cli("import", "pages", tmp_path / "one").output
    assert "3 created" in elsewhere.cli("import", "pages", tmp_path / "one").output
    elsewhere.cli("export", "pages", tmp_path / "two")
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert contents(tmp_path / "one").keys() == {"odd.md", "linking.md", "a/Deep Page.md"}
    for key in ("odd", "linking"):
        assert all(get(elsewhere, key)[name] == get(server, key)[name] for name in ("id", "title", "summary", "body"))
    assert get(elsewhere, "linking/refs")["refs"][0]["exists"]
