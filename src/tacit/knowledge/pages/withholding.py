"""A withheld page keeps its name, so that it can be found, unless the name may state the claim."""

import re
from collections.abc import Mapping
from typing import Any

from tacit.knowledge.pages.drafts import check_of
from tacit.knowledge.pages.markdown import slugify
from tacit.knowledge.pages.model import PageLabel

_FIGURE = re.compile(
    r"\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred|thousand|million"
    r"|billion|(?:twen|thir|four?|for|fif|six|seven|eigh|nine)(?:teen|ty))\b"
)


def label_when_withheld(label: PageLabel, properties: Mapping[str, Any]) -> PageLabel:
    """`label` itself, unless the page has a check and its name holds a figure or the claimed value."""
    if check := check_of(properties):
        claimed = f"-{slugify(str(check.expect.claimed))}-"
        slug_tells, title_tells = (
            _FIGURE.search(name) or claimed in f"-{name}-" for name in map(slugify, (label.slug, label.title))
        )
        if slug_tells or title_tells:
            return PageLabel(
                label.id, "" if slug_tells else label.slug, "Withheld page" if title_tells else label.title
            )
    return label
