"""Assembles the services of facts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.memory.capture import Capturer
from tacit.memory.conflicts import Conflicts
from tacit.memory.drafting import Drafter
from tacit.memory.editing import FactEditor
from tacit.memory.facts import Facts
from tacit.memory.ledger import Ledger
from tacit.memory.linking import Filer
from tacit.memory.manage import MyMemory
from tacit.memory.queries import QueryValidator
from tacit.memory.query_fixes import QueryFixes
from tacit.memory.records import Records
from tacit.memory.views import Viewer
from tacit.memory.visibility import FactVisibility

if TYPE_CHECKING:
    from tacit.catalog.services import CatalogServices
    from tacit.claims.claims import Claims
    from tacit.core import Core
    from tacit.definitions.registry import Definitions
    from tacit.index.index import Index
    from tacit.query.services import QueryServices


@dataclass(frozen=True)
class MemoryServices:
    """The first three act for a caller. Review is built from the rest, which don't check who asks."""

    facts: Facts
    capturer: Capturer
    mine: MyMemory
    records: Records
    ledger: Ledger
    editor: FactEditor
    drafter: Drafter
    queries: QueryValidator
    conflicts: Conflicts
    visibility: FactVisibility


def build_memory(
    core: Core, index: Index, query: QueryServices, catalog: CatalogServices, claims: Claims, definitions: Definitions
) -> MemoryServices:
    records = Records(core.store)
    ledger = Ledger(core.store, records, index, claims, definitions)
    visibility = FactVisibility(catalog.catalog.access)
    viewer = Viewer(records, claims, visibility, catalog.catalog)
    filer = Filer(catalog.catalog, query)
    queries = QueryValidator(query, catalog.catalog, core.audit)
    drafter = Drafter(records, filer, claims, definitions, queries)
    conflicts = Conflicts(records, visibility)
    editor = FactEditor(records, ledger, drafter, filer, conflicts, visibility)
    capturer = Capturer(records, ledger, drafter, conflicts, visibility, index, claims, queries)
    if core.settings.memory.enabled and core.settings.knowledge.reflexive_capture.enabled:
        core.audit.follow("fixes", QueryFixes(core.audit, core.identities, capturer).learn)
    mine = MyMemory(records, ledger, editor, conflicts, viewer, catalog.catalog)
    facts = Facts(core.store, records, viewer)
    return MemoryServices(facts, capturer, mine, records, ledger, editor, drafter, queries, conflicts, visibility)
