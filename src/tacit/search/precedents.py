"""What past queries add to a brief: the tables that queries like the question read, and one of them as an example."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from math import exp

from tacit.access.caller import Caller
from tacit.history.history import History
from tacit.index import tuning
from tacit.index.documents import Document, Source
from tacit.index.ranking import Ranking
from tacit.search.hits import Hit
from tacit.text.output import clean_whole

# Half a statement would mislead, so a long one is given whole if there is room, and otherwise only pointed to.
_SHORT_SQL, _LONG_SQL = 600, 4000


def table_votes(nearest: Ranking) -> dict[str, float]:
    """The nearest past queries vote for the tables that they read."""
    scores = [each.score(tuning.TABLE_WORDS) for each in nearest.candidates]
    weights = [exp((score - max(scores)) / tuning.PAST_QUERY_SPREAD) for score in scores]
    votes: dict[str, float] = defaultdict(float)
    for each, score, weight in zip(nearest.candidates, scores, weights, strict=True):
        for urn in each.document.entity_urns:
            votes[urn] += tuning.PAST_QUERY_GAIN * score * weight / sum(weights)
    return votes


def likely_examples(nearest: Ranking, likely_tables: Collection[str]) -> list[tuple[Document, float]]:
    """With their values, best first. An example is of no use unless it reads one of the likeliest tables."""
    valued = [
        (each.document, tuning.EXAMPLE_VALUE * min(1, each.score(tuning.TABLE_WORDS) / tuning.GOOD_EXAMPLE))
        for each in sorted(nearest.candidates, key=lambda each: -each.score(tuning.TABLE_WORDS))
    ]
    return [each for each in valued if not likely_tables or any(urn in likely_tables for urn in each[0].entity_urns)]


def example_hits(history: History, caller: Caller, valued: Iterable[tuple[Document, float]]) -> Iterator[Hit]:
    for document, value in valued:
        if example := history.example(caller, document.reference):
            whole = clean_whole(f"{example.title}:\n{example.sql}")
            short = whole if len(example.sql) <= _SHORT_SQL else f"{example.title}, too long to show: fetch it."
            fuller = whole if _SHORT_SQL < len(example.sql) <= _LONG_SQL else ""
            id_ = example.reference.rpartition(":")[2]
            yield Hit(Source.PAST_QUERIES, id_, example.reference, value, short, fuller, served=[example.reference])
