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
_WANTS_A_TALLY = re.compile(r"(?i)\b(how (many|much)|number of|count|total|sum|average)\b")


def arranged(question: str, found: Sequence[Document]) -> list[str]:
    """The references to show, best first: those `found`, and those that the leading ones bring.

    A question about the data puts reads before writes. One that asks for a count or a total brings the operation that
    tallies the best match's resource. Each leading operation brings the lookups for the ids that it needs.
    """
    asks = _ASKS.search(question) and not _WANTS_A_WAY.search(question)
    ordered = sorted(found, key=lambda each: bool(asks and each.payload.get("writes")))
    leading = ordered[:_LEADING]
    references = [each.reference for each in leading]
    if _WANTS_A_TALLY.search(question):
        references[1:1] = [each.payload["tally"] for each in leading if "tally" in each.payload][:1]
    references += [lookup for each in leading for lookup in each.payload.get("brings", ())]
    return list(dict.fromkeys([*references, *(each.reference for each in ordered)]))
