"""Learns how many decimals each Trino connection gives a decimal quotient.

Trino keeps only as many as the operands have up to release 476, and at least six since, unless a setting restores the
old rule. So each connection is asked, in the background.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from tacit.connectors.engine import QueryRequest
from tacit.errors import TacitError
from tacit.sql.arithmetic import number_of_type
from tacit.store.cache import Cached

if TYPE_CHECKING:
    from tacit.query.connection import Connection
    from tacit.query.connections import Connections
    from tacit.store.engine import Store
    from tacit.store.jobs import Job

log = logging.getLogger(__name__)

_NAME = "enrichment.quotient_scales"
_PROBE = "SELECT typeof(DECIMAL '1' / DECIMAL '3')"


class QuotientScales:
    def __init__(self, store: Store, connections: Connections) -> None:
        self._store = store
        self._connections = connections
        self._scales: Cached[dict[str, int]] = Cached(store, _NAME, lambda _: store.value(_NAME) or {})

    def least_scale(self, connection: Connection) -> int | None:
        """None for the other engines, which keep enough digits. A connection not yet asked has the old rule."""
        is_trino = connection.kind == "trino" and not connection.is_embedded
        return self._scales.get().get(connection.name, 0) if is_trino else None

    def learn(self, job: Job) -> None:
        known = self._scales.get()
        scales = {}
        for connection in self._connections.all("trino"):
            if connection.is_embedded or not connection.config.crawl.enabled:
                continue
            request = QueryRequest(_PROBE, max_rows=1, timeout_seconds=10, cancellation=job.stopping)
            try:
                number = number_of_type(str(self._connections.engine(connection).execute(request).rows[0][0]))
                scales[connection.name] = number.scale if number else 0
            except TacitError as error:
                log.info("Could not ask %s how it divides decimals: %s", connection.name, error.message)
                scales[connection.name] = known.get(connection.name, 0)
        if scales != known:
            with self._store.write():
                self._store.set_value(_NAME, scales)
                self._store.bump(_NAME)
