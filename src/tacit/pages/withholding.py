"""A page with a withheld claim keeps its name, so that it can be found, unless the name may state the claim."""

import re
from collections.abc import Sequence

from tacit.access.caller import Caller
from tacit.claims.claims import Claims
from tacit.pages.markdown import slugify
from tacit.pages.model import PageLabel
from tacit.pages.overlay import page_overlays
from tacit.placements.placements import Placements

_FIGURE = re.compile(
    r"\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred|thousand|million"
    r"|billion|(?:twen|thir|four?|fif|six|seven|eigh|nine)(?:teen|ty)|forty)\b"
)


def safe_labels(
    labels: Sequence[PageLabel], reviewed: Sequence[str], claims: Claims, placements: Placements
) -> Sequence[PageLabel]:
    """`reviewed` are the ids of those whose name came with a promotion, and so may repeat a placed fact."""
    withheld = claims.withheld()
    if not withheld:
        return labels
    overlays = page_overlays(placements, reviewed)
    safe = []
    for label in labels:
        placed = overlays[label.id].fact_references if label.id in overlays else ()
        standings = claims.statuses(Caller.system(), withheld.intersection((label.reference, *placed)))
        claimed = [slugify(str(each.check.expect.claimed)) for each in standings.values() if each.check]
        slug_tells, title_tells = (bool(standings) and _tells(name, claimed) for name in (label.slug, label.title))
        safe.append(
            PageLabel(label.id, "" if slug_tells else label.slug, "Withheld page" if title_tells else label.title)
        )
    return safe


def _tells(name: str, claimed: list[str]) -> bool:
    words = f"-{slugify(name)}-"
    return _FIGURE.search(words) is not None or any(f"-{value}-" in words for value in claimed)
