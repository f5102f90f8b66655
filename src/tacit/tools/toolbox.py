"""Every tool of this deployment. They are listed from the settings alone, so a client need not wait for services."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tacit.access.caller import Caller, matches
from tacit.config import Settings
from tacit.tools.api import ApiTools
from tacit.tools.base import Prompt, Tool, ToolSchema, tools_of
from tacit.tools.curation import CURATE, CurationTools
from tacit.tools.datahub import DataHubTools
from tacit.tools.export import ExportTools
from tacit.tools.fetch import FetchTools
from tacit.tools.memory import MemoryTools
from tacit.tools.metrics import MetricTools
from tacit.tools.platform import PlatformTools
from tacit.tools.review import ReviewTools
from tacit.tools.s3 import S3Tools
from tacit.tools.search import SearchTools
from tacit.tools.sql import SqlTools
from tacit.tools.sql_handlers import SqlHandlers
from tacit.tools.trino import TrinoTools

if TYPE_CHECKING:
    from tacit.access.sessions import Sessions
    from tacit.catalog.services import CatalogServices
    from tacit.curation.services import CurationServices
    from tacit.enrichment.enricher import Enricher
    from tacit.exports.exporter import Exporter
    from tacit.fetch.fetcher import Fetcher
    from tacit.memory.services import MemoryServices
    from tacit.metrics.service import MetricService
    from tacit.pages.services import PageServices
    from tacit.query.services import QueryServices
    from tacit.review.services import ReviewServices
    from tacit.search.search import Search


@dataclass(frozen=True)
class ToolServices:
    settings: Settings
    sessions: Sessions
    query: QueryServices
    catalog: CatalogServices
    search: Search
    fetcher: Fetcher
    memory: MemoryServices
    pages: PageServices
    review: ReviewServices
    curation: CurationServices
    metrics: MetricService
    exporter: Exporter
    enricher: Enricher


# Each class of `@tool` methods, and how it is made. Tools are listed in this order.
FAMILIES: Mapping[type, Callable[[ToolServices], object]] = {
    PlatformTools: lambda s: PlatformTools(s.settings, s.sessions, s.query, s.pages, s.review),
    SearchTools: lambda s: SearchTools(s.search),
    FetchTools: lambda s: FetchTools(s.fetcher),
    TrinoTools: lambda s: TrinoTools(SqlHandlers("trino", s.query, s.catalog.catalog)),
    SqlTools: lambda s: SqlTools(SqlHandlers("sql", s.query, s.catalog.catalog)),
    MetricTools: lambda s: MetricTools(s.metrics, s.query),
    ExportTools: lambda s: ExportTools(s.exporter, s.query, s.catalog.catalog, s.enricher),
    S3Tools: lambda s: S3Tools(s.query),
    DataHubTools: lambda s: DataHubTools(s.catalog, s.fetcher),
    ApiTools: lambda s: ApiTools(s.query),
    MemoryTools: lambda s: MemoryTools(s.memory, s.review.neighbours),
    CurationTools: lambda s: CurationTools(s.curation),
    ReviewTools: lambda s: ReviewTools(s.review),
}


def declared_tools() -> list[ToolSchema]:
    """Every tool, whether or not the settings list it."""
    return [schema for family in FAMILIES for schema, _ in tools_of(family)]


class Toolbox:
    def __init__(self, settings: Settings) -> None:
        descriptions = _description_overrides(settings)
        purpose = settings.purpose
        self.schemas = {
            schema.name: replace(
                schema,
                description=descriptions.get(schema.name, schema.description),
                takes_session=settings.sessions.handles.enabled and schema.name != "platform_info",
                takes_purpose=purpose.enabled
                and (matches(purpose.tools, schema.name) or f"kind:{schema.kind}" in purpose.tools),
            )
            for family in FAMILIES
            for schema, _ in tools_of(family)
            if schema.listed is None or getattr(family, schema.listed)(settings)
        }

    def visible(self, caller: Caller) -> list[ToolSchema]:
        return [schema for name, schema in self.schemas.items() if caller.allows_tool(name)]

    def prompts(self, caller: Caller) -> list[Prompt]:
        return [prompt for prompt in (CURATE,) if prompt.tool in self.schemas and caller.allows_tool(prompt.tool)]

    def bind(self, services: ToolServices) -> dict[str, Tool]:
        """The listed tools by name, ready to run."""
        instances = [make(services) for make in FAMILIES.values()]
        return {
            schema.name: Tool(self.schemas[schema.name], partial(method, instance))
            for instance in instances
            for schema, method in tools_of(type(instance))
            if schema.name in self.schemas
        }


def _description_overrides(settings: Settings) -> dict[str, str]:
    toolkits = settings.toolkits
    overrides: dict[str, str] = {}
    for toolkit in (toolkits.trino, toolkits.postgres, toolkits.s3, toolkits.datahub):
        for instance in toolkit.instances.values():
            overrides |= instance.descriptions
    return overrides | settings.tools.description_overrides
