"""The `datahub_sync` section: what is read from a live DataHub, and written back to it."""

from datetime import timedelta

from pydantic import Field

from tacit.config.base import Duration, Section


class DataHubSyncSection(Section):
    page_size: int = Field(default=200, ge=1, le=1000, description="Entities read in one request.")
    extra_platforms: list[str] = Field(
        default_factory=list,
        description="More platforms whose datasets are synced, such as those upstream of your Trino tables.",
    )
    profiles: bool = Field(default=True, description="Read each dataset's latest profile.")
    write_back: bool = Field(default=True, description="Write promotions to DataHub. Off, they stay in Tacit.")
    write_wait: Duration = Field(
        default=timedelta(seconds=3),
        description="How long an apply or a rollback waits for DataHub before it answers that the write is waiting.",
    )
