"""How page work grows with the wiki: `python -m benchmarks.pages [SMALL LARGE]`.

Times are CPU seconds of this process, so a busy machine disturbs them little. It uses SQLite, with no embeddings.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from tacit.app import build_app
from tacit.config import load_settings
from tacit.pages.files import entries

SAMPLE = 200


def generate(path, count):
    """Pages of 120 words, each with three links and two unlinked mentions of other pages' titles."""
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghiklmnoprstuvw", k=6)) for _ in range(3_000)]
    titles = [" ".join(rng.choices(words[:300], k=2) + rng.choices(words, k=1)) for _ in range(count)]
    with path.open("w") as file:
        for number, title in enumerate(titles):
            links = " ".join(f"[[page-{rng.randrange(count)}]]" for _ in range(3))
            body = f"{' '.join(rng.choices(words, k=120))}. See {links}. Also {' and '.join(rng.choices(titles, k=2))}."
            print(json.dumps({"slug": f"page-{number}", "title": title, "body": body}), file=file)


def cpu_ms(work, per=1):
    started = time.process_time()
    work()
    return (time.process_time() - started) * 1000 / per


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "pages.jsonl")
        generate(source, count)
        app = build_app(load_settings(flags={"home": Path(folder, "home"), "memory.embedding.provider": "none"}))
        caller, services = app.core.personas.local, app.pages
        slugs = [f"page-{number}" for number in random.Random(2).sample(range(count), SAMPLE)]

        def load():
            assert not services.transfer.load(caller, entries(source)).problems

        def fetch(depth):
            for slug in slugs:
                fetched = app.fetcher.fetch(caller, [slug], listed=False, depth=depth, offset=0, budget=60_000)
                assert fetched.data["document"]["references"]

        def neighbourhoods():
            for slug in slugs[:20]:
                assert services.maps.neighbourhood(caller, slug).edges

        try:
            return {
                "Import, a page": cpu_ms(load, count),
                "Import again, a page": cpu_ms(load, count),
                "First fetch of a page, with its suggested edges": cpu_ms(lambda: fetch(0), SAMPLE),
                "Later fetch": cpu_ms(lambda: fetch(0), SAMPLE),
                "First fetch at depth 2": cpu_ms(lambda: fetch(2), SAMPLE),
                "A neighbourhood": cpu_ms(neighbourhoods, 20),
                "The overview": cpu_ms(lambda: services.maps.overview(caller)),
                "Broken links": cpu_ms(lambda: services.graph.broken(caller)),
            }
        finally:
            app.close()


def main():
    sizes = [int(size) for size in sys.argv[1:]] or [1_000, 10_000]
    small, large = map(measure, sizes)
    print(f"| CPU ms | {sizes[0]:,} pages | {sizes[1]:,} pages | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.2f} | {large[name]:.2f} | {large[name] / small[name]:.1f} |")


if __name__ == "__main__":
    main()
