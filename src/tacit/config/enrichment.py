"""The `enrichment` section: what rides on results."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from tacit.config.base import Duration, Section, inert


class DedupSection(Section):
    enabled: bool = Field(True, description="Leave out context that was already sent under the call's own handle.")
    mode: Literal["reference", "summary", "none"] = Field(
        "reference", description="What stands in for it: the tables' names, a short summary of each, or nothing."
    )
    entry_ttl: Duration = Field(timedelta(minutes=5), description="How long context counts as sent.")
    session_timeout: Duration = inert(timedelta(minutes=30))


class EnrichmentSection(Section):
    trino_semantic_enrichment: bool = Field(True, description="Catalog context and warnings on SQL results.")
    datahub_query_enrichment: bool = Field(True, description="How to query a dataset, on `datahub_*` results.")
    s3_semantic_enrichment: bool = Field(True, description="Matching datasets on `s3_*` results.")
    datahub_storage_enrichment: bool = Field(True, description="Where a dataset lies in S3, on `datahub_*` results.")
    warnings: bool = Field(True, description="Check each statement against what is known, and return `warnings`.")
    unwrap_json: bool = Field(True, description="Parse a result that is one cell of JSON, unless the call says not to.")
    column_context_filtering: bool = Field(
        True, description="Send notes only on the columns that a statement names, and on sensitive ones."
    )
    search_schema_preview: bool = Field(True, description="List a dataset's first columns in `query_context`.")
    schema_preview_max_columns: int = Field(15, ge=1, description="How many columns that list holds.")
    estimate_row_counts: bool = Field(False, description="Add the catalog's row count to `query_context`.")
    semantic_fallback: bool = Field(False, description="Suggest similar tables when a described one has no entry.")
    semantic_fallback_top_k: int = Field(1, ge=1, le=10, description="How many it suggests.")
    memory_limit: int = Field(5, ge=0, le=50, description="The most memories and insights on one result.")
    memory_context_budget_bytes: int = Field(1500, ge=0, description="Past this, they are listed by reference only.")
    memory_summary_bytes: int = Field(280, ge=20, description="Where the text of each is cut.")
    rules_budget_bytes: int = Field(
        4200, ge=0, description="The room for page passages and definitions on one result; 0 switches them off."
    )
    context_budget_bytes: int = Field(12_000, ge=1000, description="The room for all that rides on one result.")
    session_dedup: DedupSection = Field(default_factory=DedupSection)

    @property
    def any_enabled(self) -> bool:
        """With all four switches off, memories and pages stay off results too."""
        return (
            self.trino_semantic_enrichment
            or self.datahub_query_enrichment
            or self.s3_semantic_enrichment
            or self.datahub_storage_enrichment
        )
