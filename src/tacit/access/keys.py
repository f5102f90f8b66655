"""API keys. Only a digest is stored; a key is random enough that a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tacit.access.caller import Identity
from tacit.clock import now, rfc3339
from tacit.config.access import ApiKeysSection
from tacit.errors import Conflict, InvalidArguments, NotFound
from tacit.store.engine import Store
from tacit.store.tables.access import api_keys

USER_PREFIX = "apikey:"
_NAME = re.compile(r"\w[\w.@+-]{0,99}")


@dataclass(frozen=True)
class KeyRecord:
    name: str
    email: str
    description: str
    roles: tuple[str, ...]
    source: str
    expires_at: datetime | None = None

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()

    @property
    def identity(self) -> Identity:
        return Identity(USER_PREFIX + self.name, self.email, self.roles)

    def to_json(self) -> dict[str, Any]:
        shown = {"name": self.name, "email": self.email, "description": self.description, "roles": list(self.roles)}
        expiry = {"expires_at": rfc3339(self.expires_at), "expired": self.expired} if self.expires_at else {}
        return shown | {"source": self.source} | expiry


class ApiKeys:
    def __init__(self, section: ApiKeysSection, store: Store) -> None:
        self._store = store
        self._configured = {
            _digest(key.key.get_secret_value()): KeyRecord(
                key.name, key.email or _default_email(key.name), key.description, tuple(key.roles), "config"
            )
            for key in section.keys
        }

    def configured(self, secret: str) -> KeyRecord | None:
        """Looks in the config alone, so it never waits."""
        return self._configured.get(_digest(secret))

    def find(self, secret: str) -> KeyRecord | None:
        return self.configured(secret) or next(iter(self._stored(api_keys.c.digest == _digest(secret))), None)

    def named(self, name: str) -> KeyRecord | None:
        configured = [key for key in self._configured.values() if key.name == name]
        return next(iter(configured or self._stored(api_keys.c.name == name)), None)

    def all(self) -> list[KeyRecord]:
        return sorted([*self._configured.values(), *self._stored(sa.true())], key=lambda key: key.name)

    def create(
        self, name: str, roles: Sequence[str], *, email: str = "", description: str = "", lifetime: timedelta | None
    ) -> tuple[KeyRecord, str]:
        """Returns the record and the secret, which cannot be had again."""
        if not _NAME.fullmatch(name):
            raise InvalidArguments("A key's name is up to 100 letters, digits and . _ @ + - characters.")
        if not roles:
            raise InvalidArguments("A key needs a role.", hint="Give one that a persona lists.")
        expires_at = None if lifetime is None else now() + lifetime
        record = KeyRecord(name, email or _default_email(name), description, tuple(roles), "store", expires_at)
        secret = "tacit_" + secrets.token_urlsafe(32)
        values: dict[str, Any] = {
            "digest": _digest(secret),
            "description": description,
            "roles": list(roles),
            "revoked_at": None,
        }
        values |= {"email": record.email, "created_at": now(), "expires_at": expires_at}
        # A dead key's name goes only to the same person, since it carries their private memory.
        dead = sa.or_(api_keys.c.revoked_at.is_not(None), api_keys.c.expires_at <= now())
        insert = self._store.upsert(api_keys).values(name=name, **values)
        reissue = insert.on_conflict_do_update(
            index_elements=["name"], set_=values, where=sa.and_(dead, api_keys.c.email == record.email)
        )
        with self._store.write() as db:
            in_config = any(key.name == name for key in self._configured.values())
            if in_config or db.execute(reissue.returning(api_keys.c.name)).first() is None:
                raise Conflict(
                    f"The key name {name!r} is taken.",
                    hint="To rotate a key, revoke it and create it again with the same email.",
                )
        return record, secret

    def revoke(self, name: str) -> None:
        if any(key.name == name for key in self._configured.values()):
            raise Conflict(f"The key {name!r} comes from the config file.", hint="Remove it there.")
        live = sa.and_(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
        with self._store.write() as db:
            if not db.execute(api_keys.update().where(live).values(revoked_at=now())).rowcount:
                raise NotFound(f"There is no key named {name!r}.")

    def _stored(self, condition: sa.ColumnElement[bool]) -> list[KeyRecord]:
        with self._store.read() as db:
            rows = db.execute(api_keys.select().where(condition, api_keys.c.revoked_at.is_(None)))
            return [KeyRecord(r.name, r.email, r.description, tuple(r.roles), "store", r.expires_at) for r in rows]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _default_email(name: str) -> str:
    return f"{name}@apikey.local"
