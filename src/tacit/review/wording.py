"""The wording that a promotion places: what is new in it, and which facts it stands for."""

import re
from collections.abc import Iterable, Sequence

from tacit.memory.model import Fact
from tacit.text.terms import content_words

_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
# A shorter passage may be there by chance, as part of another sentence.
_DISTINCTIVE = 24


def only_new(text: str, standing: Iterable[str]) -> str:
    """`text` without the paragraphs that are already there: agents used to overwriting send those again."""
    old = {paragraph.strip() for passage in standing for paragraph in _PARAGRAPH_BREAK.split(passage)}
    for paragraph in sorted(old, key=len, reverse=True):
        before, after = (
            (r"(?:(?<=\s)|^)", r"(?=\s|$)") if len(paragraph) >= _DISTINCTIVE else ("(?:(?<=\n\n)|^)", "(?=\n\n|$)")
        )
        if paragraph and paragraph in text:
            text = re.sub(before + re.escape(paragraph) + after + r"\s*", "", text)
    return text.strip()


def facts_behind(texts: Sequence[str], facts: Sequence[Fact]) -> list[dict[str, str]]:
    """For each text, the content of the facts that it words, by id.

    Where that can't be told, a text stands for all of them, so that retracting any one takes it out.
    """
    words = {fact.id: set(content_words(fact.latest.content)) for fact in facts}
    matched: list[set[str]] = []
    for text in texts:
        said = set(content_words(text))
        shares = {id_: len(said & own) / len(own or {""}) for id_, own in words.items()}
        best = max(shares.values(), default=0)
        matched.append({id_ for id_, share in shares.items() if share >= 0.5 and share > best - 0.2})
    unplaced = words.keys() - set().union(*matched)
    return [
        {fact.id: fact.latest.content for fact in facts if not ids or fact.id in ids or fact.id in unplaced}
        for ids in matched
    ]
