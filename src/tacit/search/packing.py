"""Spends a brief's budget on the hits and passages that are most likely needed, and maps what is left."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from tacit.index import tuning
from tacit.index.documents import Source
from tacit.retrieval.picker import Pick, excerpt
from tacit.search.hits import Hit
from tacit.text.output import clean, json_size, without_empty

# About what the keys take: of a result, of a group, of a hit, and of a passage outside a hit.
_FRAME_CHARACTERS, _GROUP_CHARACTERS, _HIT_CHARACTERS, _PASSAGE_CHARACTERS = 130, 90, 230, 80
# The map gives a list whole up to the first length, and otherwise cuts it to the second.
_WHOLE_LIST, _CUT_LIST = 600, 130


@dataclass(frozen=True)
class Offer:
    """All that a brief might hold. Each source's hits come best first."""

    hits: Sequence[Hit] = ()
    pages: Mapping[str, Hit] = field(default_factory=dict)
    """Each page's title and summary, by its id."""
    passages: Sequence[Pick] = ()
    """Best first, each with its chance of being needed as its score."""
    table_names: Sequence[str] = ()
    page_titles: Sequence[str] = ()
    totals: Mapping[str, int] = field(default_factory=dict)
    """How many tables and pages the caller may see in all."""
    is_unsure: bool = False
    """Whether no table matches well, so that the ranking is the less to be trusted."""


@dataclass(frozen=True)
class Packed:
    data: dict[str, Any]
    served: list[str]
    passages: list[Pick]


class _Step(NamedTuple):
    """Showing a hit or a passage, or a hit's fuller text. `size` is an estimate."""

    chance: float
    size: int
    item: Hit | Pick
    fuller: bool = False

    @property
    def gain(self) -> float:
        """A missed rule is silent, while a missed table is at least named in the map."""
        is_table = isinstance(self.item, Hit) and self.item.source == Source.CATALOG
        return self.chance * (1 if is_table else tuning.RULE_WEIGHT)


