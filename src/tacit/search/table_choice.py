"""Which tables a question needs. A query reads tables that belong together, so they are judged as sets."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tacit.index.ranking import Candidate, Ranking
from tacit.index.tokens import family, title_words
from tacit.search.hits import Priority
from tacit.search.join_graph import JoinGraph
from tacit.search.ruled_tables import Ruled
from tacit.search.selection import Coverage

_WEAKEST = 0.13
_NEAR_OVERALL = 0.4
_SET_SIZE = 4
_FAMILY_WEIGHT = 0.8
_CITED_BONUS = 0.15
_JOINED_BONUS = 0.05
_NAME_BONUS = 0.1
_SPELLED_OUT_BONUS = 0.25
_MARGIN = 0.35
_SURE_MARGIN = 0.2
_SURE_RULE = 0.3
_SURE_SHARE = 0.7
_RIVAL_MARGIN = 0.4
_NEW_COVERAGE = 0.05
_WHOLE_NAME = 0.75
_MAX_NAMESAKES = 3
_MAX_COPIES = 2
_MAX_LEADS = 4
_MAX_CITED = 3
_MAX_BRIDGES = 4
_MAX_LOOKUPS = 6
_MAX_FAR = 2
_IDENTIFIER = re.compile(r"(?<![\w.])(?:[^\W_]+(?:[._]+[^\W_]+)+|(?<=`)\w+(?=`))")


@dataclass(frozen=True, slots=True)
class TablePick:
    urn: str
    score: float
    need: Priority
    is_spelled_out: bool = False


def identifiers_in(text: str) -> list[str]:
    """In lower case: what has a dot or an underscore inside it, or stands in backticks."""
    return _IDENTIFIER.findall(text.lower())


class TableChoice:
    """First the leads, from the ranking and from what the rules cite; then, given their joins, the rest."""

    def __init__(self, question: str, ranking: Ranking, ruled: Ruled, best_overall: float, depth: float) -> None:
        self._candidates = {each.document.reference: each for each in ranking.candidates if each.score}
        self._weights = ranking.weights
        self._ruled = ruled
        self._cited = cited = ruled.cited
        self._is_sure = max(cited.values(), default=0.0) >= max(_SURE_RULE, ranking.best * _SURE_SHARE)
        endings = tuple(f".{name}" for name in identifiers_in(question))
        self._spelled_out = {
            urn for urn, each in self._candidates.items() if f".{each.document.title}".lower().endswith(endings)
        }
        self._depth = depth
        is_named = any(each.title_share >= _WHOLE_NAME for each in self._candidates.values())
        least = max(0 if is_named else _WEAKEST, _NEAR_OVERALL * best_overall)
        self._relevant = bool(self._spelled_out) or ranking.best * depth >= least
        self._families: dict[str | None, list[str]] = defaultdict(list)
        for urn, candidate in self._candidates.items():
            self._families[family(candidate.document)].append(urn)
        self._standing = self._standings() if self._relevant or cited else {}
        self._ranked = sorted(self._standing, key=lambda urn: -self._standing[urn]) if self._relevant else []
        self._top = max(self._standing.values(), default=0.0)
        self.leads = self._leads()

    def picks(self, graph: JoinGraph) -> list[TablePick]:
        neighbours = graph.around(self.leads)
        needs = {urn: Priority.ANSWERS if place else Priority.ESSENTIAL for place, urn in enumerate(self.leads)}
        for urn in (*self._bridges(graph), *self._completions(graph)):
            needs.setdefault(urn, Priority.BROUGHT)
        joined = set[str]().union(*neighbours.values())
        standing = {urn: self._standing[urn] + _JOINED_BONUS * (urn in joined) for urn in self._ranked}
        # Where a rule says which table is meant, there is less call for others that might be.
        least = self._top * (1 - self._depth * (_SURE_MARGIN if self._is_sure else _MARGIN))
        close = sorted((urn for urn in standing if standing[urn] >= least), key=lambda urn: -standing[urn])
        for urn in self._rivals():
            needs.setdefault(urn, Priority.POSSIBLE)
        namesakes = Counter(self._name(urn) for urn in needs if urn in self._candidates)
        for urn in close:
            if urn not in needs and namesakes[self._name(urn)] < _MAX_NAMESAKES * self._depth**2:
                needs[urn] = Priority.POSSIBLE
                namesakes[self._name(urn)] += 1
        for urn in self._lookups(graph, list(needs)):
            needs.setdefault(urn, Priority.POSSIBLE)
        return [TablePick(urn, self._score(urn), need, urn in self._spelled_out) for urn, need in needs.items()]

    def _standings(self) -> dict[str, float]:
        """A table's own score, raised by how well the tables of its schema answer the question together."""
        standing: dict[str, float] = {}
        for members in self._families.values():
            own = {urn: self._own(urn) for urn in members}
            best, *rest = (self._candidates[urn] for urn in members)
            coverage = Coverage(self._weights, [best])
            alone = coverage.total
            for _ in range(min(len(rest), _SET_SIZE - 1)):
                coverage.add(max(rest, key=coverage.gain))
            together = max(own.values()) + (coverage.total - alone) / 2
            standing |= {urn: value + _FAMILY_WEIGHT * together for urn, value in own.items()}
        return standing

    def _own(self, urn: str) -> float:
        candidate = self._candidates[urn]
        bonus = _CITED_BONUS * (urn in self._cited) + _SPELLED_OUT_BONUS * (urn in self._spelled_out)
        return candidate.score + _NAME_BONUS * candidate.title_share**2 + bonus

    def _leads(self) -> list[str]:
        """The best table, those beside it that are named or answer another part, and those that rules cite."""
        leads = self._ranked[:1]
        coverage = Coverage(self._weights, self._among(leads))
        for urn in self._ranked[1:]:
            candidate = self._candidates[urn]
            if len(leads) == _MAX_LEADS or self._standing[urn] < self._top * (1 - _MARGIN):
                break
            is_named = candidate.title_share >= _WHOLE_NAME and urn in self._family_of(leads[0])
            if is_named or urn in self._spelled_out or coverage.gain(candidate) >= _NEW_COVERAGE:
                leads.append(urn)
                coverage.add(candidate)
        cited = sorted(self._cited, key=lambda urn: (-self._cited[urn], -self._standing.get(urn, 0.0)))
        return list(dict.fromkeys([*leads, *cited[:_MAX_CITED]]))

    def _bridges(self, graph: JoinGraph) -> list[str]:
        """The tables on the shortest way from each lead to those before it."""
        reached = self.leads[:1]
        for lead in self.leads[1:]:
            if lead not in reached:
                reached += [lead, *graph.between(lead, reached, self._worth)]
        return [urn for urn in reached if urn not in self.leads][:_MAX_BRIDGES]

    def _completions(self, graph: JoinGraph) -> list[str]:
        """For each lead, the tables that best supply what it lacks, and the way there. Only joined ones help."""
        completions: list[str] = []
        for lead, neighbours in graph.around(self.leads).items():
            shown = [urn for urn in (*self.leads, *completions) if urn == lead or urn in neighbours]
            coverage = Coverage(self._weights, self._among(shown))
            best = max(self._among(sorted(neighbours)), key=coverage.gain, default=None)
            if best and coverage.gain(best) >= _NEW_COVERAGE / 2:
                completions.append(best.document.reference)
                coverage.add(best)
            others = self._among(self._family_of(lead) if lead in self._candidates and neighbours else ())
            for far in sorted(others, key=coverage.gain, reverse=True)[:_MAX_FAR]:
                urn = far.document.reference
                if coverage.gain(far) >= _NEW_COVERAGE and (way := graph.between(urn, [lead], self._worth)):
                    completions += [urn, *way]
                    break
        return completions

    def _lookups(self, graph: JoinGraph, shown: list[str]) -> list[str]:
        """A term that nothing shown accounts for may be a value, in a table that the leads refer to at some remove."""
        if self._ruled.open_terms <= {word for each in self._among(shown) for word in each.strengths}:
            return []
        lookups: list[str] = []
        holders = {*self.leads}.union(*(near.intersection(shown) for near in graph.around(self.leads).values()))
        while holders and len(lookups) < _MAX_LOOKUPS:
            holders = graph.referred_to_by(holders).difference(lookups, self.leads)
            lookups += sorted(sorted(holders), key=self._worth, reverse=True)
        return lookups[:_MAX_LOOKUPS]

    def _worth(self, urn: str) -> tuple[bool, float]:
        return urn in self.leads, self._standing.get(urn, 0.0)

    def _rivals(self) -> list[str]:
        """Tables that the question names outright, a schema at a time, since another schema may be the one meant."""
        least = self._top * (1 - _RIVAL_MARGIN)
        named: dict[str | None, list[Candidate]] = defaultdict(list)
        for urn in self._ranked:
            candidate = self._candidates[urn]
            schema = family(candidate.document)
            if candidate.title_share >= _WHOLE_NAME and (self._standing[urn] >= least or schema in named):
                named[schema].append(candidate)
        unruled = {word: weight * (word in self._ruled.open_terms) for word, weight in self._weights.items()}
        answered = Coverage(unruled, self._among(self.leads))
        rivals, copies = list[str](), Counter[tuple[str, ...]]()
        for group in named.values():
            names = {title_words(each.document) for each in group}
            is_new = min(copies[name] for name in names) < _MAX_COPIES * self._depth**2
            if is_new and (not self._is_sure or max(map(answered.gain, group)) >= _NEW_COVERAGE):
                rivals += [each.document.reference for each in group[:_SET_SIZE]]
                copies.update(names)
        return rivals

    def _name(self, urn: str) -> tuple[str, ...]:
        return title_words(self._candidates[urn].document)

    def _family_of(self, urn: str) -> list[str]:
        return self._families[family(self._candidates[urn].document)]

    def _among(self, urns: Sequence[str]) -> list[Candidate]:
        return [self._candidates[urn] for urn in urns if urn in self._candidates]

    def _score(self, urn: str) -> float:
        own = self._candidates[urn].score if urn in self._candidates else 0.0
        return max(own, self._cited.get(urn, 0.0) / 2)
