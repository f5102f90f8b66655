"""Spends a brief's budget on the most valuable hits and passages, and maps what is left."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tacit.index import tuning
from tacit.index.documents import Source
from tacit.retrieval.picker import Pick, excerpt
from tacit.search.hits import Hit
from tacit.text.output import clean, json_size, without_empty

_GROUP_CHARACTERS = 90
_FRAME_CHARACTERS = 140
# The map is sure of this much. It gives a list whole if that has room and is no longer than `_WHOLE_LIST`.
_MAP_CHARACTERS, _WHOLE_LIST, _CUT_LIST = 300, 700, 170
# About what a hit's keys take, and a passage's.
_HIT_CHARACTERS, _PASSAGE_CHARACTERS = 240, 120


@dataclass(frozen=True)
class Offer:
    """All that a brief might hold. Each source's hits come best first."""

    hits: Sequence[Hit] = ()
    pages: Mapping[str, Hit] = field(default_factory=dict)
    """Each page's title and summary, by its id."""
    passages: Sequence[Pick] = ()
    """Best first, each with its value as its score."""
    table_names: Sequence[str] = ()
    page_titles: Sequence[str] = ()
    totals: Mapping[str, int] = field(default_factory=dict)
    """How many tables and pages the caller may see in all."""


@dataclass(frozen=True)
class Packed:
    data: dict[str, Any]
    served: list[str]
    passages: list[Pick]


class _Step(NamedTuple):
    chance: float
    size: int
    item: Hit | Pick
    fuller: bool = False

    @property
    def worth(self) -> float:
        return 1000 * self.chance / self.size


def pack(offer: Offer, sources: Sequence[str], limit: int, budget: int, beside: int = 0) -> Packed:
    """`sources` are listed in the coverage even if they have no hit. A `limit` of 0 leaves it to the budget.

    `beside` is how much of the budget the rest of the result takes.
    """
    packer = _Packer(offer, limit, budget, used=beside + _FRAME_CHARACTERS + _GROUP_CHARACTERS * len(sources))
    steps = [_Step(hit.value, len(hit.text) + _HIT_CHARACTERS, hit) for hit in offer.hits]
    steps += [_Step(pick.score, len(pick.passage.text) + _PASSAGE_CHARACTERS, pick) for pick in offer.passages]
    steps += [
        _Step(hit.value * tuning.FULLER_SHARE, len(hit.fuller), hit, fuller=True) for hit in offer.hits if hit.fuller
    ]
    # The best of each source goes first whatever its size, and with a limit only the number of hits matters.
    firsts = {id(hit) for hit in {hit.source: hit for hit in reversed(offer.hits)}.values()} | {
        *map(id, offer.passages[:1])
    }
    steps.sort(key=lambda step: (step.fuller or id(step.item) not in firsts, -step.chance if limit else -step.worth))
    for step in steps:
        if step.chance >= tuning.LEAST_CHANCE:
            packer.add(step)
    return packer.result(sources)


