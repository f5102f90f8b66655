"""Stores the changes that promotions made to tables and pages, and renders them from the facts' current state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.catalog.model.overlay import OverlayChange, OverlayKind
from tacit.memory.model import Fact, Revision, insight_reference
from tacit.memory.records import Records
from tacit.memory.views import caveats
from tacit.memory.visibility import FactVisibility
from tacit.store.cache import Cached
from tacit.store.rows import batches
from tacit.store.tables.changesets import placement_facts, placements
from tacit.store.tables.facts import facts

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.claims.model import ClaimStatus
    from tacit.store.engine import Store

PAGE = "page"
SAVED_QUERY = "saved_query"
_GENERATION = "placements"
_PROSE = ("description", PAGE)
# These hold none of a fact's text, so they stay when it is corrected.
_MARKS = ("tag", "remove_tag", "glossary_term", "link", "resolve_incident", "remove_property")

_TARGETS = sa.select(placements.c.target).where(placements.c.active).distinct()
_ON_TARGETS = (
    sa.select(placements, placement_facts.c.fact_id, placement_facts.c.content)
    .outerjoin(placement_facts)
    .where(placements.c.target.in_(sa.bindparam("targets", expanding=True)), placements.c.active)
    .order_by(placements.c.id, placement_facts.c.fact_id)
)


@dataclass(frozen=True, slots=True)
class Placement:
    """One change, as stored. `value` holds the fields of `OverlayChange`, or a page's title, summary and so on."""

    target: str
    part: str
    kind: str
    value: Mapping[str, Any]
    facts: dict[str, str] = field(default_factory=dict)
    """What each fact behind it said when it was placed."""
    id: str = ""
    """Its changeset's id and its position there."""
    problem: str = ""
    """Why the engine refuses a saved query now."""

    @property
    def changeset_id(self) -> str:
        return self.id.partition("-")[0]

    @property
    def position(self) -> int:
        return int(self.id.partition("-")[2])


@dataclass(frozen=True, slots=True)
class Shown:
    """A placement with its current text."""

    placement: Placement
    text: str
    current: bool
    """Whether its facts are unchanged, applied and not withheld since it was placed."""
    facts: tuple[Fact, ...] = ()

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(fact.reference for fact in self.facts)


