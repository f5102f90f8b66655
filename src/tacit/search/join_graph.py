"""Which tables join which, read only as far as one search needs."""

from collections.abc import Callable, Collection, Sequence

from tacit.catalog.model.types import Join

# Around a hub of a large warehouse, a way through its every neighbour says nothing about the question.
_MAX_EXPLORED = 12


class JoinGraph:
    def __init__(self, joins_of: Callable[[list[str]], Sequence[Join]]) -> None:
        self._joins_of = joins_of
        self._neighbours: dict[str, set[str]] = {}
        self._referred_to: dict[str, set[str]] = {}

    def around(self, urns: Collection[str]) -> dict[str, set[str]]:
        """The tables that each of these joins."""
        if new := [urn for urn in urns if urn not in self._neighbours]:
            pairs = {(join.left_urn, join.right_urn) for join in self._joins_of(new) if join.left_urn != join.right_urn}
            for urn in new:
                self._referred_to[urn] = {right for left, right in pairs if left == urn}
                self._neighbours[urn] = self._referred_to[urn] | {left for left, right in pairs if right == urn}
        return {urn: self._neighbours[urn] for urn in urns}

    def referred_to_by(self, urns: Collection[str]) -> set[str]:
        """The tables whose keys these hold."""
        return set[str]().union(*(self._referred_to[urn] for urn in self.around(urns)))

    def between(self, start: str, ends: Collection[str], worth: Callable[[str], tuple[bool, float]]) -> list[str]:
        """The one or two tables on the shortest way to any of the `ends`; none if it is direct, or longer."""
        ours, theirs = self.around([start])[start], set[str]().union(*self.around(ends).values())
        if start in theirs or not theirs:
            return []
        steps = sorted(sorted(ours), key=worth, reverse=True)
        if shared := [urn for urn in steps if urn in theirs]:
            return shared[:1]
        for step, onward in self.around(steps[:_MAX_EXPLORED]).items():
            if onward & theirs:
                return [step, max(sorted(onward & theirs), key=worth)]
        return []
