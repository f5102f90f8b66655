"""The record of each promotion: what it changed, from what to what, and by whom."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.clock import rfc3339
from tacit.datahub.delivery import Delivery
from tacit.datahub.writeback import WriteBack
from tacit.errors import NotFound
from tacit.memory.manage import urns_of
from tacit.memory.records import Condition, Records
from tacit.memory.visibility import FactVisibility
from tacit.pages.pages import Pages
from tacit.references import PAGE_PREFIX
from tacit.review.reviewers import require_reviewer, the_one
from tacit.store.engine import Store
from tacit.store.tables.changesets import changesets
from tacit.text.output import without_empty

PAGE_TARGET = "kp:"
BULK_UNTAG = "bulk_untag"

_MASKED_QUERY = "(A saved query. It is not shown here, since some columns are masked for you.)"


@dataclass(frozen=True)
class Changeset:
    id: str
    created_at: datetime
    target_urn: str
    change_type: str
    previous_value: dict[str, Any]
    new_value: dict[str, Any]
    request: str
    applied_by: str
    approved_by: str = ""
    applied: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each fact that it applied, with how that fact stood before."""
    retired: dict[str, dict[str, Any]] = field(default_factory=dict)
    page_id: str | None = None
    page_version: int | None = None
    """The version that it wrote, where it changed the page's own text."""
    self_applied: bool = False
    override: dict[str, Any] | None = None
    rolled_back_by: str | None = None
    rolled_back_at: datetime | None = None

    @property
    def rolled_back(self) -> bool:
        return self.rolled_back_at is not None

    @property
    def revertible(self) -> bool:
        return self.change_type != BULK_UNTAG

    def to_json(self, delivery: Delivery | None = None) -> dict[str, Any]:
        optional = {
            "rolled_back_by": self.rolled_back_by,
            "rolled_back_at": self.rolled_back_at and rfc3339(self.rolled_back_at),
            "retired_insight_ids": list(self.retired),
            "self_applied": self.self_applied,
            "override": self.override,
        }
        return {
            "id": self.id,
            "created_at": rfc3339(self.created_at, precise=True),
            "target_urn": self.target_urn,
            "change_type": self.change_type,
            "previous_value": self.previous_value,
            "new_value": self.new_value,
            "source_insight_ids": list(self.applied),
            "approved_by": self.approved_by,
            "applied_by": self.applied_by,
            "rolled_back": self.rolled_back,
            "revertible": self.revertible,
            **without_empty(optional),
            **datahub_json(delivery),
        }

    def brief(self, delivery: Delivery | None = None) -> dict[str, Any]:
        """Without the texts."""
        whole = self.to_json(delivery)
        shown = {key: value for key, value in whole.items() if key not in ("id", "previous_value", "new_value")}
        return {"changeset_id": self.id, **shown}


def datahub_json(delivery: Delivery | None) -> dict[str, Any]:
    return {"datahub": without_empty(vars(delivery))} if delivery and delivery != Delivery("not_needed") else {}


@dataclass(frozen=True)
class ChangesetFilter:
    entity: str = ""
    """A URN, a table's name, or `kp:<slug>`."""
    applied_by: str = ""
    since: datetime | None = None
    until: datetime | None = None
    rolled_back: bool | None = None


@dataclass(frozen=True)
class ChangesetRecords:
    _store: Store

    def get(self, id_: str) -> Changeset | None:
        return next(iter(self.find(changesets.c.id == id_)), None)

    def find(self, *where: Condition, limit: int | None = None, offset: int = 0) -> list[Changeset]:
        """Newest first."""
        columns = (changesets.c[column.name] for column in fields(Changeset))
        rows = sa.select(*columns).where(*where).order_by(changesets.c.number.desc()).limit(limit).offset(offset)
        with self._store.read() as db:
            return [Changeset(**row._asdict()) for row in db.execute(rows)]

    def count(self, *where: Condition) -> int:
        with self._store.read() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(changesets).where(*where)) or 0

    def insert(self, changeset: Changeset) -> None:
        """The caller holds the facts' lock, so the numbers give the order in which they took effect."""
        with self._store.write() as db:
            number = (db.scalar(sa.select(sa.func.max(changesets.c.number))) or 0) + 1
            db.execute(changesets.insert(), {**vars(changeset), "number": number})

    def update(self, id_: str, **values: Any) -> None:
        with self._store.write() as db:
            db.execute(changesets.update().where(changesets.c.id == id_), values)


