"""Search time and server memory at 5,000 generated pages, and at 50,000 with 20,000 tables; and the time of linking.

    python -m benchmarks.search_speed [--vectors FILE] [--peers FOLDER]

Every question is asked once, and the things compared take turns. Tables, and pages beyond the first 5,000, get vectors
blended from those of the first: embedding them would take half an hour of a slow core.
"""

import argparse
import random
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks import search_data
from benchmarks.search_peers import stdio_tool, wren
from benchmarks.search_vectors import add_vectors, carried_vectors, store_of
from benchmarks.support import DEFAULT_EMBEDDER, STORES, Deployment, deployment, seconds
from tacit.app import build_app
from tacit.config import load_settings
from tacit.config.search import EmbeddingSection
from tacit.connectors.embedders import build_embedder
from tacit.index.index import INDEX_UPDATED
from tacit.index.writer import EMBED_JOB
from tacit.pages.files import entries
from tacit.store.rows import batches
from tacit.store.tables.index import index_chunks, index_vectors

WARM_UP, ROUNDS = 20, 150


def medians(contenders):
    """Milliseconds for each, over the same questions in shuffled turns."""
    chance, times = random.Random(0), {name: [] for name in contenders}
    for question in search_data.questions(WARM_UP + ROUNDS):
        for name in chance.sample(list(contenders), len(contenders)):
            times[name].append(seconds(lambda name=name, question=question: contenders[name](question)))
    return {name: 1000 * median(taken[WARM_UP:]) for name, taken in times.items()}


def load_large(site, options, real):
    """The tables, and the pages in two steps. Returns the CPU seconds that linking took after each."""
    with store_of(real) as store, store.read() as db:
        rows = db.execute(index_vectors.select()).all()
    matrix, chance = np.stack([np.frombuffer(row.vector, "<f4") for row in rows]), np.random.default_rng(0)

    def blend():
        vector = np.array([0.7, 0.2, 0.1], "<f4") @ matrix[chance.integers(len(matrix), size=3)]
        return (vector / np.linalg.norm(vector)).tobytes()

    linking = []
    with closing(build_app(load_settings(site.config_file))) as app:
        store, jobs = app.core.store, app.core.jobs
        add_vectors(store, rows)
        app.index.probe_model()
        app.catalog.importer.run(search_data.write_tables(site.folder / "tables.json", options.tables))
        for count in (options.small, options.large):
            pages = entries(search_data.write_pages(site.folder / "pages.jsonl", count))
            app.pages.transfer.load(app.core.personas.local, pages, lambda *_: None)
            with store.read() as db:
                digests = db.scalars(
                    sa.select(index_chunks.c.digest).where(index_chunks.c.model == "").distinct()
                ).all()
            for batch in batches(digests, 5000):
                add_vectors(store, ((digest, rows[0].model, blend()) for digest in batch))
            jobs.enqueue(EMBED_JOB)
            jobs.drain(EMBED_JOB)
            started = time.process_time()
            jobs.drain(INDEX_UPDATED)
            linking.append(time.process_time() - started)
        jobs.drain()
    return linking


def searcher(call):
    def search(question):
        result = call({"intent": question})
        assert result["ranking"] == "hybrid" and "embedded" not in result.get("notice", ""), result

    return search


def compare_with_floor(store, sites):
    """`sites` are by their number of pages, the smallest first."""
    embedder = build_embedder(EmbeddingSection())
    with ExitStack() as stack:
        servers = {count: stack.enter_context(site.serving()) for count, site in sites.items()}
        echo = stack.enter_context(stdio_tool([sys.executable, "-m", "benchmarks.echo_server"], "echo"))
        contenders = {"echo": lambda text: echo({"text": text}), "embedding": lambda text: embedder.embed([text])}
        for count, server in servers.items():
            client = server.client()
            contenders[count] = searcher(lambda arguments, client=client: client.call("search", arguments).structured)
        taken, small = medians(contenders), min(sites)
        floor = taken["echo"] + taken["embedding"]
        print(f"{store}: echo {taken['echo']:.1f} ms, one embedding {taken['embedding']:.1f} ms")
        for count, server in servers.items():
            ratios = f"{taken[count] / floor:.2f} x echo plus embedding, {taken[count] / taken[small]:.2f} x {small:,}"
            memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
            print(f"{store}: {count:,} pages: {taken[count]:.1f} ms, {ratios}; {memory:.0f} MB", flush=True)


def compare_with_peers(store, site, count, folder):
    command = [sys.executable, "-m", "tacit", "serve", "--transport", "stdio", "--config", _local_config(site)]
    with stdio_tool(command, "search") as ours, wren(folder.resolve(), search_data.pages(count)) as recall:
        peers = {"wrenai 0.17.0": lambda question: recall({"question": question, "limit": 10})}
        for name, milliseconds in medians({"tacit": searcher(ours), **peers}).items():
            print(f"{store}: over stdio at {count:,} pages: {name} {milliseconds:.1f} ms", flush=True)


def load(site, count, vectors):
    with carried_vectors(site, vectors):
        site.tacit("import", "pages", search_data.write_pages(site.folder / "pages.jsonl", count))


def measure(store, options):
    with deployment(store, DEFAULT_EMBEDDER) as small, deployment(store, DEFAULT_EMBEDDER) as large:
        load(small, options.small, options.vectors)
        if options.peers:
            compare_with_peers(store, small, options.small, options.peers)
        sites = {options.small: small}
        if options.large:
            sites[options.large] = large
            few, many = load_large(large, options, small)
            print(f"{store}: linking takes {few:.0f} s of CPU, then {many:.0f} s: {many / few:.1f} x", flush=True)
        compare_with_floor(store, sites)


def _local_config(site):
    folder = site.folder / "local"
    folder.mkdir()
    return str(Deployment(folder, site.config | {"auth": {"api_keys": {"keys": []}}, "personas": None}).config_file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=5_000, help="pages in the smaller wiki")
    parser.add_argument("--large", type=int, default=50_000, help="pages in the larger wiki; 0 for none")
    parser.add_argument("--vectors", type=Path, help="a file that keeps embeddings between stores and runs")
    parser.add_argument("--tables", type=int, default=20_000, help="tables beside the larger wiki")
    parser.add_argument("--peers", type=Path, help="a folder in which to install and index Wren")
    options = parser.parse_args()
    for store in STORES:
        measure(store, options)


if __name__ == "__main__":
    main()
