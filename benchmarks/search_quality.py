"""Whether one search holds what a question needs, and at what size, beside a plain method.

    python -m benchmarks.search_quality FOLDER [--only NAME ...] [--held-out] [--history] [--vectors FILE]

FOLDER holds `sets/` and `recorded/`. `theatre` and `hotels` are held out: they run only when asked for, and their
misses are never listed.
"""

import argparse
import json
import re
import tempfile
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import search_data
from benchmarks.search_plain import PlainSearch
from benchmarks.search_sets import (
    WORLDS,
    QuestionSet,
    hits_of,
    lacking,
    lacking_in_search,
    lacking_text,
    read_set,
    rows_of,
)
from benchmarks.search_vectors import carried_vectors, store_of
from benchmarks.support import DEFAULT_EMBEDDER, STORES, deployment
from tacit.config.search import EmbeddingSection
from tacit.connectors.embedders import build_embedder

HELD_OUT = ("theatre", "hotels")


def recorded_set(recorded):
    """A needed page must give its summary, and every paragraph that sets something in bold."""
    pages = {page["slug"]: page for page in rows_of(recorded / "pages.jsonl")}

    def rules(slug):
        return [pages[slug]["summary"], *(part for part in pages[slug]["body"].split("\n\n") if "**" in part)]

    questions = [
        row | {"question": row["intent"], "needs_text": [text for slug in row["needs_pages"] for text in rules(slug)]}
        for row in rows_of(recorded / "searches.jsonl")
        if row["needs_pages"] or row["needs_tables"]
    ]
    catalogs = [recorded / "datahub_mcps.json", recorded / "lake/datahub_mcps.json"]
    wikis = [recorded / "pages.jsonl", recorded / "wiki/pages.jsonl"]
    return QuestionSet("recorded", questions, recorded / "memory", catalogs, wikis)


@cache
def default_embedder():
    embedder, known = build_embedder(EmbeddingSection()), {}

    def embed(texts):
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            vectors = embedder.embed(new)
            known.update(zip(new, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))
        return np.stack([known[text] for text in texts])

    return embed


class Measure:
    def __init__(self, store, client, plain, verbose):
        self._store, self._client, self._plain, self._verbose = store, client, plain, verbose

    def searches(self, name, questions):
        replies = [self._client.call("search", {"intent": each["question"]}) for each in questions]
        missed = [lacking_in_search(each, reply) for each, reply in zip(questions, replies, strict=True)]
        detail = f"median {median(len(reply.text) for reply in replies):,.0f} characters"
        if self._plain:
            plain = [not lacking(each, *self._plain.search(each["question"])) for each in questions]
            detail = f"plain {sum(plain) / len(plain):.1%}; {detail}"
        self._report(name, "whole searches", questions, missed, detail)

    def queries(self, name, questions):
        """Each naive query in a session of its own: alone, and after its search."""
        traps = [each for each in questions if each.get("naive") and each.get("needs_text")]
        if not traps:
            return
        alone = [self._conversation(("trino_query", {"sql": each["naive"]})) for each in traps]
        after = [
            self._conversation(("search", {"intent": each["question"]}), ("trino_query", {"sql": each["naive"]}))
            for each in traps
        ]
        for label, texts in (("rules with the naive query alone", alone), ("rules after search and query", after)):
            missed = [lacking_text(each, text) for each, text in zip(traps, texts, strict=True)]
            self._report(name, label, traps, missed, f"median {median(map(len, texts)):,.0f} characters")

    def wiki_tasks(self, recorded):
        """One search, and one fetch of its top three pages at depth 2."""
        cells = {cell["id"]: cell for cell in rows_of(recorded / "wiki/cells.jsonl")}
        facts, missed, plain = [], [], []
        for row in (row for row in rows_of(recorded / "wiki/searches.jsonl") if row.get("first")):
            reply = self._client.call("search", {"intent": row["intent"]})
            top = [hit["reference"] for hit in hits_of(reply.structured, "knowledge_pages")[:3]]
            text = reply.text + (self._client.call("fetch", {"references": top, "depth": 2}).text if top else "")
            plain_text = self._plain.search(row["intent"])[0] if self._plain else ""
            for fact in cells[row["cell"]]["constraints"]:
                facts.append({"question": row["intent"]})
                missed.append([] if _states(text, fact) else [fact["id"]])
                plain.append(_states(plain_text, fact))
        detail = f"plain, which follows no link, {sum(plain) / len(plain):.1%}" if self._plain else "in two calls"
        self._report("recorded/wiki", "facts", facts, missed, detail)

    def _conversation(self, *calls):
        session = {"session_id": self._client.call("platform_info", {}).structured["session_id"]}
        return "".join(self._client.call(tool, arguments | session).text for tool, arguments in calls)

    def _report(self, name, label, questions, missed, detail):
        held = sum(not each for each in missed)
        print(
            f"{self._store}: {name}: {label} {held / len(missed):.1%} ({held} of {len(missed)}); {detail}", flush=True
        )
        for question, lacks in zip(questions, missed, strict=True):
            if lacks and self._verbose and not name.startswith(HELD_OUT):
                print(f"    {question['question']} -> lacks {json.dumps([each[:60] for each in lacks])}")


