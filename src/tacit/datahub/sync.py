"""A full pass over DataHub: paged, resumable, and deleting only what DataHub itself says is gone."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import ASPECTS_BY_ENTITY
from tacit.catalog.model.urns import kind_of
from tacit.connectors.datahub_model import DataHubDown, DataHubRefused, ScrollPage, SearchFailed
from tacit.datahub.mirror import Mirror, source_of
from tacit.datahub.server import Servers, client_for, patiently
from tacit.errors import ConfigError, Conflict, TacitError
from tacit.references import TableName, entity_urn
from tacit.store.tables.catalog import records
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
_KINDS = sorted(ASPECTS_BY_ENTITY, key=lambda kind: (kind in _ABOUT_DATASETS, kind == "dataset"))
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
                while state.step < len(_KINDS):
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
        rules = [rule for rule in self._naming.rules() if rule.connection == job.payload.get("connection")]
        urns = list(dict.fromkeys([*(rule.spelled(name) for rule in rules), job.payload["urn"]]))
        try:
            with client_for(connection) as client:
                found = self._mirror.read(client, "dataset", urns, job.stopping)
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
        kind = _KINDS[state.step]
        try:
            page = self._scroll(client, kind, state, stopping)
            entities = self._mirror.read(client, kind, page.urns, stopping)
        except (DataHubRefused, SearchFailed) as refusal:
            if kind == "dataset":
                raise
            # An older server lacks some kinds, and may call that its own fault. A token may be barred from others.
            log.warning("DataHub's %s entities are not synced: %s", kind, refusal.message)
            state.skipped[kind] = refusal.message
            page, entities = ScrollPage([], None, 0), {}
        state.changed += self._mirror.save(name, entities, state.run)
        with self._holding(name, state):
            state.read[kind] = state.read.get(kind, 0) + len(page.urns)
            # A short page is not the end; only the lack of a cursor is.
            state.cursor = page.cursor if page.cursor != state.cursor or page.urns else None
            state.step += state.cursor is None
        if on_progress:
            on_progress(kind, state.read[kind], max(page.total, state.read[kind]))

    def _scroll(self, client: DataHubClient, kind: str, state: Pass, stopping: Cancellation) -> ScrollPage:
        platforms = [*self._naming.platforms(), *self._settings.extra_platforms]
        filters = {
            "dataset": {"platform.keyword": [entity_urn("dataPlatform", platform) for platform in platforms]},
            # The others are mined from query logs, by the million.
            "query": {"source": ["MANUAL"]},
        }
        scroll = partial(client.scroll, kind, filters.get(kind, {}), self._settings.page_size)
        try:
            return patiently(partial(scroll, state.cursor), stopping)
        except (SearchFailed, DataHubRefused):
            # DataHub keeps a cursor for minutes, and reports an expired one as a fault of its own.
            if not (state.resumed and state.cursor):
                raise
        state.read[kind], state.cursor, state.resumed = 0, None, False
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


def _key(connection: str) -> str:
    return f"datahub.sync:{connection}"


def _is_live(state: Pass) -> bool:
    return bool(state.holder) and time.time() - state.saved_at < _SILENT_SECONDS
