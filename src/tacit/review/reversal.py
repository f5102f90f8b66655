"""Undoing: rolls back a changeset, retracts a fact, or removes a tag everywhere."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.clock import now, rfc3339
from tacit.datahub.delivery import Delivery
from tacit.datahub.writeback import WriteBack
from tacit.errors import Conflict, ToolCall, Unprocessable
from tacit.memory.ledger import Ledger
from tacit.memory.model import Fact, Status
from tacit.pages.overlay import page_overlays
from tacit.pages.services import PageServices
from tacit.placements.placements import Placement, Placements
from tacit.references import entity_urn
from tacit.review.changes import Change, ChangeChecker
from tacit.review.changesets import BULK_UNTAG, Changeset, ChangesetRecords, Changesets, datahub_json
from tacit.review.publisher import Publisher, reviewed
from tacit.review.reviewers import Reviewers, require_reviewer
from tacit.review.targets import Targets
from tacit.text.output import without_empty


@dataclass(frozen=True)
class RolledBack:
    changeset: Changeset
    returned: Sequence[Fact]
    restored: Sequence[Fact]
    delivery: Delivery

    def to_json(self) -> dict[str, object]:
        changeset = self.changeset
        changes = [change for key, change in changeset.new_value.items() if key.startswith("change_")]
        named = [f"{change['change_type']} {change['target']}".strip() for change in changes]
        return {
            "changeset_id": changeset.id,
            "target_urn": changeset.target_urn,
            "reverted_changes": named or [changeset.change_type],
            "insights_returned_to_review": [fact.id for fact in self.returned],
            "rolled_back_by": changeset.rolled_back_by,
            **without_empty({"insights_restored": [fact.id for fact in self.restored]}),
            **datahub_json(self.delivery),
        }


@dataclass(frozen=True)
class Reversal:
    _ledger: Ledger
    _reviewers: Reviewers
    _publisher: Publisher
    _changesets: Changesets
    _records: ChangesetRecords
    _placements: Placements
    _targets: Targets
    _catalog: Catalog
    _pages: PageServices
    _writeback: WriteBack

    def rollback(self, caller: Caller, changeset_id: str, *, source: str = "admin") -> RolledBack:
        with self._ledger.transaction():
            changeset = self._changesets.get(caller, changeset_id)
            self._require_reversible(changeset)
            targets = self._targets.showing([*changeset.applied, *changeset.retired])
            check_masks = self._catalog.watch_masks(caller, [changeset.target_urn, *targets])
            targets += self._placements.take_out(changeset.id)
            returned, restored = self._publisher.unpublish(caller, changeset)
            self._restore_page(caller, changeset)
            changeset = replace(changeset, rolled_back_by=caller.email, rolled_back_at=now())
            self._records.update(changeset.id, rolled_back_by=caller.email, rolled_back_at=changeset.rolled_back_at)
            self._writeback.undo(changeset.id)
            self._targets.refresh(set(targets))
            check_masks()
            self._reviewers.record(caller, source, "knowledge.rollback", {"changeset_id": changeset.id})
        return RolledBack(changeset, returned, restored, self._writeback.deliver(changeset.id))

    def retract(
        self, caller: Caller, references: Sequence[str], notes: str = "", *, state: str = "", source: str = "admin"
    ) -> list[str]:
        """Takes these facts out of search, context and every place they were promoted to. Returns those places."""
        with self._ledger.transaction():
            facts = self._reviewers.insights(caller, references)
            for fact in facts:
                self._reviewers.require_state(caller, fact, state)
            placed = self._placements.of_facts([fact.id for fact in facts if fact.published])
            targets = list(dict.fromkeys(target for _, target in placed))
            check_masks = self._catalog.watch_masks(caller, targets)
            for fact in facts:
                if fact.status is not Status.RETRACTED:
                    gone = replace(reviewed(fact, caller, notes, now()), status=Status.RETRACTED)
                    self._ledger.save(gone, caller, "retracted", notes=notes)
            self._clear_up(caller, [id_ for id_, _ in placed], targets)
            self._targets.refresh(targets)
            check_masks()
            self._reviewers.record(caller, source, "knowledge.retract", {"insight_ids": [f.id for f in facts]})
        return targets

    def bulk_untag(self, caller: Caller, tag: str, *, source: str = "admin") -> tuple[Changeset, Delivery]:
        """Removes a tag from every table and column that the caller can see."""
        require_reviewer(caller)
        named = [] if tag.startswith("urn:") else self._catalog.entity_named(caller, "tag", tag)
        urn = tag if tag.startswith("urn:") else named[0].urn if named else entity_urn("tag", tag)
        with self._ledger.transaction():
            entity = self._catalog.entities(caller, [urn]).get(urn)
            candidates = [*(entity.table_urns if entity else ()), *self._placements.targets_with(f":{urn.lower()}")]
            placed: list[Placement] = []
            for table in {table.urn: table for table in self._catalog.tables(caller, candidates).values()}.values():
                holders = {"": table.tags, **{f"column:{column.name}": column.tags for column in table.columns}}
                for target, tags in holders.items():
                    if any(label.urn == urn for label in tags):
                        change = Change("remove_tag", target, urn)
                        placed += ChangeChecker(self._catalog, caller, table.urn, table).placements(change)
            affected = list(dict.fromkeys(placement.target for placement in placed))
            check_masks = self._catalog.watch_masks(caller, affected)
            before, after = {"affected_urns": affected}, {"tag_urn": urn}
            changeset = Changeset(
                uuid.uuid4().hex, now(), urn, BULK_UNTAG, before, after, "", caller.email, caller.email
            )
            self._records.insert(changeset)
            self._placements.add(changeset.id, placed)
            self._targets.refresh(affected, changeset_id=changeset.id)
            check_masks()
            self._reviewers.record(caller, source, "knowledge.bulk_untag", {"changeset_id": changeset.id, **after})
        return changeset, self._writeback.deliver(changeset.id)

    def _require_reversible(self, changeset: Changeset) -> None:
        if changeset.rolled_back_at:
            raise Conflict(
                f"Changeset {changeset.id} was already rolled back, by {changeset.rolled_back_by} "
                f"at {rfc3339(changeset.rolled_back_at)}."
            )
        if not changeset.revertible:
            raise Unprocessable("A bulk_untag can't be rolled back.", hint="Add the tag again where it belongs.")
        otherwise = ", or retract its insights to take out only them" if changeset.applied else ""
        if later := self._placements.later_on_same_part(changeset.id) or self._publisher.in_the_way(changeset):
            raise Conflict(
                f"The later changeset {later} changed the same thing. Nothing was rolled back.",
                hint=f"Roll that back first{otherwise}.",
                retry=ToolCall("apply_knowledge", {"action": "retract", "insight_ids": list(changeset.applied)})
                if changeset.applied
                else None,
                details={"conflicting_changeset_id": later},
            )
        if edit := self._later_edit(changeset):
            raise Conflict(f"{edit} Nothing was rolled back.", hint=f"Edit or delete the page{otherwise}.")

    def _later_edit(self, changeset: Changeset) -> str | None:
        """Says who has changed the page's own text since the changeset wrote it."""
        system = Caller.system()
        if not changeset.page_id or not changeset.page_version or not self._pages.pages.find(system, changeset.page_id):
            return None
        versions = self._pages.pages.versions(system, changeset.page_id)
        written = next(version for version in versions if version.version == changeset.page_version)
        if versions[0].draft == written.draft:
            return None
        return f"{versions[0].created_by} has since edited the page (version {versions[0].version})."

    def _restore_page(self, caller: Caller, changeset: Changeset) -> None:
        if changeset.page_id and changeset.page_version and self._pages.pages.find(Caller.system(), changeset.page_id):
            summary = f"Undid changeset {changeset.id}"
            self._pages.editor.revert(caller, changeset.page_id, changeset.page_version - 1, change_summary=summary)

    def _clear_up(self, caller: Caller, changeset_ids: Sequence[str], targets: Sequence[str]) -> None:
        """Where a retraction leaves nothing of a changeset, undo what it did to a page's own text."""
        shown = self._placements.shown(targets)
        standing = {part.placement.changeset_id for parts in shown.values() for part in parts}
        for id_ in dict.fromkeys(reversed(changeset_ids)):
            changeset = self._records.get(id_)
            if changeset is None or id_ in standing:
                continue
            others_remain = changeset.change_type == "create_page" and page_overlays(
                self._placements, [changeset.page_id or ""]
            )
            if changeset.page_version and not others_remain and not self._later_edit(changeset):
                self._restore_page(caller, changeset)
                self._records.update(id_, page_version=None)
