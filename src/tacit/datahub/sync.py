"""A full pass over DataHub: paged, resumable, and deleting only what DataHub itself says is gone."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import ASPECTS_BY_ENTITY
from tacit.catalog.model.siblings import DBT
from tacit.catalog.model.urns import canonical_urn, default_name, kind_of, parse_field_urn
from tacit.connectors.datahub_model import (
    DataHubDown,
    DataHubRefused,
    Forbidden,
    ScrollPage,
    SearchFailed,
    SearchFilter,
)
from tacit.datahub.mirror import Entities, Mirror, named_siblings, platform_of, source_of
from tacit.datahub.server import Servers, client_for, patiently
from tacit.errors import ConfigError, Conflict, TacitError
from tacit.references import TableName, entity_urn
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import entries, records
from tacit.text.output import without_empty

if TYPE_CHECKING:
    from tacit.catalog.ingest.writer import CatalogWriter
    from tacit.catalog.model.naming import Naming
    from tacit.config import Settings
    from tacit.connectors.datahub import DataHubClient
    from tacit.datahub.writeback import WriteBack
    from tacit.store.engine import Store
    from tacit.store.jobs import Job

log = logging.getLogger(__name__)

# What datasets refer to comes first, so that each dataset is indexed once, with its labels' names.
_ABOUT_DATASETS = ("dataProduct", "query", "incident", "dataContract", "assertion")
_LISTED_WHOLE = [kind for kind in ASPECTS_BY_ENTITY if kind != "schemaField"]
# A table need not name its dbt model, so those are listed too. They and columns are kept if their table is known.
_DBT_STEP = "dbt dataset"
_STEPS = (
    *sorted(_LISTED_WHOLE, key=lambda kind: (kind in _ABOUT_DATASETS, kind == "dataset")),
    _DBT_STEP,
    "schemaField",
)
# A pass that has saved no page for this long has lost its process.
_SILENT_SECONDS = 120

# Told the kind of entity being read, how many of them are done, and how many there are.
OnProgress = Callable[[str, int, int], None]


@dataclass
class Pass:
    """How far a sync has come. It is saved with every page."""

    run: str
    holder: str = ""
    saved_at: float = 0
    step: int = 0
    cursor: str | None = None
    read: dict[str, int] = field(default_factory=dict)
    changed: int = 0
    removed: int = 0
    # Kinds of entity that DataHub would not list, with its reason.
    skipped: dict[str, str] = field(default_factory=dict)
    # How many entities of each kind the token may not read.
    unreadable: dict[str, int] = field(default_factory=dict)
    resumed: bool = False


class TakenOver(Conflict):
    pass


class Sync:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        servers: Servers,
        naming: Naming,
        writer: CatalogWriter,
        writeback: WriteBack,
    ) -> None:
        self._settings = settings.datahub_sync
        self._interval = settings.knowledge.catalog_index.sync_interval.total_seconds()
        self._store = store
        self._servers = servers
        self._naming = naming
        self._writer = writer
        self._writeback = writeback
        self._mirror = Mirror(store, writer, writeback, profiles=self._settings.profiles)

    def run(
        self, *, restart: bool = False, on_progress: OnProgress | None = None, stopping: Cancellation | None = None
    ) -> Pass:
        """Syncs now. A pass that was cut short lately is resumed, and one that is under way elsewhere is taken over."""
        connection = self._servers.synced()
        if connection is None:
            raise ConfigError(
                "There is no DataHub to sync.",
                hint="Set toolkits.datahub (with enabled: true), and check semantic.provider and semantic.instance.",
            )
        name, stopping = connection.name, stopping or Cancellation()
        state = self._claim(name, restart)
        try:
            with client_for(connection) as client:
                while state.step < len(_STEPS):
                    self._read_page(client, name, state, stopping, on_progress)
                self._confirm_missing(client, name, state, stopping)
            with self._store.write():
                with self._holding(name, state):
                    state.removed += self._writer.sweep(source_of(name), state.run)
                self._store.set_value(_key(name), {})
        except TakenOver:
            raise
        except BaseException as error:
            self._give_up(name, state, error.message if isinstance(error, DataHubDown | DataHubRefused) else "")
            raise
        self._writeback.hurry()
        return state

    def scheduled(self, job: Job) -> None:
        connection = self._servers.synced()
        if connection is None or ((state := self._saved(connection.name)) and _is_live(state)):
            return
        try:
            self.run(stopping=job.stopping)
        except TakenOver:
            log.info("The scheduled DataHub sync was taken over by another")

    def fetch_table(self, job: Job) -> None:
        """Brings a table that was queried before any sync had seen it."""
        connection = self._servers.synced()
        if connection is None:
            return
        name = TableName(job.payload["catalog"], job.payload["schema"], job.payload["table"])
        schemes = [scheme for scheme in self._naming.schemes() if scheme.connection == job.payload.get("connection")]
        urns = list(dict.fromkeys([*(scheme.spelled(name) for scheme in schemes), job.payload["urn"]]))
        try:
            with client_for(connection) as client:
                found = self._mirror.read(client, "dataset", urns, job.stopping)
                found = self._mirror.with_siblings(client, found, (), job.stopping)
        except TacitError as error:
            log.info("A table was not fetched from DataHub, and waits for the next sync: %s", error.message)
            return
        state = self._saved(connection.name)
        known = without_empty(found)
        self._mirror.save(connection.name, known, state.run if state else None)

    def _read_page(
        self, client: DataHubClient, name: str, state: Pass, stopping: Cancellation, on_progress: OnProgress | None
    ) -> None:
        stopping.check()
        step = _STEPS[state.step]
        try:
            page = self._scroll(client, name, step, state, stopping)
            entities = self._read(client, name, step, page.urns, state, stopping)
        except (DataHubRefused, SearchFailed, Forbidden) as refusal:
            if step == "dataset":
                raise
            # An older server lacks some kinds, and may call that its own fault. A token may be barred from others.
            log.warning("DataHub's %s entities are not synced: %s", step, refusal.message)
            state.skipped[step] = refusal.message
            page, entities = ScrollPage([], None, 0), {}
        state.changed += self._mirror.save(name, entities, state.run)
        with self._holding(name, state):
            state.read[step] = state.read.get(step, 0) + len(entities.keys() & page.urns)
            # A short page is not the end; only the lack of a cursor is.
            state.cursor = page.cursor if page.cursor != state.cursor or page.urns else None
            if step == "dataset" and state.cursor is None and step in state.unreadable and not state.read[step]:
                raise Forbidden("The token may read none of DataHub's datasets.", hint="Give its user that privilege.")
            state.step += state.cursor is None
        if on_progress:
            on_progress(step, state.read[step], max(page.total, state.read[step]))

    def _read(
        self, client: DataHubClient, name: str, step: str, urns: list[str], state: Pass, stopping: Cancellation
    ) -> Entities:
        if step == "schemaField":
            tables = {urn: field[0] for urn in urns if (field := parse_field_urn(urn))}
            known = self._known(tables.values())
            urns = [urn for urn, table in tables.items() if table in known]
        elif step == _DBT_STEP:
            urns = self._not_yet_read(name, urns, state.run)
        entities = self._mirror.read(client, _kind(step), urns, stopping)
        if unreadable := len(set(urns) - entities.keys()):
            state.unreadable[step] = state.unreadable.get(step, 0) + unreadable
        if _kind(step) != "dataset":
            return entities
        if step == _DBT_STEP:
            entities = self._of_our_tables(entities)
        return self._mirror.with_siblings(client, entities, self._platforms(), stopping)

    def _of_our_tables(self, models: Entities) -> Entities:
        siblings = {urn: list(map(canonical_urn, named_siblings(urn, aspects))) for urn, aspects in models.items()}
        known, platforms = self._known(urn for urns in siblings.values() for urn in urns), self._platforms()
        return {
            urn: aspects
            for urn, aspects in models.items()
            if any(sibling in known or platform_of(sibling) in platforms for sibling in siblings[urn])
        }

    def _platforms(self) -> list[str]:
        return [*self._naming.platforms(), *self._settings.extra_platforms]

    def _filters(self, name: str, step: str) -> list[SearchFilter] | None:
        """An entity is listed if it passes any of them. None where there is nothing to list."""
        if step == "schemaField":
            # Every column may be an entity. Those that matter have a structured property.
            properties = self._writer.urns(source_of(name), "structuredProperty")
            return [SearchFilter(f"structuredProperties.{default_name(urn)}") for urn in properties] or None
        if _kind(step) == "dataset":
            platforms = [DBT] if step == _DBT_STEP else self._platforms()
            return [SearchFilter("platform.keyword", tuple(entity_urn("dataPlatform", each) for each in platforms))]
        # The other queries are mined from logs, by the million.
        return [SearchFilter("source", ("MANUAL",))] if step == "query" else []

    def _scroll(self, client: DataHubClient, name: str, step: str, state: Pass, stopping: Cancellation) -> ScrollPage:
        filters = self._filters(name, step)
        if filters is None:
            return ScrollPage([], None, 0)
        scroll = partial(client.scroll, _kind(step), filters, self._settings.page_size)
        try:
            return patiently(partial(scroll, state.cursor), stopping)
        except (DataHubDown, DataHubRefused) as error:
            # DataHub keeps a cursor for minutes, and reports an expired one as a fault of its own.
            if isinstance(error, Forbidden) or not (state.resumed and state.cursor):
                raise
        state.read[step], state.cursor, state.resumed = 0, None, False
        return patiently(partial(scroll, None), stopping)

    def _confirm_missing(self, client: DataHubClient, name: str, state: Pass, stopping: Cancellation) -> None:
        """The search index lags, and is empty while it is rebuilt. So what it did not list is asked for by name."""
        for urns in self._unseen(name, state.run):
            for kind in {kind_of(urn) for urn in urns}:
                stopping.check()
                batch = [urn for urn in urns if kind_of(urn) == kind]
                entities = {} if kind in state.skipped else self._mirror.read(client, kind, batch, stopping)
                self._mirror.save(name, entities, state.run)
                with self._holding(name, state):
                    self._writer.mark(source_of(name), batch, state.run)
                    state.removed += len(batch) - self._count(name, batch)

    def _unseen(self, name: str, run: str) -> Iterator[list[str]]:
        unseen = sa.select(records.c.source_urn).where(
            records.c.source == source_of(name), records.c.run.is_distinct_from(run)
        )
        urns = [""]
        while urns:
            page = unseen.where(records.c.source_urn > urns[-1]).order_by(records.c.source_urn)
            with self._store.read() as db:
                urns = list(db.scalars(page.limit(self._settings.page_size)))
            yield urns

    def _known(self, urns: Iterable[str]) -> set[str]:
        with self._store.read() as db:
            return {row.urn for row in select_by(db, sa.select(entries.c.urn).where(entries.c.urn.in_(KEYS)), urns)}

    def _not_yet_read(self, name: str, urns: list[str], run: str) -> list[str]:
        read = sa.select(records.c.source_urn).filter_by(source=source_of(name), run=run)
        with self._store.read() as db:
            return sorted(set(urns) - set(db.scalars(read.where(records.c.source_urn.in_(urns)))))

    def _count(self, name: str, urns: list[str]) -> int:
        kept = sa.select(sa.func.count()).where(records.c.source == source_of(name), records.c.source_urn.in_(urns))
        with self._store.read() as db:
            return db.scalar(kept) or 0

    def _saved(self, name: str) -> Pass | None:
        saved = self._store.value(_key(name))
        return Pass(**saved) if saved else None

    def _claim(self, name: str, restart: bool) -> Pass:
        with self._store.write():
            self._store.lock(_key(name))
            run, state = self._writer.begin(source_of(name)), self._saved(name)
            if state is None:
                state = Pass(run)
            elif restart or _is_live(state) or time.time() - state.saved_at > self._interval:
                # The id is kept, so that a displaced pass can't sweep away what this one marks.
                state = Pass(state.run)
            else:
                state.resumed = bool(state.step or state.cursor)
            state.holder, state.saved_at = uuid.uuid4().hex, time.time()
            self._store.set_value(_key(name), asdict(state))
        return state

    @contextmanager
    def _holding(self, name: str, state: Pass) -> Iterator[None]:
        """A transaction that also saves the pass, provided that it is still ours."""
        with self._store.write():
            self._store.lock(_key(name))
            saved = self._saved(name)
            if saved is None or saved.holder != state.holder:
                raise TakenOver("Another sync has taken over from this one.", hint="It will finish the work.")
            yield
            state.saved_at = time.time()
            self._store.set_value(_key(name), asdict(state))

    def _give_up(self, name: str, state: Pass, reason: str) -> None:
        with self._store.write():
            self._store.lock(_key(name))
            if (saved := self._saved(name)) and saved.holder == state.holder:
                self._store.set_value(_key(name), asdict(saved) | {"holder": ""})
                self._writer.fail(source_of(name), reason or "The sync was interrupted.")


def _kind(step: str) -> str:
    return "dataset" if step == _DBT_STEP else step


def _key(connection: str) -> str:
    return f"datahub.sync:{connection}"


def _is_live(state: Pass) -> bool:
    return bool(state.holder) and time.time() - state.saved_at < _SILENT_SECONDS
