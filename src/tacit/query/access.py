"""Which tables a caller may read: what the persona allows and, where queries run as the caller, what Trino does."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tacit.access.caller import Caller
from tacit.connectors.engine import ALL_ROWS, QueryRequest
from tacit.errors import TacitError, Unauthorized
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.references import TableName

log = logging.getLogger(__name__)

_CACHE_SECONDS = 300
_CACHE_FAILURE_SECONDS = 10
_CHECK_SECONDS = 5
_MAX_CACHED_SCHEMAS = 20_000


def engine_user(caller: Caller, connection: Connection) -> str | None:
    """Who the caller is to Trino. None is the connection's own account."""
    config = connection.config
    if not config.impersonate or caller.is_local or caller.user_id == Caller.system().user_id:
        return None
    if config.impersonate_as == "user_id":
        name = caller.user_id
    elif config.impersonate_as == "claim":
        name = (caller.claims and caller.claims.user_name) or ""
        if not name:
            raise _no_name(connection, "your credential lacks the claim that auth.oidc.user_claim names")
    else:
        name = _name_from_email(caller, connection)
    # Trino trims a header, so " ann" would run as ann.
    if not name or name != name.strip() or not name.isprintable():
        raise _no_name(connection, "you have no usable name there")
    return name


def _name_from_email(caller: Caller, connection: Connection) -> str:
    if caller.claims and not caller.claims.email_verified:
        raise _no_name(connection, "your token has no verified email")
    shortened, domains = connection.config.impersonate_as == "email_name", connection.config.impersonate_domains
    name, _, domain = caller.email.rpartition("@")
    # Without its domain, a guest's address may be a colleague's user name.
    if (domains or (shortened and caller.claims)) and domain.lower() not in map(str.lower, domains):
        raise _no_name(connection, "your email's domain is not in its impersonate_domains")
    return (name or caller.email) if shortened else caller.email


def _no_name(connection: Connection, cause: str) -> Unauthorized:
    return Unauthorized(
        f"Queries on {connection.name!r} run as their caller, and {cause}.",
        hint="An administrator sets how callers are named with impersonate_as and impersonate_domains.",
    )


def persona_allows(caller: Caller, name: TableName) -> bool:
    # `orders$partitions` and `orders@3` are other views of `orders`.
    base = name.table.partition("$")[0].partition("@")[0] or name.table
    return caller.allows_table(*name) and caller.allows_table(name.catalog, name.schema, base)


@dataclass
class TableAccess:
    _connections: Connections
    # By connection, user, catalog and schema: when the entry expires, and the tables that Trino listed.
    _listings: dict[tuple[str, str, str, str], tuple[float, frozenset[str]]] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def readable(self, caller: Caller, connection_name: str, tables: Iterable[TableName]) -> set[TableName]:
        """Those of `tables` that the caller may read. Trino's answer is cached five minutes; no answer means none."""
        connection = self._connections.get_sql(connection_name)
        if connection is None or not caller.allows_connection(connection.name):
            return set()
        allowed = {name for name in tables if not caller.bound_to_tables or persona_allows(caller, name)}
        try:
            user = engine_user(caller, connection)
        except Unauthorized:
            return set()
        if user is None:
            return allowed
        schemas = defaultdict(set)
        for name in allowed:
            schemas[name.catalog].add(name.schema)
        seen = {catalog: self._seen_by(user, connection, catalog, names) for catalog, names in schemas.items()}
        return {name for name in allowed if name.table in seen[name.catalog][name.schema]}

    def _seen_by(self, user: str, connection: Connection, catalog: str, schemas: set[str]) -> dict[str, frozenset[str]]:
        moment = time.monotonic()
        cached = {schema: self._listings.get((connection.name, user, catalog, schema)) for schema in schemas}
        known = {schema: entry[1] for schema, entry in cached.items() if entry and entry[0] > moment}
        if missing := sorted(schemas - known.keys()):
            listed, keep = self._list_as(user, connection, catalog, missing)
            with self._lock:
                if len(self._listings) > _MAX_CACHED_SCHEMAS:
                    self._listings.clear()
                for schema in missing:
                    known[schema] = frozenset(listed[schema])
                    self._listings[connection.name, user, catalog, schema] = moment + keep, known[schema]
        return known

    def _list_as(
        self, user: str, connection: Connection, catalog: str, schemas: list[str]
    ) -> tuple[dict[str, set[str]], float]:
        listed: dict[str, set[str]] = defaultdict(set)
        try:
            engine = self._connections.engine(connection)
            wanted = ", ".join(map(engine.dialect.quote_text, schemas))
            sql = engine.dialect.list_tables(catalog, f"table_schema IN ({wanted})")
            result = engine.execute(QueryRequest(sql, ALL_ROWS, _CHECK_SECONDS, user=user))
        except TacitError as error:
            log.info("No tables of %s are shown to %s: %s", catalog, user, error.message)
            return listed, _CACHE_FAILURE_SECONDS
        for schema, table in result.rows:
            listed[schema].add(table)
        return listed, _CACHE_SECONDS
