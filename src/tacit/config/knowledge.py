"""The `memory` and `knowledge` sections."""

from datetime import timedelta

from pydantic import Field

from tacit.config.base import Duration, Section, inert
from tacit.config.pages import PagesSection
from tacit.config.search import EmbeddingSection


class StalenessSection(Section):
    enabled: bool = Field(True, description="Flag a fact when a table or column that it names is dropped.")
    interval: Duration | None = inert()
    batch_size: int | None = inert()


class MemorySection(Section):
    enabled: bool = Field(True, description="Offer `memory_capture` and `memory_manage`.")
    embedding: EmbeddingSection = Field(default_factory=EmbeddingSection)
    staleness: StalenessSection = Field(default_factory=StalenessSection)


class ApplySection(Section):
    enabled: bool = Field(True, description="Offer `apply_knowledge`.")
    datahub_connection: str = Field(
        "", description="The DataHub connection that promotions are written to. By default, the one that is synced."
    )
    require_confirmation: bool = Field(
        False, description="`apply`, `rollback`, `retract` and `bulk_untag` change nothing until sent with `confirm`."
    )
    allow_self_review: bool = Field(
        False, description="With auth on, let people approve and apply their own captures. Labelled self-applied."
    )


class CatalogIndexSection(Section):
    enabled: bool = Field(True, description="Sync DataHub into the catalog on a schedule.")
    sync_interval: Duration = Field(timedelta(minutes=30), description="The time between syncs.")
    max_entries: int | None = inert()


class ReflexiveCaptureSection(Section):
    enabled: bool = Field(True, description="Keep a failed query and its fix as a private correction.")


class KnowledgeSection(Section):
    enabled: bool = Field(True, description="Off, `apply_knowledge` is not offered, so nothing new is shared.")
    apply: ApplySection = Field(default_factory=ApplySection)
    pages: PagesSection = Field(default_factory=PagesSection)
    catalog_index: CatalogIndexSection = Field(default_factory=CatalogIndexSection)
    reflexive_capture: ReflexiveCaptureSection = Field(default_factory=ReflexiveCaptureSection)
    verifiable_insights: bool | None = inert()
    search_provider_timeout: Duration = Field(
        timedelta(seconds=5), description="A source that takes longer is left out of a search, which says so."
    )
    search_embed_timeout: Duration = Field(
        timedelta(seconds=5), description="How long a search waits for its embedding before it goes by words alone."
    )
