"""Orders the operations that a search found by what its question wants done, which their words alone don't tell."""

import re
from collections.abc import Sequence

from tacit.index.documents import Document

_LEADING = 3
_ASKS = re.compile(
    r"(?i)^\W*(what|which|who|whose|when|where|how (many|much)|is|are|was|were|did|does|has|have)\b|\?\s*$"
)
_WANTS_A_WAY = re.compile(
    r"(?i)\b(how (do|can|to|should)|(can|could|would|will) (you|i|we)|please|endpoint|operation)\b"
)
_WANTS_A_COUNT = re.compile(r"(?i)\b(how many|number of|count)\b")
_WANTS_A_SUM = re.compile(r"(?i)\b(how much|total|sum|average)\b")


def arranged(question: str, found: Sequence[Document]) -> list[str]:
    """The references to show, best first: those `found`, and those that the leading ones bring.

    A question about the data puts reads before writes, and one that counts puts lists before single records. A count
    or a total brings the operation that tallies the best match's resource. Each leading operation brings the lookups
    for the ids that it needs.
    """
    asks = _ASKS.search(question) and not _WANTS_A_WAY.search(question)
    counts = _WANTS_A_COUNT.search(question)

    def misfit(document: Document) -> tuple[bool, bool]:
        is_one_record = document.payload["hit"]["path"].endswith("}")
        return bool(asks and document.payload.get("writes")), bool(counts and is_one_record)

    ordered = sorted(found, key=misfit)
    leading = ordered[:_LEADING]
    references = [each.reference for each in leading]
    if counts or _WANTS_A_SUM.search(question):
        references[1:1] = [each.payload["tally"] for each in leading if "tally" in each.payload][:1]
    references += [lookup for each in leading for lookup in each.payload.get("brings", ())]
    return list(dict.fromkeys([*references, *(each.reference for each in ordered)]))
