"""What a curated draft stands beside in the review queue: its source, and its effect on the data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from tacit.access.caller import Caller
from tacit.memory.model import AWAITING_REVIEW, Fact
from tacit.pages.pages import Pages
from tacit.store.engine import Store
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.curation import evidence
from tacit.text.output import without_empty

SourceKind = Literal["passage", "habit", "observation"]

_OF_FACTS = evidence.select().where(evidence.c.fact_id.in_(KEYS))


@dataclass(frozen=True)
class DraftEvidence:
    """`owner` is the passage's page, or the table of the habit or observation."""

    fact_id: str
    kind: SourceKind
    owner: str
    text: str
    effect: str
    measured: list[dict[str, Any]] = field(default_factory=list)
    changed_to: str | None = None
    changed_at: datetime | None = None

    @property
    def change(self) -> str:
        """A sentence for the reviewer, if the passage is no longer what the draft was made from."""
        if self.changed_at is None:
            return ""
        return f'Its source passage has changed to: "{self.changed_to}"' if self.changed_to else "Its source is gone."

    def to_json(self) -> dict[str, Any]:
        source = without_empty(kind=self.kind, reference=self.owner, text=self.text)
        return without_empty(drafted_from=source, effect=self.effect, source_changed=self.change)


@dataclass(frozen=True)
class EvidenceRecords:
    _store: Store
    _pages: Pages

    def put(self, given: DraftEvidence) -> None:
        with self._store.write() as db:
            db.execute(evidence.delete().where(evidence.c.fact_id == given.fact_id))
            db.execute(evidence.insert(), asdict(given))

    def from_page(self, reference: str) -> list[DraftEvidence]:
        with self._store.read() as db:
            rows = db.execute(evidence.select().where(evidence.c.owner == reference)).mappings()
            return [DraftEvidence(**row) for row in rows]

    def of(self, caller: Caller, facts: Sequence[Fact]) -> dict[str, DraftEvidence]:
        """By fact id, for facts that the caller may see. The text of a page that they may not see is left out."""
        by_id = {fact.id: fact for fact in facts}
        with self._store.read() as db:
            found = [DraftEvidence(**row._mapping) for row in select_by(db, _OF_FACTS, by_id)]
        pages = self._pages.get_many(caller, {each.owner for each in found if each.kind == "passage"})
        shown = {}
        for fact, each in ((by_id[each.fact_id], each) for each in found):
            # Whether the caller might have read a page that is now deleted can't be told.
            is_gone = each.changed_to == "" and caller.is_admin
            if each.kind == "passage" and each.owner not in pages and not is_gone:
                each = replace(each, owner="", text="", changed_to=each.changed_to and "…")
            # An edited rule no longer has the effect that was measured.
            if each.measured != [definition.to_source() for definition in fact.latest.stated.definition]:
                each = replace(each, effect="")
            shown[fact.id] = each if fact.status in AWAITING_REVIEW else replace(each, changed_at=None)
        return shown
