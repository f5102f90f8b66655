"""Session handles and the search-first gate. Both live in the store, so any replica can serve any call."""

import secrets
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tacit.clock import now
from tacit.config.server import SessionsSection
from tacit.errors import SessionExpired, SessionRequired, ToolCall
from tacit.store.engine import Store
from tacit.store.jobs import Job
from tacit.store.tables.access import search_gates, session_handles

_HANDLE_PREFIX = "dps_"
_GENERATION = "sessions"
_NEW_HANDLE = ToolCall("platform_info", {})
_LATEST_HANDLE = (
    sa.select(session_handles.c.id, session_handles.c.used_at)
    .where(session_handles.c.user_id == sa.bindparam("user_id"))
    .order_by(session_handles.c.used_at.desc())
    .limit(1)
)


def _write_interval(ttl: timedelta) -> timedelta:
    """The last use is stored at most this often, which spares most calls a write and barely shortens the lifetime."""
    return min(ttl / 20, timedelta(minutes=1))


class Sessions:
    def __init__(self, section: SessionsSection, store: Store) -> None:
        self._section = section
        self._store = store
        self._latest: dict[str, tuple[int, sa.Row[Any, Any] | None]] = {}
        # An open gate closes only by lapsing, so what this process has seen cannot go stale.
        self._gate_active_at: dict[str, datetime] = {}

    def issue(self, user_id: str) -> tuple[str, datetime]:
        """A new handle, and when it lapses if unused."""
        handle, moment = _HANDLE_PREFIX + secrets.token_hex(16), now()
        with self._store.write() as db:
            db.execute(session_handles.insert().values(id=handle, user_id=user_id, created_at=moment, used_at=moment))
            self._store.bump(_GENERATION)
        return handle, moment + self._section.handles.ttl

    def resolve(self, user_id: str, sent: str | None) -> str:
        """The handle that a call runs under: the one sent, else the user's latest, else a new one."""
        ttl = self._section.handles.ttl
        latest = self._latest_handle(user_id)
        if latest and sent in (None, latest.id) and now() - latest.used_at < _write_interval(ttl):
            return str(latest.id)
        handle = sent or (latest.id if latest else None)
        if handle and self._extend(user_id, handle):
            return handle
        if sent:
            raise SessionExpired(
                "SESSION_EXPIRED: this session_id is unknown or has lapsed.",
                hint="Call platform_info for a new one.",
                retry=_NEW_HANDLE,
            )
        if self._section.handles.require:
            raise SessionRequired(
                "SESSION_REQUIRED: this server needs a session.",
                hint="Call platform_info first, and pass its session_id.",
                retry=_NEW_HANDLE,
            )
        return self.issue(user_id)[0]

    def open_gate(self, user_id: str) -> None:
        moment, known = now(), self._gate_active_at.get(user_id)
        if known and moment - known < _write_interval(self._section.ttl):
            return
        insert = self._store.upsert(search_gates).values(user_id=user_id, active_at=moment)
        with self._store.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["user_id"], set_={"active_at": moment}))
        self._gate_active_at[user_id] = moment

    def gate_is_open(self, user_id: str) -> bool:
        cutoff, active_at = now() - self._section.ttl, self._gate_active_at.get(user_id)
        if active_at is None or active_at < cutoff:
            with self._store.read() as db:
                active_at = db.scalar(sa.select(search_gates.c.active_at).where(search_gates.c.user_id == user_id))
        return active_at is not None and active_at >= cutoff

    def delete_lapsed(self, _job: Job) -> None:
        with self._store.write() as db:
            db.execute(session_handles.delete().where(session_handles.c.used_at < now() - self._section.handles.ttl))
            db.execute(search_gates.delete().where(search_gates.c.active_at < now() - self._section.ttl))

    def _latest_handle(self, user_id: str) -> sa.Row[Any, Any] | None:
        generation, cached = self._store.generation(_GENERATION), self._latest.get(user_id)
        if cached is None or cached[0] != generation:
            with self._store.read() as db:
                cached = self._latest[user_id] = generation, db.execute(_LATEST_HANDLE, {"user_id": user_id}).first()
        return cached[1]

    def _extend(self, user_id: str, handle: str) -> bool:
        live = sa.and_(
            session_handles.c.id == handle[:100],
            session_handles.c.user_id == user_id,
            session_handles.c.used_at >= now() - self._section.handles.ttl,
        )
        with self._store.write() as db:
            self._store.bump(_GENERATION)
            return bool(db.execute(session_handles.update().where(live).values(used_at=now())).rowcount)
