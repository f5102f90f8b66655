"""Assembles the services of facts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.memory.capture import Capturer
from tacit.memory.conflicts import Conflicts
from tacit.memory.drafting import Drafter
from tacit.memory.facts import Facts
from tacit.memory.ledger import Ledger
from tacit.memory.linking import Filer
from tacit.memory.manage import FactEditor, MyMemory
from tacit.memory.query_fixes import QueryFixes
from tacit.memory.records import Records
from tacit.memory.views import Sight, Viewer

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
    filer: Filer
    conflicts: Conflicts
    sight: Sight


def build_memory(
    core: Core, index: Index, query: QueryServices, catalog: CatalogServices, claims: Claims, definitions: Definitions
) -> MemoryServices:
    records = Records(core.store)
    ledger = Ledger(core.store, records, index, claims, definitions)
    sight = Sight(catalog.catalog.access)
    viewer = Viewer(records, claims, sight)
    filer = Filer(catalog.catalog, query)
    drafter = Drafter(records, filer)
    conflicts = Conflicts(records, sight)
    editor = FactEditor(records, ledger, drafter, conflicts, claims)
    capturer = Capturer(records, ledger, drafter, conflicts, sight, index, claims, definitions)
    if core.settings.memory.enabled and core.settings.knowledge.reflexive_capture.enabled:
        core.audit.follow("fixes", QueryFixes(core.audit, core.identities, capturer).learn)
    mine = MyMemory(records, ledger, editor, viewer, catalog.catalog)
    facts = Facts(core.store, records, viewer)
    return MemoryServices(facts, capturer, mine, records, ledger, editor, filer, conflicts, sight)