class Placements:
    def __init__(self, store: Store, claims: Claims, access: Access) -> None:
        self._store = store
        self._claims = claims
        self._visibility = FactVisibility(access)
        self._records = Records(store)
        # Most reads are of targets with nothing placed, and end here.
        self._targets = Cached(store, _GENERATION, lambda db: frozenset(db.scalars(_TARGETS)))

    def placed_on(self, caller: Caller, urns: Collection[str]) -> Mapping[str, Sequence[OverlayChange]]:
        return {urn: [_as_placed(part) for part in parts] for urn, parts in self.shown(urns, caller).items()}

    def shown(self, targets: Collection[str], caller: Caller | None = None) -> dict[str, list[Shown]]:
        """Each target's rendered placements, oldest first. Without a caller, notices leave out the check's call."""
        with self._store.read():
            stored = self.stored(self._targets.get().intersection(targets))
            if not stored:
                return {}
            successors = self._successors({id_ for placement in stored for id_ in placement.facts})
            references = [insight_reference(fact.id) for fact in successors.values()]
            standing = self._claims.statuses(caller or Caller.system(), references) if references else {}
            wordings = [(fact, fact.shared or fact.latest) for fact in successors.values()]
            visible = {fact.id for fact, _ in self._visibility.visible_wordings(caller or Caller.system(), wordings)}
        composer = _Composer(stored, successors, standing, names_call=caller is not None)
        shown = defaultdict(list)
        for placement in stored:
            part = composer.compose(placement)
            if part and (placement.kind in _MARKS or visible.issuperset(fact.id for fact in part.facts)):
                shown[placement.target].append(part)
        return dict(shown)

    def stored(self, targets: Collection[str]) -> list[Placement]:
        if not targets:
            return []
        found: dict[int, Placement] = {}
        with self._store.read() as db:
            for row in db.execute(_ON_TARGETS, {"targets": list(targets)}):
                id_ = f"{row.changeset_id}-{row.position}"
                new = Placement(row.target, row.part, row.kind, row.value, id=id_, problem=row.problem or "")
                placement = found.setdefault(row.id, new)
                if row.fact_id:
                    placement.facts[row.fact_id] = row.content
        return list(found.values())

    def flattened(self) -> list[Placement]:
        """Every placement as it reads when no check fails, with applied facts in place of those that they replaced."""
        with self._store.read():
            stored = [
                replace(each, problem="") for some in batches(sorted(self._targets.get())) for each in self.stored(some)
            ]
            successors = self._successors({id_ for placement in stored for id_ in placement.facts})
        composer, flat = _Composer(stored, successors, {}, names_call=False), []
        for part in filter(None, map(composer.compose, stored)):
            placement, value = part.placement, dict(part.placement.value)
            behind = part.facts or [successors[id_] for id_ in placement.facts if id_ in successors]
            if not part.current and placement.kind in _PROSE:
                text = "\n\n".join(fact.published.content for fact in part.facts if fact.published)
                if not text and not value.get("replace"):
                    continue
                value |= {"value": text, "title": "", "summary": text if value.get("summary") else ""}
            contents = {fact.id: fact.published.content for fact in behind if fact.published}
            flat.append(replace(placement, value=value, facts=contents))
        return flat

    def add(self, changeset_id: str, added: Sequence[Placement]) -> None:
        with self._store.write():
            for position, placement in enumerate(added):
                self.put(replace(placement, id=f"{changeset_id}-{position}"))

    def put(self, placement: Placement) -> None:
        """Stores it under its own id. One that has that id already is changed, and stays inactive if it was."""
        place = {"changeset_id": placement.changeset_id, "position": placement.position}
        row = {name: getattr(placement, name) for name in ("target", "part", "kind", "value")}
        row["problem"] = placement.problem or None
        with self._store.write() as db:
            id_ = db.scalar(placements.update().filter_by(**place).values(row).returning(placements.c.id))
            if id_ is None:
                id_ = db.scalar(placements.insert().values(**place, **row, active=True).returning(placements.c.id))
            else:
                db.execute(placement_facts.delete().where(placement_facts.c.placement_id == id_))
            for fact_id, content in placement.facts.items():
                db.execute(placement_facts.insert(), {"placement_id": id_, "fact_id": fact_id, "content": content})
            self._store.bump(_GENERATION)

    def take_out(self, changeset_id: str) -> list[str]:
        """Deactivates a changeset's placements. Returns their targets."""
        ended = placements.update().where(placements.c.changeset_id == changeset_id).values(active=False)
        with self._store.write() as db:
            self._store.bump(_GENERATION)
            return list(distinct(db.scalars(ended.returning(placements.c.target))))

    def saved_queries(self) -> list[Placement]:
        with self._store.read() as db:
            targets = list(db.scalars(_TARGETS.where(placements.c.kind == SAVED_QUERY)))
            return [each for batch in batches(targets) for each in self.stored(batch) if each.kind == SAVED_QUERY]

    def targets_with(self, part: str) -> list[str]:
        """Where a tag or term was ever promoted, to the target itself or to one of its columns."""
        found = sa.select(placements.c.target).where(placements.c.part.endswith(part, autoescape=True)).distinct()
        with self._store.read() as db:
            return list(db.scalars(found))

    def later_on_same_part(self, changeset_id: str) -> str | None:
        """The newest changeset that has since changed something that this one changed."""
        ours, theirs = placements.alias(), placements.alias()
        later = (
            sa.select(theirs.c.changeset_id)
            .join_from(ours, theirs, sa.and_(ours.c.target == theirs.c.target, ours.c.part == theirs.c.part))
            .where(ours.c.changeset_id == changeset_id, theirs.c.changeset_id != changeset_id)
            .where(theirs.c.id > ours.c.id, theirs.c.active)
            .order_by(theirs.c.id.desc())
        )
        with self._store.read() as db:
            return next(map(str, db.scalars(later.limit(1))), None)

    def of_facts(self, fact_ids: Collection[str]) -> list[tuple[str, str]]:
        """The changeset and target of each place where these facts show, inherited places included."""
        with self._store.read() as db:
            line, newest = set(fact_ids), set(fact_ids)
            while newest:
                newest = set(db.scalars(sa.select(facts.c.id).where(facts.c.superseded_by.in_(newest)))) - line
                line |= newest
            places = (
                sa.select(placements.c.changeset_id, placements.c.target)
                .join(placement_facts)
                .where(placement_facts.c.fact_id.in_(line), placements.c.active)
                .order_by(placements.c.id)
            )
            return list(dict.fromkeys((row[0], row[1]) for row in db.execute(places)))

    def _successors(self, ids: set[str]) -> dict[str, Fact]:
        """For each fact, itself while it is applied, or else the applied fact that took its place."""
        successors: dict[str, Fact] = {}
        following = {id_: id_ for id_ in ids}
        while following:
            found = self._records.get_many(following.values())
            reached = {id_: found[successor] for id_, successor in following.items()}
            successors |= {id_: fact for id_, fact in reached.items() if fact.published}
            following = {id_: fact.superseded_by for id_, fact in reached.items() if fact.superseded_by}
        return successors


