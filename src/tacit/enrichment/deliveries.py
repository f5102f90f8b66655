"""Remembers what was sent and last asked under a session handle, so that any replica can go on from there."""

from collections.abc import Mapping
from datetime import timedelta

import sqlalchemy as sa

from tacit.clock import now
from tacit.store.engine import Store
from tacit.store.tables.deliveries import deliveries, last_questions

_RECENT = sa.select(deliveries.c.item, deliveries.c.digest).where(
    deliveries.c.handle == sa.bindparam("handle"), deliveries.c.delivered_at > sa.bindparam("since")
)
_QUESTION_LIFETIME = timedelta(minutes=30)
_LAST_QUESTION = sa.select(last_questions.c.question).where(
    last_questions.c.handle == sa.bindparam("handle"), last_questions.c.asked_at > sa.bindparam("since")
)


class Deliveries:
    def __init__(self, store: Store, lifetime: timedelta) -> None:
        self._store = store
        self._lifetime = lifetime
        insert = store.upsert(deliveries)
        self._upsert = insert.on_conflict_do_update(
            index_elements=["handle", "item"],
            set_={"digest": insert.excluded.digest, "delivered_at": insert.excluded.delivered_at},
        )
        insert = store.upsert(last_questions)
        self._ask = insert.on_conflict_do_update(
            index_elements=["handle"], set_={"question": insert.excluded.question, "asked_at": insert.excluded.asked_at}
        )

    def last_question(self, handle: str) -> str:
        with self._store.read() as db:
            return db.scalar(_LAST_QUESTION, {"handle": handle, "since": now() - _QUESTION_LIFETIME}) or ""

    def record_question(self, handle: str, question: str) -> None:
        self._store.write_alone(self._ask, [{"handle": handle, "question": question, "asked_at": now()}])

    def recent(self, handle: str) -> dict[str, str]:
        """The digest of each item as it was last sent, while that is recent enough to count."""
        with self._store.read() as db:
            return {
                row.item: row.digest for row in db.execute(_RECENT, {"handle": handle, "since": now() - self._lifetime})
            }

    def record(self, handle: str, digests: Mapping[str, str]) -> None:
        moment = now()
        # In order, so that two calls under one handle never wait for each other's rows.
        rows = [
            {"handle": handle, "item": item, "digest": digests[item], "delivered_at": moment}
            for item in sorted(digests)
        ]
        with self._store.write() as db:
            db.execute(self._upsert, rows)

    def forget_lapsed(self) -> None:
        with self._store.write() as db:
            db.execute(deliveries.delete().where(deliveries.c.delivered_at <= now() - self._lifetime))
            db.execute(last_questions.delete().where(last_questions.c.asked_at <= now() - _QUESTION_LIFETIME))