def _states(text, fact):
    text = " ".join(text.replace("\\n", " ").split())
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in fact["patterns"])


def measure(store, chosen, options):
    config = ({"data": str(chosen.data)} if chosen.data else {}) | ({} if options.words_only else DEFAULT_EMBEDDER)
    with deployment(store, config) as site, carried_vectors(site, options.vectors):
        chosen.load(site)
        with site.serving() as server, store_of(site) as stored:
            plain = None if options.words_only or options.no_plain else PlainSearch(stored, default_embedder())
            client = server.client()
            run = Measure(store, client, plain, options.verbose)
            run.searches(chosen.name, chosen.questions)
            run.queries(chosen.name, chosen.questions)
            if options.history and chosen.history:
                site.tacit("import", "queries", chosen.history)
                run.searches(f"{chosen.name} with history", chosen.questions)
            if chosen.name == "recorded":
                lake = rows_of(options.folder / "recorded/lake/questions.jsonl")
                run.searches("recorded/lake", lake)
                run.wiki_tasks(options.folder / "recorded")
                if count := options.more_tables:
                    site.tacit("import", "catalog", search_data.write_tables(site.folder / "more.json", count))
                    Measure(store, client, None, options.verbose).searches(f"recorded/lake among {count:,} more", lake)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", default=[], help="the names of the sets to run")
    parser.add_argument("--held-out", action="store_true", help=f"also run {' and '.join(HELD_OUT)}")
    parser.add_argument("--history", action="store_true", help="search again after importing a set's past queries")
    parser.add_argument("--words-only", action="store_true", help="search without an embedding model")
    parser.add_argument("--no-plain", action="store_true", help="leave the plain method out")
    parser.add_argument("--more-tables", type=int, default=0, help="ask the lake's questions among this many more")
    parser.add_argument("--vectors", type=Path, help="a file that keeps embeddings between stores and runs")
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    options = parser.parse_args()
    folders = [each.parent for root in (options.folder / "sets", WORLDS) for each in root.glob("*/questions.jsonl")]
    with tempfile.TemporaryDirectory() as scratch:
        noise = options.folder / "recorded/wiki/pages.jsonl"
        sets = [
            read_set(each, Path(scratch), noise)
            for each in sorted([*folders, *WORLDS.glob("*.zip")])
            if options.held_out or each.stem not in HELD_OUT
        ]
        sets.append(recorded_set(options.folder / "recorded"))
        for store in STORES:
            for chosen in sets:
                if not options.only or chosen.name in options.only:
                    measure(store, chosen, options)


if __name__ == "__main__":
    main()
