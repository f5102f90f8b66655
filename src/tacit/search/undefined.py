"""Finds the terms that a question leans on and that nothing defines."""

import re
from collections.abc import Collection

from tacit.index.question import ACRONYM
from tacit.text.words import words

MAX_TERMS = 3

_QUOTED = re.compile(r"""(?<!\w)['"‘“«„]([^\W\d][\w -]{1,58}\w)['"’”»“](?!\w)""")
# After "the" comes what is asked for, as in "what is the average fine". A term qualifies that, later on.
_MODIFIER = re.compile(r"(?<!\bis)(?<!'s)(?<!\bwas)(?<!\bare)(?<!\bwere) (?:the|our|to|many) ([a-z]+) (?=([a-z]+))")


def undefined_terms(question: str, known: frozenset[str], names: Collection[str]) -> list[str]:
    """A term has a word that no table, page or fact has (`known`), and is marked as a term in one of three ways.

    It is quoted in lower case ('grace window'), is in capitals (LTV), or qualifies one of `names`, the words that name
    the question's tables and columns (the flagship branch).
    """

    def is_unknown(text: str) -> bool:
        return not known.issuperset(words(text))

    quoted = [term for term in _QUOTED.findall(question) if term.islower() and is_unknown(term)]
    rest = _QUOTED.sub("''", question)
    qualified = [
        f"{word} {name}"
        for word, name in _MODIFIER.findall(rest)
        if is_unknown(word) and any(each in names for each in words(name))
    ]
    acronyms = [] if rest.isupper() else list(filter(is_unknown, ACRONYM.findall(rest)))
    return list(dict.fromkeys([*quoted, *qualified, *acronyms]))[:MAX_TERMS]
