"""Whether one search holds what a question needs, and at what size.

python -m benchmarks.search_quality RECORDED [--words-only] [--more-tables 20000] [--vectors FILE]
"""

import argparse
import json
import re
from pathlib import Path
from statistics import mean, median

from benchmarks import search_data
from benchmarks.search_vectors import carried_vectors
from benchmarks.support import DEFAULT_EMBEDDER, STORES, deployment

MOST_TABLES, MOST_CHARACTERS = 12, 8000


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def hits_of(reply, source):
    return [hit for group in reply.structured["groups"] if group["source"] == source for hit in group["hits"]]


def squeezed(text):
    return " ".join(text.split())


def rule_texts(page):
    """Its summary, and every paragraph that sets something in bold."""
    return [squeezed(text) for text in (page["summary"], *(p for p in page["body"].split("\n\n") if "**" in p))]


def first_searches(search, recorded):
    pages = {page["slug"]: page for page in rows_of(recorded / "pages.jsonl")}
    columns = json.loads((recorded / "column_types.json").read_text())
    missed, sizes, extra = [], [], []
    for row in rows_of(recorded / "searches.jsonl"):
        if not (row["needs_pages"] or row["needs_tables"]):
            continue
        reply = search(row["intent"])
        shown = {hit.get("slug"): squeezed(hit["text"]) for hit in hits_of(reply, "knowledge_pages")}
        tables = {hit["text"].partition("\n")[0]: hit["text"] for hit in hits_of(reply, "catalog")}
        lacking = [
            slug for slug in row["needs_pages"] if not all(t in shown.get(slug, "") for t in rule_texts(pages[slug]))
        ]
        lacking += [
            name
            for name in row["needs_tables"]
            if not all(f" {column} " in tables.get(name, "") for column in columns[name.rpartition(".")[2]])
        ]
        missed.append((row["intent"], lacking))
        sizes.append(len(reply.text))
        extra.append(len(shown.keys() & pages.keys() - set(row["needs_pages"])))
    return missed, f"median {median(sizes):,.0f} characters; {mean(extra):.2f} unneeded pages"


def lake_questions(search, recorded):
    missed, sizes, counts = [], [], []
    for row in rows_of(recorded / "lake/questions.jsonl"):
        reply = search(row["question"])
        named = {hit["text"].partition("\n")[0] for hit in hits_of(reply, "catalog")}
        too_much = ["too much"] if len(named) > MOST_TABLES or len(reply.text) > MOST_CHARACTERS else []
        missed.append((row["question"], sorted(set(row["needs_tables"]) - named) + too_much))
        sizes.append(len(reply.text))
        counts.append(len(named))
    return missed, f"median {median(counts):.0f} tables, {median(sizes):,.0f} characters"


def wiki_tasks(search, fetch, recorded):
    cells = {cell["id"]: cell for cell in rows_of(recorded / "wiki/cells.jsonl")}
    missed, sizes = [], []
    for row in rows_of(recorded / "wiki/searches.jsonl"):
        if row.get("first"):
            reply = search(row["intent"])
            top = [hit["reference"] for hit in hits_of(reply, "knowledge_pages")[:3]]
            text = reply.text + (fetch(top).text if top else "")
            sizes.append(len(text))
            text = squeezed(text.replace("\\n", " "))
            for fact in cells[row["cell"]]["constraints"]:
                held = any(re.search(pattern, text, re.IGNORECASE) for pattern in fact["patterns"])
                missed.append((row["intent"], [] if held else [fact["id"]]))
    return missed, f"median {median(sizes):,.0f} characters in two calls"


def report(label, measured, verbose):
    outcomes, detail = measured
    failures = [(question, lacking) for question, lacking in outcomes if lacking]
    print(f"{label}: {1 - len(failures) / len(outcomes):.1%} of {len(outcomes)}; {detail}", flush=True)
    for question, lacking in failures if verbose else ():
        print(f"    {question} -> lacks {', '.join(lacking)}")


def measure(store, options):
    recorded = options.recorded.resolve()
    config = {"data": str(recorded / "memory"), **({} if options.words_only else DEFAULT_EMBEDDER)}
    with deployment(store, config) as site, carried_vectors(site, options.vectors):
        for catalog in ("datahub_mcps.json", "lake/datahub_mcps.json"):
            site.tacit("import", "catalog", recorded / catalog)
        for pages in ("pages.jsonl", "wiki/pages.jsonl"):
            site.tacit("import", "pages", recorded / pages)
        with site.serving() as server:
            client = server.client()

            def search(intent):
                return client.call("search", {"intent": intent})

            def fetch(references):
                return client.call("fetch", {"references": references, "depth": 2})

            report(f"{store}: first searches", first_searches(search, recorded), options.verbose)
            report(f"{store}: lake questions", lake_questions(search, recorded), options.verbose)
            report(f"{store}: wiki facts", wiki_tasks(search, fetch, recorded), options.verbose)
            if count := options.more_tables:
                site.tacit("import", "catalog", search_data.write_tables(site.folder / "more.json", count))
                report(f"{store}: lake among {count:,} more", lake_questions(search, recorded), options.verbose)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    parser.add_argument("--words-only", action="store_true", help="search without an embedding model")
    parser.add_argument("--more-tables", type=int, default=20_000, help="generated tables for the last row")
    parser.add_argument("--vectors", type=Path, help="a file that keeps embeddings between stores and runs")
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    options = parser.parse_args()
    for store in STORES:
        measure(store, options)


if __name__ == "__main__":
    main()
