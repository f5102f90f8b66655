"""The services that the portal's screens are drawn from: the same ones that tools use."""

from dataclasses import dataclass

from tacit.catalog.catalog import Catalog
from tacit.core import Core
from tacit.definitions.registry import Definitions
from tacit.history.history import History
from tacit.index.index import Index
from tacit.memory.services import MemoryServices
from tacit.pages.services import PageServices
from tacit.query.connections import Connections
from tacit.retrieval.linked_passages import LinkedPassages
from tacit.review.services import ReviewServices
from tacit.search.gaps import Gaps
from tacit.server.authentication import Authenticator
from tacit.server.pipeline import Pipeline


@dataclass(frozen=True)
class PortalServices:
    core: Core
    authenticator: Authenticator
    catalog: Catalog
    definitions: Definitions
    history: History
    index: Index
    memory: MemoryServices
    pages: PageServices
    review: ReviewServices
    linked: LinkedPassages
    gaps: Gaps
    pipeline: Pipeline
    connections: Connections
