"""Assembles the services of facts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.memory.capture import Capturer
from tacit.memory.conflicts import Conflicts
from tacit.memory.drafting import Drafter
from tacit.memory.facts import Facts
from tacit.memory.filing import Filer
from tacit.memory.learning import Learner
from tacit.memory.ledger import Ledger
from tacit.memory.manage import Editor, MyMemory
from tacit.memory.records import Records
from tacit.memory.views import Sight, Viewer

if TYPE_CHECKING:
    from tacit.catalog.definitions import Definitions
    from tacit.catalog.services import CatalogServices
    from tacit.core import Core
    from tacit.index.services import Index
    from tacit.memory.claims.services import Claims
    from tacit.query.services import QueryServices


@dataclass(frozen=True)
class MemoryServices:
    """The first three act for a caller. Review is built from the rest, which don't check who asks."""

    facts: Facts
    capturer: Capturer
    mine: MyMemory
    records: Records
    ledger: Ledger
    editor: Editor
    filer: Filer
    conflicts: Conflicts
    sight: Sight


def build_memory(
    core: Core, index: Index, query: QueryServices, catalog: CatalogServices, claims: Claims, definitions: Definitions
) -> MemoryServices:
    records = Records(core.store)
    ledger = Ledger(core.store, records, index, claims, definitions)
    sight = Sight(catalog.catalog, query)
    viewer = Viewer(records, claims, sight)
    filer = Filer(catalog.catalog, query)
    drafter = Drafter(records, filer)
    conflicts = Conflicts(records, sight)
    editor = Editor(records, ledger, drafter, conflicts, claims)
    capturer = Capturer(records, ledger, drafter, conflicts, sight, index, claims, definitions)
    if core.settings.memory.enabled and core.settings.knowledge.reflexive_capture.enabled:
        core.audit.follow("fixes", Learner(core.audit, core.identities, capturer).learn)
    mine = MyMemory(records, ledger, editor, viewer, catalog.catalog)
    facts = Facts(core.store, records, viewer)
    return MemoryServices(facts, capturer, mine, records, ledger, editor, filer, conflicts, sight)