@dataclass(frozen=True)
class Changesets:
    """Reads for reviewers."""

    _records: ChangesetRecords
    _facts: Records
    _visibility: FactVisibility
    _catalog: Catalog
    _pages: Pages
    _writeback: WriteBack

    def get(self, caller: Caller, id_: str) -> Changeset:
        require_reviewer(caller)
        if found := self._visible(caller, self._records.find(changesets.c.id == id_.strip())):
            return self._masked(caller, found[0])
        raise NotFound(f"There is no changeset {id_[:80]}.", hint="list_changesets gives their ids.")

    def completed(self, caller: Caller, start: str) -> str:
        """The id of the one changeset that starts so."""
        require_reviewer(caller)
        found = self._records.find(changesets.c.id.startswith(start, autoescape=True), limit=5)
        return the_one(start, [changeset.id for changeset in self._visible(caller, found)])

    def browse(
        self, caller: Caller, wanted: ChangesetFilter, *, limit: int = 20, offset: int = 0
    ) -> tuple[list[Changeset], int]:
        """One page, newest first, and how many there are."""
        require_reviewer(caller)
        where = self._conditions(caller, wanted)
        if not self._visibility.is_limited(caller):
            found, total = self._records.find(*where, limit=limit, offset=offset), self._records.count(*where)
        else:
            every = self._visible(caller, self._records.find(*where))
            found, total = every[offset : offset + limit], len(every)
        return [self._masked(caller, changeset) for changeset in found], total

    def deliveries(self, found: Collection[Changeset]) -> Mapping[str, Delivery]:
        """Where each stands with DataHub."""
        return self._writeback.deliveries([changeset.id for changeset in found])

    def page_lineage(self, caller: Caller, page_id: str) -> dict[str, Any]:
        """The promotions behind a page, and the facts that still stand on it. For anyone who may read it."""
        page = self._pages.get(caller, page_id)
        standing = self._facts.get_many(reference.rpartition(":")[2] for reference in page.fact_references)
        found = self._visible(caller, self._records.find(changesets.c.page_id == page.id))
        return {
            "insights": [
                {"id": fact.id, "reference": fact.reference, "captured_by": fact.author_email, "status": "applied"}
                for fact in self._visibility.visible(caller, list(standing.values()))
            ],
            "changesets": [
                {"id": changeset.id, **{k: v for k, v in changeset.brief().items() if k != "override"}}
                for changeset in found
            ],
        }

    def _conditions(self, caller: Caller, wanted: ChangesetFilter) -> list[Condition]:
        where: list[Condition] = []
        if entity := wanted.entity.strip():
            is_page = entity.startswith((PAGE_TARGET, PAGE_PREFIX))
            page = self._pages.find(caller, entity.removeprefix(PAGE_TARGET)) if is_page else None
            on_target = changesets.c.target_urn.in_([entity] if is_page else urns_of(self._catalog, caller, entity))
            where.append(on_target | (changesets.c.page_id == page.id) if page else on_target)
        if wanted.applied_by:
            where.append(changesets.c.applied_by == wanted.applied_by)
        if wanted.since:
            where.append(changesets.c.created_at >= wanted.since)
        if wanted.until:
            where.append(changesets.c.created_at <= wanted.until)
        if wanted.rolled_back is not None:
            when = changesets.c.rolled_back_at
            where.append(when.is_not(None) if wanted.rolled_back else when.is_(None))
        return where

    def _visible(self, caller: Caller, found: Sequence[Changeset]) -> list[Changeset]:
        """A changeset holds its target as its applier saw it, and so the text of every earlier one there."""
        if not self._visibility.is_limited(caller):
            return list(found)
        targets = {changeset.target_urn for changeset in found}
        hidden = self._hidden(caller, self._records.find(changesets.c.target_urn.in_(targets)))
        ids = {changeset.id for changeset in hidden}
        since = {each.target_urn: each.created_at for each in sorted(hidden, key=lambda each: each.created_at)[::-1]}
        return [
            each
            for each in found
            if each.id not in ids
            and (each.applied_by == caller.email or each.created_at <= since.get(each.target_urn, each.created_at))
        ]

    def _masked(self, caller: Caller, changeset: Changeset) -> Changeset:
        """It holds its table as its applier saw it, with SQL and notes on the file that may quote masked values."""
        if not caller.has_masks:
            return changeset
        table = self._catalog.table(Caller.system(), changeset.target_urn)
        notes = list(table.read_notes.values()) if table else []
        before, after = (_without_values(each, notes) for each in (changeset.previous_value, changeset.new_value))
        return replace(changeset, previous_value=before, new_value=after)

    def _hidden(self, caller: Caller, found: Sequence[Changeset]) -> list[Changeset]:
        access = self._catalog.access
        facts = self._facts.get_many(id_ for changeset in found for id_ in changeset.applied)
        seen = {fact.id for fact in self._visibility.visible(caller, list(facts.values()))}
        pages = self._pages.get_many(caller, {changeset.page_id for changeset in found if changeset.page_id})

        def is_open(changeset: Changeset) -> bool:
            before, after = changeset.previous_value, changeset.new_value
            changes = (change for key, change in after.items() if key.startswith("change_"))
            return (
                seen.issuperset(changeset.applied)
                and changeset.page_id in (None, *pages)
                and not access.barred_among(caller, [changeset.target_urn, *before.get("affected_urns", ())])
                and all(access.allows_sql(caller, change.get("query_sql", "")) for change in changes)
                and access.allows_text(caller, "\n".join(_texts([before, after])))
            )

        return [changeset for changeset in found if not is_open(changeset)]


def _without_values(value: Any, notes: Sequence[str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_values(each, notes, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_values(each, notes, key) for each in value]
    if not (isinstance(value, str) and value):
        return value
    if key in ("saved_queries", "query_sql"):
        return _MASKED_QUERY
    for note in notes:
        value = value.replace(note, "").strip()
    return value


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts(each)]
    return [value] if isinstance(value, str) else []
