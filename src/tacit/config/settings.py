"""Every setting, typed."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from tacit.config.access import AuthSection, ColumnRules, PersonaSection, RoleMapping
from tacit.config.base import Section, inert
from tacit.config.catalog import CatalogSection, QuerySection, SemanticSection, StorageSection
from tacit.config.datahub import DataHubSyncSection
from tacit.config.embedded import EmbeddedSection
from tacit.config.enrichment import EnrichmentSection
from tacit.config.exports import ExportsSection
from tacit.config.knowledge import KnowledgeSection, MemorySection
from tacit.config.pages import ClaimsSection, FetchSection
from tacit.config.postgres_url import PostgresUrl
from tacit.config.search import SearchSection
from tacit.config.server import (
    AdminSection,
    AuditSection,
    DatabaseSection,
    ObservabilitySection,
    PortalSection,
    PurposeSection,
    RateLimitSection,
    SecretsSection,
    ServerSection,
    SessionsSection,
    ToolsSection,
    WorkflowSection,
)
from tacit.config.toolkits import ToolkitsSection

Profile = Literal["a0", "a1", "a2", "a3"]


class LoadingSection(Section):
    strict: bool = Field(False, description="Unknown keys are errors, not warnings.")


class Settings(Section):
    apiVersion: Literal["v1"] = Field("v1", description="The version of this format.")
    home: Path = Field(description="The folder that holds state. Defaults to one per `data` folder or `db`.")
    data: Path | None = Field(None, description="A folder of data files to serve.")
    db: PostgresUrl | None = Field(None, description="A Postgres database to query, as `postgresql://…`.")
    profile: Profile = Field("a3", description="Which layers are on.")
    config: LoadingSection = Field(default_factory=LoadingSection)
    server: ServerSection = Field(default_factory=ServerSection)
    database: DatabaseSection = Field(default_factory=DatabaseSection)
    secrets: SecretsSection = Field(default_factory=SecretsSection)
    auth: AuthSection = Field(default_factory=AuthSection)
    personas: dict[str, PersonaSection] = Field({}, description="What each kind of caller may do.")
    # Written as `personas.role_mapping`; the loader lifts it out.
    role_mapping: RoleMapping = Field(default_factory=RoleMapping)
    masking: ColumnRules = Field(
        default_factory=ColumnRules, description="Columns that are masked for every caller, also on a laptop."
    )
    admin: AdminSection = Field(default_factory=AdminSection)
    portal: PortalSection = Field(default_factory=PortalSection)
    audit: AuditSection = Field(default_factory=AuditSection)
    observability: ObservabilitySection = Field(default_factory=ObservabilitySection)
    sessions: SessionsSection = Field(default_factory=SessionsSection)
    purpose: PurposeSection = Field(default_factory=PurposeSection)
    workflow: WorkflowSection = Field(default_factory=WorkflowSection)
    rate_limit: RateLimitSection = Field(default_factory=RateLimitSection)
    tools: ToolsSection = Field(default_factory=ToolsSection)
    toolkits: ToolkitsSection = Field(default_factory=ToolkitsSection)
    embedded: EmbeddedSection = Field(default_factory=EmbeddedSection)
    exports: ExportsSection = Field(default_factory=ExportsSection)
    catalog: CatalogSection = Field(default_factory=CatalogSection)
    semantic: SemanticSection = Field(default_factory=SemanticSection)
    query: QuerySection = Field(default_factory=QuerySection)
    storage: StorageSection = Field(default_factory=StorageSection)
    datahub_sync: DataHubSyncSection = Field(default_factory=DataHubSyncSection)
    enrichment: EnrichmentSection = Field(default_factory=EnrichmentSection)
    search: SearchSection = Field(default_factory=SearchSection)
    fetch: FetchSection = Field(default_factory=FetchSection)
    memory: MemorySection = Field(default_factory=MemorySection)
    knowledge: KnowledgeSection = Field(default_factory=KnowledgeSection)
    claims: ClaimsSection = Field(default_factory=ClaimsSection)
    oauth: Any = inert()
    resources: Any = inert()
    mcpapps: Any = inert()
    tuning: Any = inert()
    progress: Any = inert()
    client_logging: Any = inert()
    icons: Any = inert()
    elicitation: Any = inert()
    notifications: Any = inert()
    scripts: Any = inert()
    calls: Any = inert()
    session_gate: Any = inert()
    apigateway: Any = inert()

    @property
    def has_postgres(self) -> bool:
        """Whether there is a Postgres database to query."""
        return bool(self.db or self.toolkits.postgres.active)
