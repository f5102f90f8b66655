"""The tables that a question's rules point to: by a link, by a glossary term, or by naming them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tacit.index.question import Question
from tacit.index.ranking import Candidate, Ranking
from tacit.index.tokens import family
from tacit.search.passages import statement
from tacit.search.selection import Choice
from tacit.search.subject import LikelySchema, identifiers_of
from tacit.text.words import identifiers

_RULES_READ = 3
_WEAK_TABLES = 0.55
_WHOLE_NAME = 0.7
_SHARED_WORDS = 3


@dataclass(frozen=True, slots=True)
class Ruled:
    cited: Mapping[str, float]
    """How surely the rules say that each table is meant."""
    open_terms: frozenset[str]
    """The question's terms that none of them uses."""


def ruled_tables(
    rules: Sequence[Choice],
    links: Mapping[str, tuple[float, Sequence[str]]],
    subject: LikelySchema,
    asked: Ranking,
    rank: Callable[[Question], Ranking],
) -> Ruled:
    """`links` has, by reference, a rule's score and what it is filed on. `asked` ranks the tables for the question."""
    pointers = list(links.values())
    likeliest = family(asked.candidates[0].document) if asked.candidates else None
    for rule in rules[: _RULES_READ if asked.weights else 0]:
        # A name is a weaker sign than a link. It is followed from a definition, or for want of better.
        bar = _WEAK_TABLES if subject.is_spoken_of(rule.document) else 1.0
        if not links[rule.document.reference][1] and (rule.defines or asked.best < bar * rule.score):
            text = statement(rule.document.title, rule.document.text, subject.terms)
            found = rank(Question.read(text)).candidates
            pointers.append((rule.score, _named_in(text, found, likeliest)))
    cited: dict[str, float] = {}
    for score, urns in pointers:
        datasets = [urn for urn in urns if urn.startswith("urn:li:dataset:")]
        for urn in datasets:
            # A rule about many tables says little about which one is meant.
            cited[urn] = max(cited.get(urn, 0.0), score / len(datasets) ** 0.5)
    return Ruled(cited, frozenset(subject.terms.difference(*(rule.words for rule in rules))))


def _named_in(text: str, tables: Sequence[Candidate], likeliest: str | None) -> list[str]:
    """Those of one schema: the `likeliest`, or one that the text shows by an identifier or by several of its words."""
    spelled = set(identifiers(text))
    exact = [each.document for each in tables if spelled & identifiers_of(each.document.title, each.document.text)]
    plain = [each.document for each in tables if each.title_share >= _WHOLE_NAME]
    first = family((exact or plain)[0]) if exact or plain else None
    shared = {
        word for each in tables if each.document in plain and family(each.document) == first for word in each.strengths
    }
    for schema in (likeliest, first) if exact or len(shared) >= _SHARED_WORDS else (likeliest,):
        if named := [table.reference for table in exact or plain if family(table) == schema]:
            return named
    return []
