"""Keeping each claim's check, running it again, and saying how the claim stands."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.access.identities import Identities
from tacit.audit.log import STATEMENT_TOOLS, AuditLog
from tacit.claims.check import Check
from tacit.claims.model import CLAIM_CHANGED, CheckOutcome, ClaimStatus, Verdict
from tacit.claims.runner import Runner, tables_read
from tacit.clock import now
from tacit.config.pages import ClaimsSection
from tacit.core import Core
from tacit.errors import InvalidArguments
from tacit.query.services import QueryServices
from tacit.references import CALL_PREFIX, parse_dataset_urn
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.claims import claim_tables, claims

_GENERATION = "claims"
_ROUND_JOB = "claims.round"
_RUN_JOB = "claims.run"
_RESULT_COLUMNS = ("verdict", "refuted", "observed", "reason", "checked_at", "held_at")


class _Known(NamedTuple):
    checked: frozenset[str]
    refuted: frozenset[str]


class Claims:
    """A claim is known by the reference of the fact or page that makes it."""

    def __init__(
        self, store: Store, jobs: Jobs, audit: AuditLog, identities: Identities, settings: ClaimsSection, runner: Runner
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._audit = audit
        self._identities = identities
        self._settings = settings
        self._runner = runner
        # Most knowledge has no check, so most reads end here.
        self._known = Cached(store, _GENERATION, _load_known)

    def observe(self, author: Caller, check: Check) -> CheckOutcome:
        """Run a check before it is attached, outside any write. Raises only if it is not a read."""
        tables_read(check)
        return self._runner.run(author, check)

    def attach(self, reference: str, check: Check, author_id: str, outcome: CheckOutcome | None) -> None:
        """Joins the ambient transaction. Without an `outcome`, a job runs the check."""
        with self._store.write() as db:
            self._store.lock(f"claim {reference}")
            before = db.execute(claims.select().where(claims.c.reference == reference)).first()
            same = before if before and before.specification == check.to_json() else None
            state = _state(outcome or CheckOutcome(Verdict.UNVERIFIED, reason="It has not run yet."), now(), same)
            self._put(reference, check, author_id, state, before)
            if outcome is None:
                self._jobs.enqueue(_RUN_JOB, reference)

    def assign(self, checks: Mapping[str, tuple[dict[str, Any], str] | None]) -> None:
        """Gives each reference this specification and author, or no check.

        A check that moves from one of the references to another keeps its last result.
        """
        with self._store.write() as db:
            rows = {row.reference: row for row in db.execute(claims.select().where(claims.c.reference.in_(checks)))}
            for reference, wanted in checks.items():
                before = rows.get(reference)
                if wanted is None:
                    if before:
                        self.detach(reference)
                    continue
                specification, author_id = wanted
                if before and before.specification == specification:
                    continue
                if same := next((row for row in rows.values() if row.specification == specification), None):
                    self._store.lock(f"claim {reference}")
                    state = {name: getattr(same, name) for name in _RESULT_COLUMNS}
                    self._put(reference, Check.parse(specification), author_id, state, before)
                else:
                    self.attach(reference, Check.parse(specification), author_id, None)

    def detach(self, reference: str) -> None:
        with self._store.write() as db:
            db.execute(claim_tables.delete().where(claim_tables.c.reference == reference))
            if db.execute(claims.delete().where(claims.c.reference == reference)).rowcount:
                self._store.bump(_GENERATION)

    def run(self, references: Iterable[str], progress: Callable[[int], object] = lambda _: None) -> None:
        """Run these claims' checks now, outside any write. References without a check are passed over."""
        for row in self._rows(references):
            self._run(row)
            progress(1)

    def references(self) -> list[str]:
        """Every claim that has a check, the longest unchecked first."""
        with self._store.read() as db:
            return list(db.scalars(sa.select(claims.c.reference).order_by(claims.c.checked_at)))

    def refuted(self) -> frozenset[str]:
        return self._known.get().refuted

    def withheld(self) -> frozenset[str]:
        """The claims whose text may not be delivered."""
        return self.refuted() if self._settings.withhold else frozenset()

    def statuses(self, caller: Caller, references: Iterable[str]) -> dict[str, ClaimStatus]:
        """For each reference that has a check."""
        return {row.reference: self._status(caller, row) for row in self._rows(references)}

    def is_open_to(self, caller: Caller, check: Check) -> bool:
        """Whether the caller may be shown the check's call and its figures."""
        # A connection that is gone is open to no one, and the operator must still learn why the check can't run.
        return (caller.is_local and not caller.has_masks) or self._runner.open_to(caller, check)

    def offer(self, caller: Caller, call_ids: Collection[str]) -> dict[str, Any] | None:
        """The last of these calls of the caller's that can be a check, with `expect` left to fill in."""
        for call_id in reversed(list(call_ids)):
            event = self._audit.get(caller, call_id.strip().removeprefix(CALL_PREFIX))
            if event and event.success and event.tool_name in (*STATEMENT_TOOLS, "api_invoke_endpoint"):
                try:
                    check = Check.of_call(event.parameters or {}, event.connection)
                    tables_read(check)
                except InvalidArguments:
                    continue
                return check.to_json()
        return None

    def follow(self) -> None:
        self._jobs.every(_ROUND_JOB, self._settings.interval, lambda job: self._within_budget(self.references(), job))
        self._jobs.handle(_RUN_JOB, lambda job: self.run([job.key]))
        for event in ("table.changed", "table.dropped", "column.dropped"):
            self._jobs.subscribe(event, "claims", self._run_readers)

    def _put(
        self, reference: str, check: Check, author_id: str, state: dict[str, Any], before: sa.Row[Any] | None
    ) -> None:
        with self._store.write() as db:
            self.detach(reference)
            row = {"reference": reference, "specification": check.to_json(), "author": author_id, **state}
            db.execute(claims.insert(), row)
            self._store.bump(_GENERATION)
            for table_name in tables_read(check):
                db.execute(claim_tables.insert(), {"reference": reference, "table_name": table_name})
            if before and before.refuted != state["refuted"]:
                self._announce(reference, refuted=state["refuted"])

    def _run_readers(self, job: Job) -> None:
        """Tables are matched by short name: a needless run costs little, and a missed one serves a stale figure."""
        dataset = parse_dataset_urn(job.payload["urn"])
        name = dataset.name.rpartition(".")[2].lower() if dataset else ""
        readers = sa.select(claims.c.reference).join(claim_tables).where(claim_tables.c.table_name == name)
        with self._store.read() as db:
            references = list(db.scalars(readers.order_by(claims.c.checked_at)))
        self._within_budget(references, job)

    def _within_budget(self, references: list[str], job: Job) -> None:
        deadline = time.monotonic() + self._settings.budget.total_seconds()
        for reference in references:
            job.stopping.check()
            self.run([reference])
            if time.monotonic() > deadline:
                return

    def _run(self, row: sa.Row[Any]) -> None:
        started = now()
        author = self._identities.caller_for(row.author)
        if author is None:
            outcome = CheckOutcome(Verdict.UNVERIFIED, reason="Its author no longer has access.")
        else:
            outcome = self._runner.run(author, Check.parse(row.specification))
        this = claims.c.reference == row.reference
        with self._store.write() as db:
            self._store.lock(f"claim {row.reference}")
            latest = db.execute(claims.select().where(this)).first()
            if latest is None or latest.specification != row.specification:
                return
            if latest.checked_at != row.checked_at and latest.checked_at > started:
                return
            state = _state(outcome, started, latest)
            db.execute(claims.update().where(this).values(state))
            if state["refuted"] != latest.refuted:
                self._announce(row.reference, refuted=state["refuted"])

    def _announce(self, reference: str, *, refuted: bool) -> None:
        self._store.bump(_GENERATION)
        self._jobs.publish(CLAIM_CHANGED, reference, {"reference": reference, "refuted": refuted})
        action = "claim.refuted" if refuted else "claim.restored"
        self._audit.record_action(Caller.system(), action, {"reference": reference})

    def _status(self, caller: Caller, row: sa.Row[Any]) -> ClaimStatus:
        withheld = row.refuted and self._settings.withhold
        state = (Verdict(row.verdict), row.refuted, withheld, row.checked_at, row.held_at)
        check = Check.parse(row.specification)
        if not self.is_open_to(caller, check):
            return ClaimStatus(*state)
        return ClaimStatus(*state, self._runner.with_tool(caller, check), row.observed, row.reason)

    def _rows(self, references: Iterable[str]) -> list[sa.Row[Any]]:
        with self._store.read() as db:
            checked = self._known.get().checked
            wanted = [reference for reference in dict.fromkeys(references) if reference in checked]
            return select_by(db, claims.select().where(claims.c.reference.in_(KEYS)), wanted) if wanted else []


def _load_known(db: sa.Connection) -> _Known:
    rows = db.execute(sa.select(claims.c.reference, claims.c.refuted)).all()
    return _Known(frozenset(row.reference for row in rows), frozenset(row.reference for row in rows if row.refuted))


def _state(outcome: CheckOutcome, moment: datetime, before: sa.Row[Any] | None) -> dict[str, Any]:
    inconclusive = outcome.verdict is Verdict.UNVERIFIED
    return {
        "verdict": outcome.verdict.value,
        "refuted": bool(before and before.refuted) if inconclusive else outcome.verdict is Verdict.REFUTED,
        "observed": outcome.observed,
        "reason": outcome.reason,
        "checked_at": moment,
        "held_at": moment if outcome.verdict is Verdict.HOLDS else before.held_at if before else None,
    }


def build_claims(core: Core, query: QueryServices) -> Claims:
    settings = core.settings.claims
    service = Claims(core.store, core.jobs, core.audit, core.identities, settings, Runner(settings, query))
    service.follow()
    return service
