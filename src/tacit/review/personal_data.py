"""Proposes a `pii` tag for the columns that were detected as personal, so that a person decides."""

from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Column, Table
from tacit.memory.capture import Capture
from tacit.memory.model import Status
from tacit.memory.services import MemoryServices
from tacit.store.engine import Store
from tacit.store.jobs import Job
from tacit.store.rows import batches
from tacit.store.tables.facts import facts

# Past this, a table waits for its next sampling, so that a large warehouse does not bury the queue.
MAX_PENDING = 50

_PROPOSED = "personal_data.proposed."
_MAX_COLUMNS = 5


@dataclass(frozen=True)
class TagProposer:
    _store: Store
    _catalog: Catalog
    _memory: MemoryServices

    def propose(self, job: Job) -> None:
        """Each column is proposed once, so one that was rejected does not come back."""
        system = Caller.system()
        pending = (facts.c.author_id == system.user_id, facts.c.status == Status.PENDING)
        table = self._catalog.table(system, job.key)
        if table is None or self._memory.records.count(*pending) >= MAX_PENDING:
            return
        proposed = self._store.value(_PROPOSED + table.urn) or []
        columns = [c for c in table.columns if c.is_untagged_personal and c.name not in proposed]
        for some in batches(columns, _MAX_COLUMNS):
            self._memory.capturer.capture(system, _proposal(table, some))
            proposed += [column.name for column in some]
            self._store.set_value(_PROPOSED + table.urn, proposed)


def _proposal(table: Table, columns: list[Column]) -> Capture:
    listed = ", ".join(f"{column.name} ({column.personal})" for column in columns)
    return Capture(
        "schema_entity",
        f"Personal data was detected in {table.name}: {listed}.",
        category="data_quality",
        source="agent_discovery",
        entity_urns=[table.urn],
        suggested_actions=[{"action_type": "add_tag", "target": f"column:{c.name}", "detail": "pii"} for c in columns],
    )
