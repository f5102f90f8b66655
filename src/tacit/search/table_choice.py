"""Which tables a question needs. A query reads tables that belong together, so they are judged as sets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from tacit.catalog.model import Join
from tacit.index.ranking import Candidate, Ranking
from tacit.index.tokens import family
from tacit.search.hits import Need
from tacit.search.selection import Coverage

_WEAKEST = 0.13
_NEAR_OVERALL = 0.4
_SET_SIZE = 4
_FAMILY_WEIGHT = 0.8
_CITED_BONUS = 0.15
_JOINED_BONUS = 0.05
_MARGIN = 0.3
_LEAD_MARGIN = 0.85
_NEW_COVERAGE = 0.05
_MAX_LEADS = 4
_MAX_CITED = 3
_MAX_BRIDGES = 3


@dataclass(frozen=True, slots=True)
class TablePick:
    urn: str
    score: float
    need: Need


class TableChoice:
    """First the leads, from the ranking and from what the rules cite; then, given their joins, the rest."""

    def __init__(self, ranking: Ranking, cited: Mapping[str, float], best_overall: float, depth: float) -> None:
        self._candidates = {each.document.reference: each for each in ranking.candidates}
        self._cited = cited
        self._depth = depth
        self._coverage = Coverage(ranking.weights)
        best = ranking.candidates[0].score if ranking.candidates else 0.0
        relevant = best * depth >= max(_WEAKEST, _NEAR_OVERALL * best_overall)
        self._standing = _standings(ranking, cited) if relevant or cited else {}
        self._top = max(self._standing.values(), default=0.0)
        self._relevant = relevant
        self.leads = self._leads()

    def picks(self, joins: Sequence[Join]) -> list[TablePick]:
        """`joins` are those that touch the leads."""
        neighbours: dict[str, set[str]] = defaultdict(set)
        for join in joins:
            neighbours[join.left_urn].add(join.right_urn)
            neighbours[join.right_urn].add(join.left_urn)
        needs = {urn: Need.ANSWERS if place else Need.ESSENTIAL for place, urn in enumerate(self.leads)}
        joined = set().union(*(neighbours[urn] for urn in self.leads))
        standing = {urn: value + _JOINED_BONUS * (urn in joined) for urn, value in self._standing.items()}
        others = sorted(standing.keys() - needs.keys(), key=lambda urn: (-standing[urn], urn))
        for urn in self._bridges(neighbours):
            needs[urn] = Need.BROUGHT
        for urn in others:
            candidate = self._candidates[urn]
            if urn in joined and self._coverage.gain(candidate) >= _NEW_COVERAGE:
                self._coverage.add(candidate)
                needs[urn] = Need.BROUGHT
            elif self._relevant and standing[urn] >= self._top * (1 - _MARGIN * self._depth):
                needs.setdefault(urn, Need.POSSIBLE)
        return [TablePick(urn, self._score(urn), need) for urn, need in needs.items()]

    def _leads(self) -> list[str]:
        leads: list[str] = []
        ranked = sorted(self._standing, key=lambda urn: -self._standing[urn]) if self._relevant else []
        for urn in ranked:
            candidate, standing = self._candidates[urn], self._standing[urn]
            if len(leads) == _MAX_LEADS or standing < self._top * (1 - _MARGIN):
                break
            adds = self._coverage.gain(candidate) >= _NEW_COVERAGE
            if not leads or adds or (candidate.named_by and standing >= _LEAD_MARGIN * self._top):
                leads.append(urn)
                self._coverage.add(candidate)
        cited = sorted(self._cited, key=lambda urn: (-self._cited[urn], -self._standing.get(urn, 0.0)))
        for urn in cited[:_MAX_CITED]:
            if urn not in leads:
                leads.append(urn)
                if urn in self._candidates:
                    self._coverage.add(self._candidates[urn])
        return leads

    def _bridges(self, neighbours: Mapping[str, set[str]]) -> list[str]:
        """For each two leads that nothing shown connects, the best table that joins both."""
        bridges: list[str] = []
        for one, other in combinations(self.leads, 2):
            between = neighbours[one] & neighbours[other]
            if between and other not in neighbours[one] and between.isdisjoint([*self.leads, *bridges]):
                bridges.append(max(sorted(between), key=lambda urn: self._standing.get(urn, 0.0)))
        return bridges[:_MAX_BRIDGES]

    def _score(self, urn: str) -> float:
        own = self._candidates[urn].score if urn in self._candidates else 0.0
        return max(own, self._cited.get(urn, 0.0) / 2)


def _standings(ranking: Ranking, cited: Collection[str]) -> dict[str, float]:
    """A table's own score, raised by how well the tables of its schema answer the question together."""
    families: dict[str | None, list[Candidate]] = defaultdict(list)
    for candidate in ranking.candidates:
        families[family(candidate.document)].append(candidate)
    standing = {}
    for members in families.values():
        together = _FAMILY_WEIGHT * _score_together(members, ranking.weights)
        for each in members:
            if each.score:
                urn = each.document.reference
                standing[urn] = each.score + together + _CITED_BONUS * (urn in cited)
    return standing


def _score_together(members: Iterable[Candidate], weights: Mapping[str, float]) -> float:
    """The best member's score, with the words that the others add to it."""
    best, *rest = members
    coverage = Coverage(weights)
    coverage.add(best)
    alone = coverage.total
    for _ in range(min(len(rest), _SET_SIZE - 1)):
        coverage.add(max(rest, key=coverage.gain))
    return best.score + (coverage.total - alone) / 2
