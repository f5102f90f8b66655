"""A habit whose draft a reviewer turned down is no longer shown or warned of, unless the draft is reopened."""

from dataclasses import replace

import sqlalchemy as sa

from tacit.catalog.model.definitions import StoredDefinition, parse_definitions
from tacit.memory.model import Status
from tacit.store.tables.curation import evidence
from tacit.store.tables.facts import facts

_REJECTED = (
    evidence.select()
    .join(facts, facts.c.id == evidence.c.fact_id)
    .where(evidence.c.kind == "habit", facts.c.status.in_([Status.REJECTED.value, Status.RETRACTED.value]))
)


def rejected_habit_rules(db: sa.Connection) -> list[StoredDefinition]:
    return [
        StoredDefinition(row.fact_id, replace(rule, urn=row.owner))
        for row in db.execute(_REJECTED)
        for rule in parse_definitions(row.measured)
    ]
