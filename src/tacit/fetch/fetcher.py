"""Opening references, and the pages that they lead to, within a budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.services import CatalogServices
from tacit.config.pages import FetchSection
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments, ToolCall
from tacit.fetch.documents import Found, signpost
from tacit.fetch.lookup import Missing, ReferenceLookup
from tacit.history.history import History
from tacit.memory.services import MemoryServices
from tacit.metrics.service import MetricService
from tacit.pages.model import PageLabel
from tacit.pages.services import PageServices
from tacit.query.services import QueryServices
from tacit.retrieval.linked_passages import LinkedPassages
from tacit.review.services import ReviewServices
from tacit.store.engine import Store
from tacit.text.output import json_size, without_empty

_MAX_SIGNPOSTS = 25
_PAGES_PER_READ = 25
# Room for the keys around the documents, and for the list of what lies beyond.
_RESERVED_CHARACTERS = 5_000
_MAX_LISTED_IN_A_CUT_DOCUMENT = 20


@dataclass(frozen=True)
class Fetched:
    """`resolved` says how each near miss was read."""

    data: dict[str, Any]
    served: list[str]
    resolved: list[str]


@dataclass
class _Gathering:
    """What a call has collected so far, and what it had to leave."""

    used: int = 0
    given: dict[str, Found] = field(default_factory=dict)
    over_budget: dict[str, dict[str, str]] = field(default_factory=dict)

    def take(self, found: Found, limit: int) -> bool:
        size = json_size(found.document) + 1
        if self.used + size > limit:
            self.over_budget[found.reference] = without_empty(
                reference=found.reference, title=found.document.get("title")
            )
            return False
        self.used += size
        self.given[found.reference] = found
        return True

    def unvisited(self, sources: Sequence[Found]) -> list[PageLabel]:
        labels = {label.reference: label for found in sources for label in found.leads_to}
        return [label for key, label in labels.items() if key not in self.given and key not in self.over_budget]


@dataclass(frozen=True)
class Fetcher:
    _store: Store
    _settings: FetchSection
    _lookup: ReferenceLookup

    def fetch(
        self, caller: Caller, references: Sequence[str], *, listed: bool, depth: int, offset: int, budget: int
    ) -> Fetched:
        """One reference gives a `document`, and a `listed` set gives `documents`; pages reached are `linked`."""
        if offset and len(references) > 1:
            raise InvalidArguments("offset continues one document.", hint="Give one reference with it.")
        resolved = []
        deepest = self._settings.max_depth if self._settings.deep else 0
        if depth > deepest:
            resolved.append(f"depth {depth} read as {deepest}, the most that this server follows")
        room = max(budget - _RESERVED_CHARACTERS, budget // 2)
        gathering = _Gathering()
        with self._store.read():
            pages = self._lookup.pages(caller, references, asked_for=True)
        missing = []
        for reference in references:
            found = pages.get(reference) or self._lookup.other(caller, reference)
            if isinstance(found, Missing):
                missing.append(found)
                continue
            if reference not in pages and found.reference != reference:
                resolved.append(f"{reference} read as {found.reference}")
            if found.reference not in gathering.given:
                _take_asked(gathering, found, offset, room)
        asked = list(gathering.given.values())
        data = _answer(references[0], asked, missing, listed=listed)
        if asked and (depth or gathering.over_budget):
            limit = min(room, self._settings.max_chars)
            beyond = self._follow(caller, gathering, asked, min(depth, deepest), limit)
            data |= _closure(gathering, len(asked), beyond if depth else [])
        served = dict.fromkeys(reference for found in gathering.given.values() for reference in found.served)
        return Fetched(data, list(served), resolved)

    def _follow(
        self, caller: Caller, gathering: _Gathering, level: list[Found], depth: int, limit: int
    ) -> list[PageLabel]:
        """Add linked pages, nearest first. Returns those that lie one link past `depth`."""
        with self._store.read():
            for _ in range(depth):
                frontier, level, full = gathering.unvisited(level), [], False
                for at in range(0, len(frontier), _PAGES_PER_READ):
                    batch = frontier[at : at + _PAGES_PER_READ]
                    if full:
                        gathering.over_budget |= {label.reference: signpost(label) for label in batch}
                        continue
                    pages = self._lookup.pages(caller, [label.id for label in batch], asked_for=False)
                    taken = [found for found in pages.values() if gathering.take(found, limit)]
                    level += taken
                    full = not taken
        return gathering.unvisited(level)


def _take_asked(gathering: _Gathering, found: Found, offset: int, room: int) -> None:
    """The first document is cut if it must be; a later one that does not fit is left for another call."""
    if offset:
        found = replace(found, document={**found.document, "body": found.document.get("body", "")[offset:]})
    if not gathering.take(found, room) and not gathering.given:
        del gathering.over_budget[found.reference]
        gathering.given[found.reference] = replace(found, document=_cut(found.document, offset, room))
        gathering.used = room


def _cut(document: dict[str, Any], offset: int, room: int) -> dict[str, Any]:
    body = document.get("body")
    if not body:
        return document
    cut = {**document, "body": ""}
    for key in ("references", "entity_urns", "suggested"):
        if len(listed := cut.get(key, ())) > _MAX_LISTED_IN_A_CUT_DOCUMENT:
            cut |= {key: listed[:_MAX_LISTED_IN_A_CUT_DOCUMENT], f"{key}_total": len(listed)}
    space = max(room - json_size(cut), room // 10)
    kept = body[:space]
    while (size := json_size(kept)) > space:
        kept = kept[: len(kept) * space // size]
    if len(kept) == len(body):
        return {**cut, "body": body}
    line_end = kept.rfind("\n") + 1
    kept = kept[:line_end] if line_end > len(kept) // 2 else kept
    rest = ToolCall("fetch", {"reference": document["reference"], "offset": offset + len(kept)})
    return {**cut, "body": kept, "truncated": True, "total_chars": offset + len(body), "next": rest.to_json()}


def _answer(reference: str, asked: list[Found], missing: list[Missing], *, listed: bool) -> dict[str, Any]:
    data: dict[str, Any] = {"found": bool(asked), "reference": reference}
    if listed:
        absent = [
            without_empty(reference=each.reference, message=each.message, nearest=list(each.nearest))
            for each in missing
        ]
        return data | {"documents": [found.document for found in asked]} | without_empty(missing=absent)
    if asked:
        return data | {"document": asked[0].document}
    return data | without_empty(message=missing[0].message, nearest=list(missing[0].nearest))


def _closure(gathering: _Gathering, asked: int, too_deep: list[PageLabel]) -> dict[str, Any]:
    beyond = [*gathering.over_budget.values(), *map(signpost, too_deep)]
    reasons = without_empty(budget=gathering.over_budget, depth=too_deep)
    return {
        **without_empty(linked=[found.document for found in list(gathering.given.values())[asked:]]),
        "complete": not beyond,
        **without_empty(
            stopped_by=list(reasons),
            beyond=beyond[:_MAX_SIGNPOSTS],
            beyond_total=len(beyond) > _MAX_SIGNPOSTS and len(beyond),
        ),
    }


def build_fetcher(
    core: Core,
    query: QueryServices,
    catalog: CatalogServices,
    definitions: Definitions,
    history: History,
    memory: MemoryServices,
    pages: PageServices,
    review: ReviewServices,
    linked: LinkedPassages,
    metrics: MetricService,
) -> Fetcher:
    lookup = ReferenceLookup(
        core.audit,
        query,
        catalog.catalog,
        definitions,
        history,
        memory.facts,
        pages,
        review.provenance,
        linked,
        metrics,
    )
    return Fetcher(core.store, core.settings.fetch, lookup)
