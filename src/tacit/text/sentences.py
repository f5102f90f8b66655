"""Splits prose into sentences."""

import re

_ABBREVIATIONS = "".join(rf"(?<!\b{re.escape(each)}\.)" for each in ("i.e", "e.g", "vs", "incl", "excl", "approx"))
_BREAK = re.compile(rf"(?<=[.!?]){_ABBREVIATIONS}\s+|(?<=[.!?]['\")])\s+|(?<=[。！？])|\n", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r";\s")


def sentences(text: str) -> list[str]:
    """Each with its closing mark. A line break ends one, and "e.g." does not."""
    return [sentence for part in _BREAK.split(text) if (sentence := part.strip())]


def clauses(text: str) -> list[str]:
    """The sentences, split again at semicolons, without their closing marks."""
    parts = (part for sentence in sentences(text) for part in _CLAUSE_BREAK.split(sentence))
    return [clause for part in parts if (clause := part.strip().rstrip(".!?;"))]
