"""The `embedded` section: the engine over a `--data` folder."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from tacit.config.base import Section


class FileSection(Section):
    """How to read certain files. Each key that is set replaces a guess."""

    encoding: str | None = Field(default=None, description="Such as `utf-8`, `cp1250`, `mac_roman` or `shift_jis`.")
    delimiter: str | None = Field(default=None, description="The one character between fields, or `tab`.")
    quoting: Literal["double", "backslash", "single", "none"] | None = Field(
        default=None,
        description='Double quotes with `""` or `\\"` for a quote within them, single quotes, or no quoting.',
    )
    header_line: int | None = Field(
        default=None, ge=0, description="The line or sheet row that holds the header; 0 if there is none."
    )
    date_order: Literal["day_first", "month_first", "year_first"] | None = Field(
        default=None, description="How to read `03/04/05`."
    )
    two_digit_years_from: int | None = Field(
        default=None, ge=1800, le=2100, description="The first of the hundred years that two digits stand for."
    )
    decimal_mark: Literal["point", "comma"] | None = Field(default=None, description="How to read `1.234` or `1,234`.")
    text_columns: list[str] = Field(default=[], description="Columns to keep as text; `*` for all.")
    totals: Literal["auto", "keep", "drop"] = Field(
        default="auto", description="`keep` leaves no row out as a total; `drop` leaves out the doubtful ones too."
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError("expected an encoding such as utf-8, cp1252 or mac_roman") from None
        return name and codecs.lookup(name).name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = "\t" if text in ("tab", "\\t") else text
        if text is not None and (len(text) != 1 or text in "\"'\r\n\\"):
            raise ValueError("expected one character other than a quote, or the word tab")
        return text

    def keeps_as_text(self, column: str) -> bool:
        return any(name == "*" or " ".join(name.lower().split()) == column for name in self.text_columns)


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
    files: dict[str, FileSection] = Field(
        default={},
        description="Settings for single files, by path, pattern such as `exports/*.csv`, or `schema.table`.",
    )
