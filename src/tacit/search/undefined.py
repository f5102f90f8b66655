"""Finds the terms that a question leans on and that nothing defines."""

import re
from collections.abc import Collection

from tacit.index.question import ACRONYM
from tacit.text.words import words

MAX_TERMS = 3

_QUOTED = re.compile(r"""(?<!\w)['"‘“«„]([^\W\d][\w -]{1,58}\w)['"’”»“](?!\w)""")
# A term follows an article, but is not what "what is the" asks for, nor a superlative.
_OPENING = r"(?<!\bis)(?<!'s)(?<!\bwas)(?<!\bare)(?<!\bwere) (?:the|our|many) "
_MODIFIER = re.compile(rf"(?:{_OPENING}| to (?=\w+ \w+s\b))(?!\w*[aeo]st\b)([a-z]+) (?=([a-z]+))")
_ARTICLE = re.compile(r"\b(?:the|our|many|an?) $", re.IGNORECASE)


def undefined_terms(question: str, known: frozenset[str], names: Collection[str]) -> list[str]:
    """A term has a word that no table, page or fact has (`known`), and is marked as a term in one of three ways.

    After an article, it is quoted (the 'grace window'), is in capitals (our LTV), or qualifies one of `names`, the
    words that name the question's tables and columns (the flagship branch). Elsewhere it is more often a value.
    """

    def is_unknown(text: str) -> bool:
        return not known.issuperset(words(text))

    def marked(pattern: re.Pattern[str]) -> list[str]:
        found = (each for each in pattern.finditer(question) if _ARTICLE.search(question, 0, each.start()))
        return [term for each in found if is_unknown(term := each[each.lastindex or 0])]

    qualified = [
        f"{word} {name}"
        for word, name in _MODIFIER.findall(question)
        if is_unknown(word) and any(each in names for each in words(name))
    ]
    return list(dict.fromkeys([*marked(_QUOTED), *qualified, *marked(ACRONYM)]))[:MAX_TERMS]
