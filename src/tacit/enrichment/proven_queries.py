"""Queries that have answered a question on a table before, shown when it is described."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.model.types import Table
from tacit.enrichment.pieces import Piece, Rank
from tacit.references import mcp_reference
from tacit.store.engine import Store
from tacit.store.tables.audit import audit_events
from tacit.text.output import clean, without_empty

_SHOWN = 3
_CALLS_LOOKED_AT = 100
_MAX_STATEMENT_CHARS = 1500


def proven_query_pieces(store: Store, caller: Caller, table: Table) -> Iterator[Piece]:
    for query in islice(_proven(store, caller, table), _SHOWN):
        yield Piece("proven_queries", query, Rank.EXTRA, listed=True, identity=f"query:{query['reference']}")


def _proven(store: Store, caller: Caller, table: Table) -> Iterator[dict[str, Any]]:
    for saved in table.saved_queries:
        yield {"reference": saved.urn, "outcome": "promoted", "promoted_urn": saved.urn} | without_empty(
            purpose=clean(saved.name or saved.description, 300), statement=_whole(saved.statement)
        )
    if not caller.sees_memory:
        return
    # A call's text is its caller's alone, so other people's calls are shown only once saved and reviewed.
    events = audit_events.c
    recent = (
        sa.select(events.id, events.tool_name, events.success, events.purpose, events.parameters, events.findings)
        .where(events.user_id == caller.user_id)
        .order_by(events.timestamp.desc())
        .limit(_CALLS_LOOKED_AT)
    )
    with store.read() as db:
        calls = db.execute(recent).all()
    seen = set()
    for call in calls:
        sql, findings = (call.parameters or {}).get("sql", ""), call.findings or ()
        answered = (
            call.tool_name in ("trino_query", "sql_query")
            and call.success
            and call.purpose
            and sql
            and isinstance(sql, str)
        )
        if answered and sql not in seen and all(kind != "warning" for kind, *_ in findings):
            seen.add(sql)
            if any(subject == table.urn for _, subject, *_ in findings):
                yield {"reference": mcp_reference("call", call.id), "outcome": "succeeded"} | without_empty(
                    purpose=clean(call.purpose, 300), statement=_whole(sql)
                )


def _whole(statement: str) -> str:
    """Half a statement would mislead; its reference opens the rest."""
    return statement if len(statement) <= _MAX_STATEMENT_CHARS else ""
