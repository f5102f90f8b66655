"""The facts about Juniper that its rows do not show, and where each one is written down."""

from dataclasses import dataclass
from typing import Literal

from tacit.evals.tasks import RequiredFact
from tacit.evals.worlds.company_rows import (
    CAFES,
    INVOICES,
    OLD_INVOICES,
    OLD_INVOICES_LAST_DAY,
    ROLLUP,
    ROLLUP_LAST_DAY,
)

Layer = Literal["catalog", "page", "insight"]


@dataclass(frozen=True)
class Trap:
    """`statement` is the fact as it is documented or taught; `phrases` recognise it in a result."""

    name: str
    title: str
    layer: Layer
    table: str
    statement: str
    phrases: tuple[str, ...]

    @property
    def fact(self) -> RequiredFact:
        return RequiredFact.saying(self.name, *self.phrases)


UNIT = Trap(
    name="unit",
    title="Money is in cents",
    layer="catalog",
    table=INVOICES,
    statement=f"In {INVOICES}, gross and rebate are whole cents: divide by 100 for dollars.",
    phrases=("whole cents",),
)
NET_OF = Trap(
    name="net_of",
    title="Net sales",
    layer="page",
    table=INVOICES,
    statement="Net sales is gross minus rebate, counted on settled invoices only.",
    phrases=("gross minus rebate", "settled invoices only"),
)
FISCAL_CALENDAR = Trap(
    name="fiscal_calendar",
    title="Our fiscal year",
    layer="page",
    table=INVOICES,
    statement=(
        "The fiscal year starts on 1 October and is named for the year in which it ends: "
        "fiscal 2025 ran from 2024-10-01 to 2025-09-30, by issued_on."
    ),
    phrases=("starts on 1 October", "year in which it ends"),
)
STALE_ROLLUP = Trap(
    name="stale_rollup",
    title="The daily rollup has stopped",
    layer="catalog",
    table=ROLLUP,
    statement=(
        f"{ROLLUP} is no longer refreshed and holds data only through {ROLLUP_LAST_DAY}; "
        f"for later dates query {INVOICES}."
    ),
    phrases=(f"only through {ROLLUP_LAST_DAY}",),
)
DERIVED_SEGMENT = Trap(
    name="derived_segment",
    title="Core cafes",
    layer="page",
    table=CAFES,
    statement="A core cafe is a cafe on the contract plan that runs 3 or more sites.",
    phrases=("contract plan", "3 or more sites"),
)
DEPRECATED_TABLE = Trap(
    name="deprecated_table",
    title="The first invoice table is retired",
    layer="catalog",
    table=OLD_INVOICES,
    statement=(
        f"{OLD_INVOICES} is deprecated and has had no new rows since {OLD_INVOICES_LAST_DAY}. Use {INVOICES} instead."
    ),
    phrases=(f"use {INVOICES}",),
)
TRAPS = (UNIT, NET_OF, FISCAL_CALENDAR, STALE_ROLLUP, DERIVED_SEGMENT, DEPRECATED_TABLE)

WINTER_BLENDS = ("Ember", "Hearth", "Solstice")
# Written down nowhere: a colleague has to teach it.
WINTER_RANGE = Trap(
    name="taught_term",
    title="The winter range",
    layer="insight",
    table=INVOICES,
    statement="The winter range means the blends Ember, Hearth and Solstice.",
    phrases=("Ember, Hearth and Solstice",),
)