class _Composer:
    """Renders stored placements, showing each fact once on each part of a target."""

    def __init__(
        self,
        stored: list[Placement],
        successors: dict[str, Fact],
        standing: Mapping[str, ClaimStatus],
        *,
        names_call: bool,
    ) -> None:
        self._successors = successors
        self._standing = standing
        self._names_call = names_call
        self._given = {(p.target, p.part, id_) for p in stored if self._is_current(p) for id_ in p.facts}

    def compose(self, placement: Placement) -> Shown | None:
        if placement.problem:
            return None
        successors = tuple({fact.id: fact for id_ in placement.facts if (fact := self._successors.get(id_))}.values())
        wording = placement.value.get("value", "")
        if self._is_current(placement):
            notes = [note for fact in successors for note in self._caveats(fact)] if placement.kind in _PROSE else []
            return Shown(placement, " ".join([wording, *notes]), True, successors)
        if placement.kind not in _PROSE:
            return Shown(placement, wording, False) if successors and placement.kind in _MARKS else None
        fresh = tuple(fact for fact in successors if (placement.target, placement.part, fact.id) not in self._given)
        self._given.update((placement.target, placement.part, fact.id) for fact in fresh)
        # A placement with no text left is kept if it hides a description that it replaced, or may retitle a page.
        if not fresh and not (successors and (placement.kind == PAGE or placement.value.get("replace"))):
            return None
        return Shown(placement, "\n\n".join(self._own_words(fact) for fact in fresh), False, fresh)

    def _is_current(self, placement: Placement) -> bool:
        for id_ in placement.facts:
            successor = self._successors.get(id_)
            if not successor or successor.id != id_ or not stands_for(placement, successor):
                return False
            if (standing := self._standing.get(insight_reference(id_))) and standing.withheld:
                return False
        return True

    def _own_words(self, fact: Fact) -> str:
        standing = self._standing.get(insight_reference(fact.id))
        if standing and standing.withheld:
            if self._names_call:
                return standing.notice
            return f"Withheld: a claim here failed its check. For the current value fetch {fact.reference}."
        return " ".join([(fact.shared or fact.latest).content, *self._caveats(fact)])

    def _caveats(self, fact: Fact) -> list[str]:
        return caveats(fact, checked=insight_reference(fact.id) in self._standing)


def stands_for(placement: Placement, fact: Fact) -> bool:
    """Whether the fact is applied, and still says what it said when this was placed."""
    revision = fact.published
    if revision is None or placement.facts.get(fact.id) != revision.content:
        return False
    return placement.part != _query_part(fact.id) or placement.value == _query_value(revision)


def query_placement(fact: Fact, table_urn: str) -> Placement:
    """A fact's verified query, as one of a table's saved queries. It stands while the fact holds that query."""
    facts_behind = {fact.id: fact.latest.content}
    return Placement(table_urn, _query_part(fact.id), SAVED_QUERY, _query_value(fact.latest), facts_behind)


def _query_part(fact_id: str) -> str:
    return f"verified_query:{fact_id}"


def _query_value(revision: Revision) -> dict[str, str]:
    query = revision.stated.query
    if query is None:
        return {}
    labels = {"name": query.question, "detail": revision.content} if query.question else {"name": revision.content}
    return {"value": query.sql, **labels}


def _as_placed(part: Shown) -> OverlayChange:
    placement = part.placement
    kind = cast("OverlayKind", placement.kind)
    return OverlayChange(kind, **{**placement.value, "value": part.text}, id=placement.id, references=part.references)


def distinct(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
