"""The demo's last act: a table that only a wiki page and past queries explain, and the rules drafted from them."""

import csv
import random
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from tacit.client import Client
from tacit.errors import Unavailable
from tacit.evals.teaching import must
from tacit.evals.worlds.company_rows import BLEND_NAMES, CATALOG

TABLE = f"{CATALOG}.ops.stocktakes"
QUESTION = "How many kilos of coffee do we have in stock?"
NAIVE_SQL = f"SELECT SUM(kilos) FROM {TABLE}"

_DAYS = ("2025-09-30", "2025-10-31", "2025-11-30", "2025-12-31")
_SENTENCE = "Every sack is weighed afresh at each month's end, so the last sheet is the whole of our stock."
_PAGE = f"# Stocktake\n\nBring a warm coat and a pencil. {_SENTENCE} There are buns afterwards.\n"
_PAST_QUERIES = [
    f"SELECT {selected} FROM {TABLE} WHERE bay <> 'quarantine'{rest};"
    for selected, rest in (
        ("counted_on, SUM(kilos)", " GROUP BY 1"),
        ("blend, MAX(kilos)", " GROUP BY 1"),
        ("AVG(kilos)", " AND blend = 'Ember'"),
        ("COUNT(DISTINCT blend)", " AND kilos > 100"),
    )
]
# The one answer that a real agent would have to think of.
_DRAFT = {"text": "Each stocktake counts everything again.", "definition": {"table": TABLE, "snapshot": "counted_on"}}


@dataclass(frozen=True)
class Curated:
    """`drafts` are the kind of source, its text and the effect of each, as the review queue had them."""

    naive: Decimal
    drafts: list[tuple[str, str, str]]
    warnings: list[str]
    corrected_sql: str
    right: Decimal


def write_files(data: Path, pages: Path, queries: Path) -> None:
    chance = random.Random(1)
    rows = [
        (day, blend, bay, chance.randint(40, 400))
        for day in _DAYS
        for blend in BLEND_NAMES
        for bay in ("front", "back", "quarantine")
    ]
    with (data / "ops" / "stocktakes.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("counted_on", "blend", "bay", "kilos"), *rows])
    (pages / "stocktake.md").write_text(_PAGE, encoding="utf-8")
    queries.write_text("\n".join(_PAST_QUERIES), encoding="utf-8")


def curate(curator: Client, reviewer: Client, asker: Client) -> Curated:
    sources = (source for item in must(curator, "memory_curate")["items"] for source in item["sources"])
    passage = next((source for source in sources if _SENTENCE in source.get("passage", "")), None)
    if passage is None:
        raise Unavailable("The demo's stocktake page was not handed out for curation.")
    must(curator, "memory_curate", drafts=[{"source": passage["id"], **_DRAFT}])
    queue = must(reviewer, "apply_knowledge", action="review", entity_urn=TABLE)["insights"]
    must(reviewer, "apply_knowledge", action="apply", insight_ids=[draft["id"] for draft in queue])
    naive = must(asker, "trino_query", sql=NAIVE_SQL)
    corrected = naive["warnings"][0]["corrected_sql"]
    results = naive, must(asker, "trino_query", sql=corrected)
    wrong, right = (Decimal(str(value)) for result in results for value in result["rows"][0].values())
    drafts = [(each["drafted_from"]["kind"], each["drafted_from"]["text"], each["effect"]) for each in queue]
    return Curated(wrong, drafts, [warning["message"] for warning in naive["warnings"]], corrected, right)