def pack(offer: Offer, sources: Sequence[str], limit: int, budget: int, beside: int = 0) -> Packed:
    """`sources` are listed in the coverage even if they have no hit. A `limit` of 0 leaves it to the budget.

    `beside` is how much of the budget the rest of the result takes.
    """
    tables = _map_room(_by_schema(offer.table_names), _has_all(offer, Source.CATALOG))
    for_map = min(budget // 8, tables + _map_room(offer.page_titles, _has_all(offer, Source.PAGES)))
    fixed = beside + for_map + _FRAME_CHARACTERS + _GROUP_CHARACTERS * len(sources)
    steps, usual = _steps(offer, by_size=not limit), int(budget * tuning.USUAL_SHARE)
    ends = accumulate(step.size for step in steps)
    at_stake = sum(step.chance for step, end in zip(steps, ends, strict=True) if fixed + end > usual)
    # With no passage on offer, more tables are the only use for the room.
    takes_all = limit or offer.is_unsure or not offer.passages or at_stake >= tuning.WORTH_FULL_BUDGET
    packer = _Packer(
        offer, limit, (budget if takes_all else usual) - fixed, budget - usual if takes_all and not limit else 0
    )
    for step in steps:
        packer.add(step)
    return packer.result(sources, for_map)


def _has_all(offer: Offer, source: Source) -> bool:
    names = offer.table_names if source == Source.CATALOG else offer.page_titles
    return len(names) >= offer.totals.get(source, 0)


def _map_room(names: Sequence[str], is_all: bool) -> int:
    size = json_size(names)
    return size if is_all and size <= _WHOLE_LIST else min(size, _CUT_LIST)


def _steps(offer: Offer, *, by_size: bool) -> list[_Step]:
    """The best of each source first, then the rest by gain for each character, or for each hit under a limit."""
    steps = [_Step(hit.value, len(hit.text) + _HIT_CHARACTERS, hit) for hit in offer.hits]
    steps += [_Step(pick.score, len(pick.passage.text) + _PASSAGE_CHARACTERS, pick) for pick in offer.passages]
    firsts = {*map(id, {hit.source: hit for hit in reversed(offer.hits)}.values()), *map(id, offer.passages[:1])}
    steps.sort(key=lambda step: (id(step.item) not in firsts, -step.gain / (step.size if by_size else 1)))
    for hit in offer.hits:
        if (more := len(hit.fuller) - len(hit.text)) > 0:
            step = _Step(hit.value * tuning.FULLER_SHARE, more, hit, fuller=True)
            after = next(place for place, each in enumerate(steps) if each.item is hit) + 1
            worse = (n for n in range(after, len(steps)) if steps[n].gain / steps[n].size < step.gain / step.size)
            steps.insert(next(worse, len(steps)), step)
    return [step for step in steps if step.chance >= tuning.LEAST_CHANCE]


@dataclass
class _Packer:
    offer: Offer
    limit: int
    room: int
    reserved: int
    """The part of the room that is for more hits and passages, and not for fuller texts."""
    texts: dict[str, str] = field(default_factory=dict)
    """The hits that are shown, by reference."""
    picks: dict[str, list[Pick]] = field(default_factory=lambda: defaultdict(list))
    shown: Counter[str] = field(default_factory=Counter)
    said: set[str] = field(default_factory=set)
    """The passages that are shown, since pages made from one template repeat each other."""

    def add(self, step: _Step) -> None:
        item = step.item
        if isinstance(item, Pick):
            if len(item.passage.text) <= self.room or not self.texts:
                self._add_passage(item)
        elif not step.fuller:
            self._add_hit(item)
        elif item.reference in self.texts:
            cost = json_size(item.fuller) - json_size(item.text)
            if cost <= self.room - self.reserved and self._spend(cost):
                self.texts[item.reference] = item.fuller

    def _add_hit(self, hit: Hit, more: int = 0) -> bool:
        if self.limit and len(self.texts) >= self.limit:
            return False
        joins = [line for other, line in hit.joins if other in self.texts or other == hit.reference]
        earlier = (each for each in self.offer.hits if each.joins and each.reference in self.texts)
        joins += [line for each in earlier for other, line in each.joins if other == hit.reference]
        cost = json_size(hit.to_json()) + 1 + more + sum(len(f"\\nJoins: {line}") for line in joins)
        if not self._spend(cost + _GROUP_CHARACTERS * (not self.shown[hit.source])):
            return False
        self.texts[hit.reference] = hit.text
        self.shown[hit.source] += 1
        return True

    def _add_passage(self, pick: Pick) -> None:
        label, picks = self.offer.pages[pick.page.id], self.picks[pick.page.id]
        label.value = self._best_of_page[pick.page.id]
        is_hit, is_likely = label.reference in self.texts, label.value >= tuning.LIKELY_PAGE
        is_repeat = len(pick.passage.text) > _PASSAGE_CHARACTERS and pick.passage.text in self.said
        if is_repeat and not (is_hit or is_likely):
            return
        if is_hit or picks:
            known = label.text if is_hit else ""
            added = self._spend(json_size(_beyond([*picks, pick], known)) - json_size(_beyond(picks, known)) + 2)
        else:
            # A hit's keys take as much as a passage, so a lesser page goes without them when it competes for room.
            is_lesser = self.offer.hits and self.shown[Source.PAGES] and not (self.limit or is_likely)
            as_hit = not is_lesser or _has_labels(label)
            added = as_hit and self._add_hit(label, json_size(_beyond([pick], label.text)))
            if not (added or _has_labels(label) or 0 < self.limit < tuning.USUAL_HITS):
                added = self._spend(json_size(_bare([pick])) + 1)
        if added:
            picks.append(pick)
            self.said.add(pick.passage.text)

    @cached_property
    def _best_of_page(self) -> dict[str, float]:
        return {pick.page.id: pick.score for pick in reversed(self.offer.passages)}

    def _spend(self, cost: int) -> bool:
        # The best hit is given even if it is larger than the budget.
        if cost > self.room and self.texts:
            return False
        self.room -= cost
        return True

    def result(self, sources: Sequence[str], for_map: int) -> Packed:
        offer, groups = self.offer, defaultdict(list)
        picks = {
            page: self.picks[page] for page in dict.fromkeys(p.page.id for p in offer.passages) if self.picks[page]
        }
        labels = {page: offer.pages[page] for page in picks}
        for page, label in labels.items():
            if label.reference in self.texts:
                groups[label.source].append(label.to_json(f"{label.text}\n{_beyond(picks[page], label.text)}".strip()))
        hits = [hit for hit in offer.hits if hit.reference in self.texts]
        for hit in hits:
            joins = "; ".join(line for other, line in hit.joins if other in self.texts)
            text = self.texts[hit.reference]
            groups[hit.source].append(hit.to_json(f"{text}\nJoins: {joins}" if joins else text))

        matched = Counter(hit.source for hit in offer.hits if hit.value >= tuning.LEAST_CHANCE)
        matched.update(Source.PAGES for chance in self._best_of_page.values() if chance >= tuning.LEAST_CHANCE)
        data = {
            "groups": [{"source": name, "hits": own} for name, own in sorted(groups.items(), key=lambda g: -len(g[1]))],
            "coverage": [
                {"source": name, "matched": matched[name], "shown": self.shown[name]}
                for name in dict.fromkeys([*matched, *sources])
            ],
            "count": len(self.texts),
            **without_empty(more=self._more(picks, matched, for_map + max(0, self.room))),
        }
        served = [reference for hit in (*labels.values(), *hits) for reference in hit.served]
        return Packed(data, list(dict.fromkeys(served)), [pick for own in picks.values() for pick in own])

    def _more(self, picks: Mapping[str, list[Pick]], matched: Mapping[str, int], room: int) -> dict[str, Any]:
        """Passages of lesser pages, then the names of the next tables and pages, and how much lies beyond."""
        offer, shown = self.offer, {text.partition("\n")[0] for text in self.texts.values()}
        shown.update(own[0].page.title for own in picks.values())
        titles = [clean(title, 100) for title in offer.page_titles if title not in shown]
        names = [name for name in offer.table_names if name not in shown]
        tables = _fitting(names, room - min(json_size(titles), _CUT_LIST, room // 2), grouped=True)
        titles = _fitting(titles, room - json_size(_by_schema(tables)))
        others = [source for source in matched if source not in (Source.CATALOG, Source.PAGES)]
        beyond = {
            "tables": offer.totals.get(Source.CATALOG, 0) - self.shown[Source.CATALOG] - len(tables),
            "pages": offer.totals.get(Source.PAGES, 0) - len(picks) - len(titles),
            "other hits": sum(matched[source] - self.shown[source] for source in others),
        }
        return without_empty(
            passages=[_bare(own) for own in picks.values() if own[0].page.reference not in self.texts],
            tables=_by_schema(tables),
            pages=titles,
            left_out=", ".join(f"{count:,} {what}" for what, count in beyond.items() if count > 0),
        )


def _has_labels(label: Hit) -> bool:
    """Whether the page has a check, a flag or a definition, which only a hit can carry."""
    return any(label.keys.get(key) for key in ("check", "flags", "definitions"))


def _beyond(picks: Iterable[Pick], label: str) -> str:
    """The passages that a hit's title and summary do not already say."""
    return excerpt(pick for pick in picks if pick.passage.text not in label)


def _bare(picks: Sequence[Pick]) -> dict[str, str]:
    page = picks[0].page
    status = {} if page.origin == "authored" else {"status": page.origin}
    return {"page": clean(page.title, 100), **status, "text": excerpt(picks, with_headings=False)}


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
    return names[: bisect_right(range(len(names)), min(room, 2 * _CUT_LIST), key=lambda place: size(place + 1))]
