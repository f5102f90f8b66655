"""The `embedded` section: the engine over a `--data` folder."""

from typing import Literal

from pydantic import Field

from tacit.config.base import Section


class EmbeddedSection(Section):
    memory_limit: str = Field(
        default="1GB",
        pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$",
        description="Memory for queries, and again for loading files. Larger work spills to disk.",
    )
    threads: int = Field(default=0, ge=0, le=1024, description="Threads for a query; 0 means one for each core.")
    date_order: Literal["auto", "day_first", "month_first"] = Field(
        default="auto", description="How to read `03/04/2025` in a CSV file that gives no evidence either way."
    )
    decimal_mark: Literal["auto", "point", "comma"] = Field(
        default="auto", description="How to read `1.234` or `1,234` in a CSV file that gives no evidence either way."
    )
