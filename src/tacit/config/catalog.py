"""The `catalog`, `semantic`, `query` and `storage` sections."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from tacit.config.base import Duration, Section, inert


class CrawlSection(Section):
    enabled: bool = Field(True, description="List the tables and columns of each connection in the background.")
    interval: Duration = Field(
        timedelta(minutes=30), gt=timedelta(0), description="Time between crawls of a Trino connection."
    )
    folder_interval: Duration = Field(
        timedelta(seconds=10), gt=timedelta(0), description="Time between looks at a `--data` folder."
    )


class ValueSection(Section):
    enabled: bool = Field(True, description="Gather column values, date ranges and key uniqueness.")
    max_values: int = Field(25, ge=1, le=1000, description="Values are kept for columns with at most this many.")
    max_rows: int | None = Field(
        None,
        ge=1,
        description="The most rows that are read from one table. Unset, 100,000, or 5,000,000 in a `--data` folder.",
    )
    max_age: Duration = Field(timedelta(hours=24), description="Values older than this are gathered again.")
    timeout: Duration = Field(timedelta(seconds=20), gt=timedelta(0), description="The limit on each sampling query.")
    budget: Duration = Field(
        timedelta(seconds=30), gt=timedelta(0), description="Time spent on a connection after each crawl."
    )
    propose_tags: bool = Field(True, description="Propose a `pii` tag, for review, on columns detected as personal.")
    sensitive_tags: list[str] = Field(
        default_factory=list,
        description="More tags or terms that keep a column from being sampled, beside pii, personal, sensitive, "
        "confidential, restricted and secret.",
    )


class CatalogSection(Section):
    crawl: CrawlSection = Field(default_factory=CrawlSection)
    values: ValueSection = Field(default_factory=ValueSection)


class CacheSection(Section):
    enabled: bool = inert(False)
    ttl: Duration = inert(timedelta(minutes=5))


class UrnMapping(Section):
    platform: str = Field("trino", description="DataHub's platform for Trino tables, unless a connection names one.")
    catalog_mapping: dict[str, str] = Field(default_factory=dict, description="Trino catalog to DataHub's name for it.")


class ColumnTransform(Section):
    target_pattern: str = Field("*", description="A glob for the columns that this applies to.")
    strip_prefix: str = Field("", description="Taken off a column's name before it is looked for upstream.")
    strip_suffix: str = Field("", description="As `strip_prefix`, at the end of the name.")


class LineageAlias(Section):
    source: str = Field(description="The table whose column notes are inherited.")
    targets: list[str] = Field(default_factory=list, description="Globs for the tables that inherit them.")
    column_mapping: dict[str, str] = Field(default_factory=dict, description="Target column to source column.")


class LineageSection(Section):
    enabled: bool = Field(True, description="An undocumented column takes the notes of its upstream.")
    max_hops: int = Field(2, ge=1, le=5, description="How far upstream to look.")
    inherit: list[Literal["descriptions", "glossary_terms", "tags"]] = Field(
        ["descriptions", "glossary_terms", "tags"], description="What is inherited."
    )
    conflict_resolution: Literal["nearest", "all", "skip"] = Field(
        "nearest",
        description="With several documented upstreams: take the nearest, fill gaps from all, or take none.",
    )
    prefer_column_lineage: bool = Field(True, description="Use column lineage where there is any, before names.")
    column_transforms: list[ColumnTransform] = Field(
        default_factory=list, description="Renamings to try when matching columns by name."
    )
    aliases: list[LineageAlias] = Field(default_factory=list, description="Inheritance without recorded lineage.")
    cache_ttl: Duration = inert(timedelta(minutes=10))
    timeout: Duration = inert(timedelta(seconds=5))


class SemanticSection(Section):
    provider: Literal["datahub", "noop"] | None = Field(
        None, description="`noop` switches DataHub sync off. Unset, a configured DataHub is synced."
    )
    instance: str | None = Field(None, description="The DataHub connection to sync. Unset, the default one.")
    cache: CacheSection = Field(default_factory=CacheSection)
    urn_mapping: UrnMapping = Field(default_factory=UrnMapping)
    lineage: LineageSection = Field(default_factory=LineageSection)


class ReverseUrnMapping(Section):
    platform: str | None = inert()
    catalog_mapping: dict[str, str] = Field(default_factory=dict, description="DataHub's name to the Trino catalog.")


class QuerySection(Section):
    provider: Literal["trino", "noop"] | None = inert()
    instance: str | None = Field(None, description="The connection named first for a table that several can query.")
    urn_mapping: ReverseUrnMapping = Field(default_factory=ReverseUrnMapping)


class StorageSection(Section):
    provider: Literal["s3", "noop"] | None = inert()
    instance: str | None = Field(None, description="The connection named for S3 datasets. Unset, the default one.")
