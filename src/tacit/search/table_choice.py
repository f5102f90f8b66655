"""Which tables a question needs. A query reads tables that belong together, so each choice sways the next."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log1p

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Table
from tacit.history.history import History
from tacit.index import tuning
from tacit.index.ranking import Candidate
from tacit.index.tokens import column_names, family

_IDENTIFIER = re.compile(r"(?<![\w.])(?:[^\W_]+(?:[._]+[^\W_]+)+|(?<=`)\w+(?=`))")
# Lineage is read for this many of the best tables, and each may bring this many of the tables built from it.
_TRACED, _MARTS = 6, 2
# So many of the best tables are compared with each one that is chosen.
_COMPARED = 48
_RAW_TYPES = frozenset(["source", "seed"])


@dataclass(frozen=True, slots=True)
class TablePick:
    urn: str
    score: float
    own_score: float
    """Without what it gains from its schema, sources and joins."""
    is_spelled_out: bool = False


@dataclass(frozen=True)
class TableChoice:
    catalog: Catalog
    history: History
    caller: Caller

    def picks(
        self, question: str, candidates: Sequence[Candidate], gains: Mapping[str, float], count: int
    ) -> list[TablePick]:
        """Best first; the first `count` are chosen with regard to each other. `gains` come from the rules found."""
        documents = {each.document.reference: each.document for each in candidates}
        endings = tuple(f".{name}" for name in _IDENTIFIER.findall(question.lower()))
        spelled_out = {urn for urn, each in documents.items() if f".{each.title}".lower().endswith(endings)}
        scores = defaultdict(float, gains)
        for each in candidates:
            scores[each.document.reference] += each.score(tuning.TABLE_WORDS) + tuning.TITLE_GAIN * each.title_share**2
        for urn in spelled_out:
            scores[urn] += tuning.SPELLED_OUT_GAIN
        own_scores = scores.copy()
        self._add_schema_gain(scores, {urn: family(document) for urn, document in documents.items()})
        self._prefer_marts(scores, spelled_out)

        use = self.history.use(self.caller, scores)
        most_reads = max((each.reads for each in use.values()), default=0)
        for urn, counted in use.items():
            scores[urn] += tuning.USE_GAIN * log1p(counted.reads) / log1p(most_reads)

        chosen: dict[str, float] = {}
        likely = _best_first(scores)[:_COMPARED]
        references = self.catalog.references(self.caller, likely) if likely else set()
        columns = {urn: column_names(documents[urn]) for urn in likely if urn in documents}
        while len(chosen) < count and (rest := [urn for urn in scores if urn not in chosen and scores[urn] > 0]):
            best = min(rest, key=lambda urn: (-scores[urn], urn))
            chosen[best] = min([scores[best], *chosen.values()])
            if best not in likely:
                references |= self.catalog.references(self.caller, [best])
            for urn, share in _joined(best, references).items():
                scores[urn] += tuning.JOIN_GAIN * share / len(chosen)
            for urn, count in use[best].read_with.items() if best in use else ():
                scores[urn] += tuning.READ_WITH_GAIN * count / (use[best].reads + 1) / len(chosen)
            own = columns.pop(best, frozenset())
            for urn in [urn for urn, theirs in columns.items() if _is_copy(own, theirs)]:
                scores[urn] -= tuning.COPY_LOSS
                del columns[urn]
        others = {urn: scores[urn] for urn in _best_first(scores) if urn not in chosen and scores[urn] > 0}
        return [TablePick(urn, score, own_scores[urn], urn in spelled_out) for urn, score in (chosen | others).items()]

    def _add_schema_gain(self, scores: defaultdict[str, float], schemas: Mapping[str, str | None]) -> None:
        members = defaultdict(list)
        for urn, schema in schemas.items():
            members[schema].append(urn)
        for urns in members.values():
            best = sorted((scores[urn] for urn in urns), reverse=True)[: tuning.SCHEMA_BEST]
            for urn in urns:
                scores[urn] += tuning.SCHEMA_GAIN * sum(best) / len(best)

    def _prefer_marts(self, scores: defaultdict[str, float], spelled_out: set[str]) -> None:
        """A raw or staging table passes its score to the best of the tables that are finally built from it."""
        best = [urn for urn in _best_first(scores)[:_TRACED] if urn not in spelled_out]
        feeding = {urn: below for urn, below in self.catalog.downstream(self.caller, best).items() if below}
        for urn, table in self.catalog.tables(self.caller, feeding).items() if feeding else ():
            if marts := self._marts_of(table, feeding[urn]):
                score = scores[urn]
                scores[urn] *= tuning.SOURCE_SHARE
                for mart in sorted(marts, key=lambda each: -scores[each])[:_MARTS]:
                    scores[mart] = max(scores[mart], score)

    def _marts_of(self, table: Table, below: list[str]) -> list[str]:
        """The tables two steps from the start of its lineage, or one step from a source that nothing else follows."""
        if table.upstreams:
            above = self.catalog.tables(self.caller, table.upstreams).values()
            return [] if any(each.upstreams for each in above) else below
        marts = [urn for further in self.catalog.downstream(self.caller, below).values() for urn in further]
        return list(dict.fromkeys(marts)) or (below if _is_raw(table.sub_types) else [])


def _joined(urn: str, references: Collection[tuple[str, str]]) -> dict[str, float]:
    """A table that this one refers to counts in full, and one that refers to it by half."""
    referring = {left: 0.5 for left, right in references if right == urn}
    return referring | {right: 1.0 for left, right in references if left == urn}


def _best_first(scores: Mapping[str, float]) -> list[str]:
    return sorted(scores, key=lambda urn: (-scores[urn], urn))


def _is_raw(sub_types: Iterable[str]) -> bool:
    return not _RAW_TYPES.isdisjoint(map(str.lower, sub_types))


def _is_copy(one: frozenset[str], other: frozenset[str]) -> bool:
    return not one.isdisjoint(other) and len(one & other) >= tuning.COPY_OVERLAP * len(one | other)
