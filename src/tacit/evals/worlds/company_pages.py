"""Juniper's knowledge pages. Each trap's fact stands on one page only, so leaving that page out removes it."""

from collections.abc import Collection

from tacit.evals.worlds.company_catalog import dataset_urn
from tacit.evals.worlds.company_rows import BLENDS, CAFES, INVOICES, ROLLUP, SHIPMENTS
from tacit.evals.worlds.company_traps import DERIVED_SEGMENT, FISCAL_CALENDAR, NET_OF, Trap
from tacit.evals.worlds.markdown import WorldPage


def _cite(table: str) -> str:
    return f"[{table}]({dataset_urn(table)})"


_RULES = {
    NET_OF: WorldPage(
        slug="net-sales",
        title=NET_OF.title,
        summary="How finance turns invoices into the sales figure that we report.",
        body=(
            f"{NET_OF.statement} An open invoice may never be paid, and a void one was sent by mistake.\n\n"
            "## Where it comes from\n\n"
            f"Compute it from {_cite(INVOICES)}. The [[rebate-programme]] explains who gets a rebate."
        ),
        tags=("finance", "policy"),
        definitions=(
            {
                "term": "net sales",
                "table": INVOICES,
                "measure": "SUM(gross - rebate) / 100.00",
                "filter": "state = 'settled'",
            },
        ),
    ),
    FISCAL_CALENDAR: WorldPage(
        slug="fiscal-year",
        title=FISCAL_CALENDAR.title,
        summary="Which dates a fiscal year and its quarters cover.",
        body=(
            f"{FISCAL_CALENDAR.statement} It follows the green coffee harvest.\n\n"
            "## Quarters\n\n"
            "| Quarter | Months |\n|---|---|\n| Q1 | October to December |\n| Q2 | January to March |\n"
            "| Q3 | April to June |\n| Q4 | July to September |\n\n"
            f"It applies to every report on {_cite(INVOICES)}. See also [[month-end-close]]."
        ),
        tags=("finance", "policy"),
        definitions=(
            {
                "term": "fiscal 2025",
                "table": INVOICES,
                "period": "issued_on >= DATE '2024-10-01' AND issued_on < DATE '2025-10-01'",
            },
        ),
    ),
    # Plain prose, with no link to a table and no front matter.
    DERIVED_SEGMENT: WorldPage(
        slug="core-cafes",
        title=DERIVED_SEGMENT.title,
        summary="The customers that have an account manager of their own.",
        body=(
            f"{DERIVED_SEGMENT.statement} Nothing marks them as such, so we work it out each time.\n\n"
            "## What they get\n\n"
            "A named account manager, a yearly machine service and first call under the [[delivery-promise]]."
        ),
        tags=("sales",),
    ),
}

_BACKGROUND = (
    WorldPage(
        slug="start-here",
        title="Start here",
        summary="A tour of Juniper's data for new colleagues.",
        body=(
            "Juniper roasts coffee and sells it wholesale.\n\n"
            "## Tables\n\n"
            f"- {_cite(INVOICES)}: what we billed\n- {_cite(CAFES)}: who bought it\n"
            f"- {_cite(BLENDS)}: what we roast\n- {_cite(ROLLUP)}: totals for dashboards\n\n"
            "## Read next\n\n"
            "[[net-sales]], [[fiscal-year]], [[core-cafes]] and [[month-end-close]]."
        ),
        tags=("guide",),
    ),
    WorldPage(
        slug="rebate-programme",
        title="Rebate programme",
        summary="Who earns a rebate, and how much.",
        body=(
            "Casual buyers pay list price. A standing order earns 2 to 6 percent, and a contract 8 to 15 percent.\n\n"
            "Rates are agreed each autumn, and checked at the [[month-end-close]]."
        ),
        tags=("sales",),
    ),
    WorldPage(
        slug="month-end-close",
        title="Month-end close",
        summary="What finance does in the first three working days of a month.",
        body=(
            "1. Match bank receipts to invoices.\n2. Check rebates against the [[rebate-programme]].\n"
            "3. Issue corrections under the [[credit-note-process]].\n4. Send [[net-sales]] to the board."
        ),
        tags=("finance", "runbook"),
    ),
    WorldPage(
        slug="delivery-promise",
        title="Delivery promise",
        summary="How fast coffee must reach a cafe.",
        body=(
            "Coffee arrives within 48 hours of dispatch. A late parcel is replaced free of charge.\n\n"
            f"Transit times are in {_cite(SHIPMENTS)}."
        ),
        tags=("logistics",),
    ),
    WorldPage(
        slug="cupping-routine",
        title="Cupping routine",
        summary="How each batch is tasted before it is packed.",
        body="Two roasters taste each batch blind, a day after roasting. A batch that either rejects is composted.",
        tags=("quality",),
    ),
)


def company_pages(traps: Collection[Trap]) -> list[WorldPage]:
    """The pages, stating only those of their facts that are among `traps`."""
    return [page for trap, page in _RULES.items() if trap in traps] + list(_BACKGROUND)
