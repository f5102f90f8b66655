"""Background work: flags facts and saved queries when a check fails, or a table or column is dropped."""

from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.urns import default_name
from tacit.claims.claims import Claims
from tacit.claims.model import CLAIM_CHANGED, ClaimStatus
from tacit.memory.ledger import Ledger
from tacit.memory.model import Fact, LinkOrigin, Status, fact_id
from tacit.memory.records import IS_LIVE, Records, linked_to
from tacit.placements.placements import Placements
from tacit.references import DATASET_PREFIX
from tacit.review.changesets import ChangesetRecords
from tacit.review.saved_queries import SavedQueries
from tacit.review.targets import Targets
from tacit.store.jobs import Job, Jobs
from tacit.store.tables.facts import facts


@dataclass(frozen=True)
class ReviewJobs:
    _records: Records
    _ledger: Ledger
    _changesets: ChangesetRecords
    _targets: Targets
    _claims: Claims
    _catalog: Catalog
    _queries: SavedQueries
    _placements: Placements

    def follow(self, jobs: Jobs, *, flag_stale: bool) -> None:
        jobs.subscribe(CLAIM_CHANGED, "facts", self._claim_changed)
        for event in ("table.changed", "table.dropped", "column.dropped"):
            jobs.subscribe(event, "saved_queries", self._revalidate_queries)
            if flag_stale:
                jobs.subscribe(event, "facts", self._table_changed)

    def _claim_changed(self, job: Job) -> None:
        """Readers withhold a refuted text by themselves. This moves it in and out of the review queue."""
        system = Caller.system()
        with self._ledger.transaction():
            fact = self._records.get(fact_id(job.key))
            standing = self._claims.statuses(system, [job.key]).get(job.key)
            if fact is None or not fact.published or standing is None or job.key != fact.reference:
                return
            if standing.refuted and fact.status is Status.APPLIED and not self._is_overridden(fact, standing):
                self._ledger.save(replace(fact, status=Status.PENDING), system, "refuted")
            elif not standing.refuted and fact.status is not Status.APPLIED and not fact.has_pending_edit:
                self._ledger.save(replace(fact, status=Status.APPLIED), system, "holds_again")
            self._targets.refresh(self._targets.showing([fact.id]))

    def _is_overridden(self, fact: Fact, standing: ClaimStatus) -> bool:
        """Whether a reviewer has already accepted this very failure."""
        changeset = self._changesets.get(fact.changeset_id or "")
        if not changeset or fact.id not in (changeset.override or {}).get("claims", ()):
            return False
        return standing.held_at is None or standing.held_at < changeset.created_at

    def _table_changed(self, job: Job) -> None:
        urn, system = job.payload["urn"], Caller.system()
        table = self._catalog.table(system, urn)
        where = [IS_LIVE, linked_to(table.urns if table else [urn], by_lineage=False)]
        if job.kind.startswith("table.changed"):
            where.append(facts.c.stale_reason.is_not(None))
        if not self._records.count(*where):
            return
        with self._ledger.transaction():
            for fact in self._records.find(*where):
                self._flag(fact, urn if job.kind.startswith("table.dropped") else "")

    def _revalidate_queries(self, job: Job) -> None:
        for query, problem in self._queries.revalidate(default_name(job.payload["urn"]).rpartition(".")[2].lower()):
            with self._ledger.transaction():
                self._placements.put(replace(query, problem=problem))
                self._targets.refresh([query.target])
                for fact in self._records.get_many(query.facts).values():
                    self._flag(fact, "")

    def _flag(self, fact: Fact, dropped: str) -> None:
        reason = self._what_is_gone(fact, dropped)
        if not reason and self._queries.is_broken(fact):
            reason = "Its query no longer runs."
        if reason != fact.stale_reason:
            self._ledger.save(replace(fact, stale_reason=reason), Caller.system(), "flagged" if reason else "unflagged")
            self._targets.refresh(self._targets.showing([fact.id]))

    def _what_is_gone(self, fact: Fact, dropped: str) -> str | None:
        revision = fact.published or fact.latest
        urns = [link.urn for link in revision.links if link.origin not in (LinkOrigin.LINEAGE, LinkOrigin.UNKNOWN)]
        tables = self._catalog.tables(Caller.system(), urns)
        gone = []
        for urn in (urn for urn in urns if urn.startswith(DATASET_PREFIX)):
            table, name = tables.get(urn), default_name(urn)
            # A dropped table keeps its catalog entry while another source still describes it.
            was_dropped = urn == dropped or f"table {name}" in (fact.stale_reason or "")
            if table is None or (was_dropped and not table.live):
                gone.append(f"table {name}")
            else:
                gone += [f"column {name}.{c}" for at, c in revision.columns if at == urn and not table.column(c)]
        return f"It names {', '.join(gone)}, which no longer exists." if gone else None
