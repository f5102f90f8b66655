"""Learns from the statements that Tacit itself has run."""

from dataclasses import dataclass
from datetime import timedelta

from tacit.audit.event import AuditEvent
from tacit.catalog.ingest.indexer import TABLES_REFRESHED
from tacit.catalog.model.facets import digest_of
from tacit.catalog.services import CatalogServices
from tacit.clock import now
from tacit.errors import InvalidArguments
from tacit.history.examples import ExampleIndexer
from tacit.history.reading import QueryReading, TableResolver
from tacit.history.records import HistoryRecords, QueryRun
from tacit.sql.parser import TooComplex
from tacit.sql.statement import Effect
from tacit.store.jobs import Job, Jobs

SUMMARISE = "history.summarise"
INDEX_EXAMPLES = "history.examples"


@dataclass(frozen=True)
class CallLearner:
    _jobs: Jobs
    _catalog: CatalogServices
    _records: HistoryRecords
    _examples: ExampleIndexer
    _retention_days: int

    def register(self) -> None:
        self._jobs.handle(SUMMARISE, lambda job: self._records.summarise([job.key]))
        self._jobs.handle(INDEX_EXAMPLES, lambda _: self._examples.refresh())
        self._jobs.every("history.maintenance", timedelta(minutes=10), self._maintain)
        # A new table may complete an example, and a new tag may make one of its values sensitive.
        self._jobs.subscribe(TABLES_REFRESHED, "history", lambda _: self._examples.refresh())

    def learn(self, event: AuditEvent) -> None:
        arguments, connections, usage = event.parameters or {}, self._catalog.connections, self._catalog.usage
        connection = connections.get_sql(event.connection or "")
        if not (event.success and connection and isinstance(sql := arguments.get("sql"), str)):
            return
        engine = connections.engine(connection)
        try:
            statement = engine.dialect.parse(sql)
        except InvalidArguments:
            return
        catalog = str(arguments.get("catalog") or "").lower() or engine.default_catalog
        schema = str(arguments.get("schema") or "").lower() or engine.default_schema
        if statement.effect is Effect.WRITE:
            names = statement.table_names(catalog, schema)
            usage.note_write(
                connection.name,
                {name: self._catalog.catalog.urn_of(name, connection=connection.name) for name in names},
            )
            return
        tables = TableResolver(self._catalog.catalog, connection.name).tables(statement, catalog, schema)
        usage.note_read(connection.name, [table.urn for table in tables.values()])
        if not tables or statement.tree is None:
            return
        try:
            reading = QueryReading(statement, tables)
            run = QueryRun.of(
                reading, connection.name, event.user_id, digest_of(reading.portable_text()), event.timestamp
            )
        except (TooComplex, RecursionError):
            return
        usage.keep_joins(run.joins)
        # A query that drew a warning is no model for others.
        if not statement.explained and all(finding.kind != "warning" for finding in event.findings or ()):
            added = self._records.add([run], imported=False)
            for urn in added.changed_urns:
                self._jobs.enqueue(SUMMARISE, urn)
            if added.changed_urns and added.has_example:
                self._jobs.enqueue(INDEX_EXAMPLES)

    def _maintain(self, _: Job) -> None:
        if self._retention_days:
            self._records.summarise(self._records.forget_calls_before(now() - timedelta(days=self._retention_days)))
        self._examples.refresh()
