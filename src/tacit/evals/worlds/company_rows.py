"""The rows of Juniper, an imaginary roaster that sells coffee wholesale to cafes."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

CATALOG = "juniper"
INVOICES = f"{CATALOG}.sales.invoices"
OLD_INVOICES = f"{CATALOG}.sales.invoices_v1"
ROLLUP = f"{CATALOG}.sales.sales_by_day"
CAFES = f"{CATALOG}.sales.cafes"
BLENDS = f"{CATALOG}.sales.blends"
SHIPMENTS = f"{CATALOG}.ops.shipments"

FIRST_DAY = date(2024, 1, 1)
LAST_DAY = date(2025, 12, 31)
OLD_INVOICES_LAST_DAY = date(2025, 2, 14)
ROLLUP_LAST_DAY = date(2025, 8, 31)

TERRITORIES = ("Coast", "Highlands", "Lakes", "Metro", "Valley")
PLANS = ("casual", "standing", "contract")
BLEND_NAMES = ("Daybreak", "Ember", "Foghorn", "Hearth", "Meridian", "Nightjar", "Solstice", "Tidewater")
CARRIERS = ("own van", "Kestrel Freight", "Redline Couriers")

_CAFE_FIRST = ("Amber", "Birch", "Copper", "Dune", "Fable", "Gull", "Hazel", "Indigo", "Lantern", "Moss")
_CAFE_SECOND = ("Bakery", "Counter", "Cup", "Espresso", "Kitchen", "Pantry", "Room", "Table")
_INVOICE_COUNT = 2400


class Cafe(NamedTuple):
    cafe_id: int
    name: str
    territory: str
    plan: str
    sites: int
    joined_on: date
    contact_email: str


class Blend(NamedTuple):
    blend_id: int
    name: str
    roast: str
    list_price: int


class Invoice(NamedTuple):
    invoice_id: int
    cafe_id: int
    blend_id: int
    issued_on: date
    kilos: int
    gross: int
    rebate: int
    state: str


class OldInvoice(NamedTuple):
    invoice_id: int
    cafe_id: int
    issued_on: date
    kilos: int
    total_usd: Decimal


class DaySales(NamedTuple):
    sales_date: date
    territory: str
    invoice_count: int
    kilos: int
    gross_usd: Decimal


class Shipment(NamedTuple):
    shipment_id: int
    invoice_id: int
    carrier: str
    dispatched_at: datetime
    transit_hours: int


@dataclass(frozen=True)
class Rows:
    cafes: list[Cafe]
    blends: list[Blend]
    invoices: list[Invoice]
    old_invoices: list[OldInvoice]
    rollup: list[DaySales]
    shipments: list[Shipment]

    def by_table(self) -> dict[str, Sequence[NamedTuple]]:
        return {
            INVOICES: self.invoices,
            OLD_INVOICES: self.old_invoices,
            ROLLUP: self.rollup,
            CAFES: self.cafes,
            BLENDS: self.blends,
            SHIPMENTS: self.shipments,
        }


def dollars(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def generate_rows(seed: int) -> Rows:
    chance = random.Random(seed)
    cafes = _cafes(chance)
    blends = [
        Blend(number, name, ("light", "medium", "dark")[number % 3], chance.randrange(1650, 3400, 5))
        for number, name in enumerate(BLEND_NAMES, 1)
    ]
    invoices = _invoices(chance, cafes, blends)
    old_invoices = [
        OldInvoice(row.invoice_id, row.cafe_id, row.issued_on, row.kilos, dollars(row.gross))
        for row in invoices
        if row.issued_on <= OLD_INVOICES_LAST_DAY
    ]
    return Rows(cafes, blends, invoices, old_invoices, _rollup(invoices, cafes), _shipments(chance, invoices))


def _cafes(chance: random.Random) -> list[Cafe]:
    names = [f"{first} {second}" for first in _CAFE_FIRST for second in _CAFE_SECOND]
    chance.shuffle(names)
    return [
        Cafe(
            cafe_id=100 + number,
            name=name,
            territory=chance.choices(TERRITORIES, weights=(3, 2, 2, 5, 2))[0],
            plan=chance.choices(PLANS, weights=(3, 3, 4))[0],
            sites=chance.choices((1, 2, 3, 4, 6), weights=(5, 3, 2, 2, 1))[0],
            joined_on=FIRST_DAY - timedelta(days=chance.randrange(1, 1500)),
            contact_email=f"orders@{name.lower().replace(' ', '-')}.example",
        )
        for number, name in enumerate(names, 1)
    ]


def _invoices(chance: random.Random, cafes: list[Cafe], blends: list[Blend]) -> list[Invoice]:
    span = (LAST_DAY - FIRST_DAY).days + 1
    # The exponent leans the dates towards the end, so that the business grows.
    days = sorted(int(span * chance.random() ** 0.85) for _ in range(_INVOICE_COUNT))
    invoices = []
    for number, day in enumerate(days):
        cafe, blend = chance.choice(cafes), chance.choice(blends)
        kilos = chance.randint(4, 18) * cafe.sites
        gross = kilos * blend.list_price
        percent = {"casual": 0, "standing": chance.randint(2, 6), "contract": chance.randint(8, 15)}[cafe.plan]
        state = chance.choices(("settled", "open", "void"), weights=(84, 10, 6))[0]
        issued_on = FIRST_DAY + timedelta(days=day)
        rebate = gross * percent // 100
        invoices.append(Invoice(50001 + number, cafe.cafe_id, blend.blend_id, issued_on, kilos, gross, rebate, state))
    return invoices


def _rollup(invoices: list[Invoice], cafes: list[Cafe]) -> list[DaySales]:
    territory = {cafe.cafe_id: cafe.territory for cafe in cafes}
    groups: defaultdict[tuple[date, str], list[Invoice]] = defaultdict(list)
    for row in invoices:
        if row.issued_on <= ROLLUP_LAST_DAY:
            groups[row.issued_on, territory[row.cafe_id]].append(row)
    return [
        DaySales(day, name, len(rows), sum(row.kilos for row in rows), dollars(sum(row.gross for row in rows)))
        for (day, name), rows in sorted(groups.items())
    ]


def _shipments(chance: random.Random, invoices: list[Invoice]) -> list[Shipment]:
    shipped = [row for row in invoices if row.state != "void"]
    return [
        Shipment(
            shipment_id=9001 + number,
            invoice_id=row.invoice_id,
            carrier=chance.choice(CARRIERS),
            dispatched_at=datetime.combine(row.issued_on, time(chance.randint(6, 17), chance.randrange(60))),
            transit_hours=chance.randint(2, 60),
        )
        for number, row in enumerate(shipped)
    ]
