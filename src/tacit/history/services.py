"""Assembles the learning from past queries."""

from dataclasses import dataclass

from tacit.catalog.services import CatalogServices
from tacit.core import Core
from tacit.history.calls import CallLearner
from tacit.history.examples import ExampleIndexer
from tacit.history.history import History
from tacit.history.importer import QueryImporter
from tacit.history.records import HistoryRecords
from tacit.index.index import Index


@dataclass(frozen=True)
class HistoryServices:
    history: History
    importer: QueryImporter


def build_history(core: Core, index: Index, catalog: CatalogServices) -> HistoryServices:
    records, examples = HistoryRecords(core.store, core.jobs), ExampleIndexer(core.store, index, catalog.catalog)
    learner = CallLearner(core.jobs, catalog, records, examples, core.settings.audit.retention_days)
    learner.register()
    # Existing stores keep their place in the audit log under this name.
    core.audit.follow("catalog", learner.learn)
    return HistoryServices(History(core.store, catalog.catalog), QueryImporter(catalog, records, examples))
