"""Settings of knowledge pages, `fetch` and checked claims."""

from datetime import timedelta

from pydantic import Field

from tacit.config.base import Duration, Section


class PagesSection(Section):
    dedup_threshold: float = Field(
        default=0.85, gt=0, le=1, description="A new page this similar to an existing one needs `force_new`."
    )
    dedup_disabled: bool = Field(default=False, description="Create pages without looking for near-duplicates.")
    oversize_bytes: int = Field(default=16_384, gt=0, description="Suggest splitting a page whose body is larger.")
    oversize_sections: int = Field(default=12, gt=0, description="Suggest splitting a page with more headings.")
    suggested_edges: bool = Field(
        default=True, description="Offer unlinked mentions of another page's title as suggested edges."
    )


class FetchSection(Section):
    deep: bool = Field(default=True, description="Follow links to the `depth` asked for. Off, `fetch` follows none.")
    max_depth: int = Field(default=5, ge=0, description="The most links that one `fetch` follows from a page.")
    max_chars: int = Field(
        default=30_000, ge=2_000, description="The characters that the documents of one `fetch` may take."
    )


class ClaimsSection(Section):
    withhold: bool = Field(
        default=True, description="Withhold the text of a claim that failed its check. Off, it is only labelled."
    )
    interval: Duration = Field(
        default=timedelta(hours=1), ge=timedelta(seconds=1), description="How often each check is run again."
    )
    timeout: Duration = Field(
        default=timedelta(seconds=20), ge=timedelta(seconds=1), description="The time limit of one check."
    )
    budget: Duration = Field(
        default=timedelta(minutes=5),
        gt=timedelta(0),
        description="The time that one scheduled round may spend. What is left over goes first in the next.",
    )
    max_rows: int = Field(default=1_000, gt=0, description="The most rows that a SQL check reads.")
