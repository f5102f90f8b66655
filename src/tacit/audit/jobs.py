"""Background work on the audit log: rollups, and deleting rows past their retention."""

from datetime import timedelta

import sqlalchemy as sa

from tacit.audit.rollups import Rollups, floor
from tacit.clock import now
from tacit.config.server import AuditSection
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs
from tacit.store.tables.audit import audit_events, audit_rollups

MAINTENANCE_JOB = "audit.upkeep"
_DELETE_BATCH = 2000


def schedule_audit_jobs(section: AuditSection, store: Store, jobs: Jobs) -> None:
    def run(job: Job) -> None:
        if section.retention_days:
            _delete_old_rows(job, store, timedelta(days=section.retention_days))
        rollups = Rollups(store)
        while rollups.advance():
            job.stopping.check()

    jobs.every(MAINTENANCE_JOB, timedelta(minutes=10), run)


def _delete_old_rows(job: Job, store: Store, retention: timedelta) -> None:
    # Whole days go at a time, so the sums that remain still match the rows.
    cutoff = floor(now() - retention, "day")
    batch = sa.select(audit_events.c.seq).where(audit_events.c.timestamp < cutoff).limit(_DELETE_BATCH)
    while True:
        job.stopping.check()
        with store.write() as db:
            if not db.execute(audit_events.delete().where(audit_events.c.seq.in_(batch))).rowcount:
                db.execute(audit_rollups.delete().where(audit_rollups.c.timestamp < cutoff))
                return