@dataclass
class _Packer:
    offer: Offer
    limit: int
    budget: int
    used: int
    texts: dict[str, str] = field(default_factory=dict)
    """The hits that are shown, by reference."""
    picks: dict[str, list[Pick]] = field(default_factory=lambda: defaultdict(list))
    shown: Counter[str] = field(default_factory=Counter)
    said: set[str] = field(default_factory=set)
    """The passages that are shown, since pages made from one template repeat each other."""
    left_out: int = 0

    def add(self, step: _Step) -> None:
        item = step.item
        if isinstance(item, Pick):
            added = self._add_passage(item, step.worth)
        elif not step.fuller:
            added = self._add_hit(item, step.worth)
        else:
            added = True
            if item.reference in self.texts and self._spend(json_size(item.fuller) - json_size(item.text), step.worth):
                self.texts[item.reference] = item.fuller
        self.left_out += not added and step.worth >= tuning.WORTH_MORE_ROOM

    def _add_hit(self, hit: Hit, worth: float, more: int = 0) -> bool:
        if self.limit and len(self.texts) >= self.limit:
            return False
        joins = [line for other, line in hit.joins if other in self.texts]
        if hit.source == Source.CATALOG:
            earlier = (each for each in self.offer.hits if each.reference in self.texts)
            joins += [line for each in earlier for other, line in each.joins if other == hit.reference]
        cost = json_size(hit.to_json()) + 1 + more + sum(len(f"\\nJoins: {line}") for line in joins)
        if not self._spend(cost + _GROUP_CHARACTERS * (not self.shown[hit.source]), worth):
            return False
        self.texts[hit.reference] = hit.text
        self.shown[hit.source] += 1
        return True

    def _add_passage(self, pick: Pick, worth: float) -> bool:
        label, picks = self.offer.pages[pick.page.id], self.picks[pick.page.id]
        is_hit, is_likely = label.reference in self.texts, self.best[pick.page.id] >= tuning.LIKELY_PAGE
        if pick.passage.text in self.said and not (is_hit or is_likely):
            return True
        if is_hit or picks:
            known = label.text if is_hit else ""
            added = self._spend(json_size(_beyond([*picks, pick], known)) - json_size(_beyond(picks, known)) + 2, worth)
        else:
            label.value = self.best[pick.page.id]
            is_plain = self.offer.hits and self.shown[Source.PAGES] and not self.limit
            as_hit = is_likely or not is_plain or _has_labels(label)
            added = as_hit and self._add_hit(label, worth, json_size(_beyond([pick], label.text)))
            if not (added or _has_labels(label) or 0 < self.limit < tuning.USUAL_HITS):
                added = self._spend(json_size(_bare([pick])) + 1, worth)
        if added:
            picks.append(pick)
            self.said.add(pick.passage.text)
        return added

    @cached_property
    def best(self) -> dict[str, float]:
        """The chance of each page's best passage."""
        return {pick.page.id: pick.score for pick in reversed(self.offer.passages)}

    @cached_property
    def _usual_room(self) -> float:
        lists = (_by_schema(self.offer.table_names), self.offer.page_titles)
        for_map = sum(size if size <= _WHOLE_LIST else _CUT_LIST for size in map(json_size, lists))
        return self.budget * tuning.USUAL_SHARE - min(for_map, self.budget // 8)

    def _spend(self, cost: int, worth: float) -> bool:
        room = self.budget - _MAP_CHARACTERS if worth >= tuning.WORTH_MORE_ROOM else self._usual_room
        # The best hit is given even if it is larger than the budget.
        if self.used + cost > room and self.texts:
            return False
        self.used += cost
        return True

    def result(self, sources: Sequence[str]) -> Packed:
        offer, groups = self.offer, defaultdict(list)
        picks = {page_id: own for page_id, own in self.picks.items() if own}
        labels = {page_id: offer.pages[page_id] for page_id in picks}
        for page_id, label in sorted(labels.items(), key=lambda entry: -entry[1].value):
            if label.reference in self.texts:
                groups[label.source].append(
                    label.to_json(f"{label.text}\n{_beyond(picks[page_id], label.text)}".strip())
                )
        hits = [hit for hit in offer.hits if hit.reference in self.texts]
        for hit in hits:
            joins = "; ".join(line for other, line in hit.joins if other in self.texts)
            text = self.texts[hit.reference]
            groups[hit.source].append(hit.to_json(f"{text}\nJoins: {joins}" if joins else text))

        matched = Counter(hit.source for hit in offer.hits if hit.value >= tuning.LEAST_CHANCE)
        matched.update(Source.PAGES for _ in {p.page.id for p in offer.passages if p.score >= tuning.LEAST_CHANCE})
        data = {
            "groups": [{"source": name, "hits": own} for name, own in sorted(groups.items(), key=lambda g: -len(g[1]))],
            "coverage": [
                {"source": name, "matched": matched[name], "shown": self.shown[name]}
                for name in dict.fromkeys([*matched, *sources])
            ],
            "count": len(self.texts),
            **without_empty(more=self._more(picks)),
        }
        served = [reference for hit in (*labels.values(), *hits) for reference in hit.served]
        return Packed(data, list(dict.fromkeys(served)), [pick for own in picks.values() for pick in own])

    def _more(self, picks: Mapping[str, list[Pick]]) -> dict[str, Any]:
        """Passages of other pages, then the names of the next tables and pages, and how much lies beyond."""
        offer = self.offer
        shown = {text.partition("\n")[0] for text in self.texts.values()} | {
            own[0].page.title for own in picks.values()
        }
        room = self.budget - self.used
        titles = [clean(title, 100) for title in offer.page_titles if title not in shown]
        names = [name for name in offer.table_names if name not in shown]
        tables = _fitting(names, room - min(json_size(titles), room // 3), grouped=True)
        titles = _fitting(titles, room - json_size(_by_schema(tables)))
        beyond = {
            "tables": offer.totals.get(Source.CATALOG, 0) - self.shown[Source.CATALOG] - len(tables),
            "pages": offer.totals.get(Source.PAGES, 0) - len(picks) - len(titles),
            "likely hits or passages": self.left_out,
        }
        counts = ", ".join(f"{count:,} {what}" for what, count in beyond.items() if count > 0)
        return without_empty(
            passages=[_bare(own) for own in picks.values() if own[0].page.reference not in self.texts],
            tables=_by_schema(tables),
            pages=titles,
            left_out=counts and f"{counts}. Fetch by name, or raise limit.",
        )


def _has_labels(label: Hit) -> bool:
    """Whether the page has a check, a flag or a definition, which only a hit can carry."""
    return any(label.keys.get(key) for key in ("check", "flags", "definitions"))


def _beyond(picks: Iterable[Pick], label: str) -> str:
    """The passages that a hit's title and summary do not already say."""
    return excerpt(pick for pick in picks if pick.passage.text not in label)


def _bare(picks: Sequence[Pick]) -> dict[str, str]:
    page = picks[0].page
    return {"page": clean(page.title, 100), "status": page.origin, "text": excerpt(picks, with_headings=False)}


def _by_schema(names: Iterable[str]) -> list[str]:
    """`shop.sales: orders, refunds`."""
    schemas = defaultdict(list)
    for name in names:
        schema, _, table = name.rpartition(".")
        schemas[schema].append(table)
    return [f"{schema}: {', '.join(tables)}".removeprefix(": ") for schema, tables in schemas.items()]


def _fitting(names: list[str], room: int, *, grouped: bool = False) -> list[str]:
    """All the names if they are few, or else the first."""

    def size(count: int) -> int:
        return json_size(_by_schema(names[:count]) if grouped else names[:count])

    if size(len(names)) <= min(room, _WHOLE_LIST):
        return names
    return names[: bisect_right(range(len(names)), min(room, _CUT_LIST), key=lambda place: size(place + 1))]
