"""Questions about Juniper. Every answer, right or naive, is computed here from the rows, without SQL."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal

from tacit.evals.tasks import Grading, RequiredFact, Task
from tacit.evals.worlds import company_traps as traps
from tacit.evals.worlds.company_rows import (
    BLENDS,
    CAFES,
    INVOICES,
    OLD_INVOICES,
    ROLLUP,
    SHIPMENTS,
    TERRITORIES,
    Cafe,
    Invoice,
    Rows,
    dollars,
)
from tacit.evals.worlds.company_traps import Trap

Number = int | Decimal
Computed = tuple[str, Number]

_WITH_CAFES = f"{INVOICES} i JOIN {CAFES} c ON c.cafe_id = i.cafe_id"
_WITH_BLENDS = f"{INVOICES} i JOIN {BLENDS} b ON b.blend_id = i.blend_id"


class HarmlessTrap(ValueError):
    """With these rows a naive query happens to give the right answer."""


class TaskPeriod:
    """From `start` up to, but not including, `end`."""

    def __init__(self, start: str, end: str) -> None:
        self.start, self.end = date.fromisoformat(start), date.fromisoformat(end)

    def __contains__(self, day: date) -> bool:
        return self.start <= day < self.end

    def sql(self, column: str = "issued_on") -> str:
        return f"{column} >= DATE '{self.start}' AND {column} < DATE '{self.end}'"

    def of(self, invoices: list[Invoice]) -> list[Invoice]:
        return [row for row in invoices if row.issued_on in self]


_2024 = TaskPeriod("2024-01-01", "2025-01-01")
_2025 = TaskPeriod("2025-01-01", "2026-01-01")


def company_tasks(rows: Rows) -> list[Task]:
    makers = (_discovery, _arithmetic, _unit, _net_of, _fiscal, _stale, _segment, _deprecated, _taught)
    return [task for make in makers for task in make(rows)]


def _numeric(value: Number) -> Grading:
    return Grading(kind="numeric", value=float(value), abs_tolerance=0.01)


def _trap(name: str, needs: tuple[Trap, ...], prompt: str, right: Computed, naive: Computed) -> Task:
    """The first of `needs` is the trap that the naive query falls into."""
    if abs(Decimal(right[1]) - naive[1]) < 1:
        raise HarmlessTrap(name)
    return Task(
        id=name,
        suite="taught" if needs[0] is traps.WINTER_RANGE else "traps",
        prompt=prompt,
        trap_classes=(needs[0].name,),
        needs=tuple(trap.fact for trap in needs),
        expected_sql=right[0],
        grading=_numeric(right[1]),
        naive_sql=naive[0],
        naive_answer=str(naive[1]),
    )


def _discovery(rows: Rows) -> Iterator[Task]:
    questions = (
        ("sites", CAFES, "Which table says how many shops each wholesale customer runs?"),
        ("roast", BLENDS, "Where is the roast level of each coffee kept? Name the table."),
        ("carrier", SHIPMENTS, "Which table records the carrier that moved each parcel?"),
        ("rebate", INVOICES, "Which table holds the rebate given on each bill?"),
        ("sales_date", ROLLUP, "Which table has totals already added up by day and territory?"),
    )
    for column, table, prompt in questions:
        others = tuple(other for other in rows.by_table() if other != table)
        yield Task(
            id=f"find-{column.replace('_', '-')}",
            suite="discovery",
            prompt=prompt,
            needs=(RequiredFact.saying(table, table, column),),
            grading=Grading(kind="entity", aliases=(table, table.rpartition(".")[2]), wrong_aliases=others),
        )


def _arithmetic(rows: Rows) -> Iterator[Task]:
    def task(name: str, prompt: str, sql: str, grading: Grading, *tables: str) -> Task:
        needs = tuple(RequiredFact.saying(table, table) for table in tables)
        return Task(id=name, suite="arithmetic", prompt=prompt, expected_sql=sql, grading=grading, needs=needs)

    yield task(
        "count-void",
        "How many invoices are void?",
        f"SELECT COUNT(*) FROM {INVOICES} WHERE state = 'void'",
        _numeric(sum(row.state == "void" for row in rows.invoices)),
        INVOICES,
    )
    yield task(
        "count-sites",
        "How many sites do the cafes of the Metro territory run between them?",
        f"SELECT SUM(sites) FROM {CAFES} WHERE territory = 'Metro'",
        _numeric(sum(cafe.sites for cafe in rows.cafes if cafe.territory == "Metro")),
        CAFES,
    )
    yield task(
        "count-slow-shipments",
        "How many shipments spent more than 48 hours in transit?",
        f"SELECT COUNT(*) FROM {SHIPMENTS} WHERE transit_hours > 48",
        _numeric(sum(row.transit_hours > 48 for row in rows.shipments)),
        SHIPMENTS,
    )
    dark = {blend.blend_id for blend in rows.blends if blend.roast == "dark"}
    yield task(
        "kilos-dark",
        "Across all invoices, how many kilos were of dark roast blends?",
        f"SELECT SUM(i.kilos) FROM {_WITH_BLENDS} WHERE b.roast = 'dark'",
        _numeric(sum(row.kilos for row in rows.invoices if row.blend_id in dark)),
        INVOICES,
        BLENDS,
    )
    territory = {cafe.cafe_id: cafe.territory for cafe in rows.cafes}
    (busiest, most), (_, next_most) = Counter(territory[row.cafe_id] for row in rows.invoices).most_common(2)
    if most == next_most:
        raise HarmlessTrap("busiest-territory")
    yield task(
        "busiest-territory",
        "Which territory's cafes have been sent the most invoices?",
        f"SELECT c.territory FROM {_WITH_CAFES} GROUP BY c.territory ORDER BY COUNT(*) DESC LIMIT 1",
        Grading(kind="entity", aliases=(busiest,), wrong_aliases=tuple(t for t in TERRITORIES if t != busiest)),
        INVOICES,
        CAFES,
    )
    yield task(
        "sql-cafes-by-plan",
        "Write one SQL query that gives each plan and its number of cafes. The query is your answer.",
        f"SELECT plan, COUNT(*) AS cafes FROM {CAFES} GROUP BY plan",
        Grading(kind="exec_sql"),
        CAFES,
    )


def _unit(rows: Rows) -> Iterator[Task]:
    march = TaskPeriod("2025-03-01", "2025-04-01")
    questions = (
        (
            "unit-march",
            "What was the gross value of all invoices issued in March 2025, in dollars?",
            ("SUM(gross)", "gross_dollars", march.sql()),
            sum(row.gross for row in march.of(rows.invoices)),
        ),
        (
            "unit-rebates",
            "How many dollars of rebate are on the invoices of calendar 2024, whatever their state?",
            ("SUM(rebate)", "rebate_usd", _2024.sql()),
            sum(row.rebate for row in _2024.of(rows.invoices)),
        ),
        (
            "unit-largest",
            "In dollars, how big is the largest invoice that is still open, at list price?",
            ("MAX(gross)", "largest", "state = 'open'"),
            max(row.gross for row in rows.invoices if row.state == "open"),
        ),
    )
    for name, prompt, (measure, alias, where), cents in questions:
        rest = f"AS {alias} FROM {INVOICES} WHERE {where}"
        right = f"SELECT {measure} / 100.00 {rest}", dollars(cents)
        yield _trap(name, (traps.UNIT,), prompt, right, (f"SELECT {measure} {rest}", cents))


def _net_of(rows: Rows) -> Iterator[Task]:
    june = TaskPeriod("2025-06-01", "2025-07-01")
    metro = {cafe.cafe_id for cafe in rows.cafes if cafe.territory == "Metro"}
    questions = (
        ("net-2025", "What were net sales in calendar 2025, in dollars?", f"{INVOICES} WHERE {_2025.sql()}"),
        (
            "net-metro",
            "What are the Metro territory's net sales over all time, in dollars?",
            f"{_WITH_CAFES} WHERE c.territory = 'Metro'",
        ),
        (
            "net-june",
            "What sales figure should finance report for June 2025, in dollars?",
            f"{INVOICES} WHERE {june.sql()}",
        ),
    )
    selections = _2025.of(rows.invoices), [r for r in rows.invoices if r.cafe_id in metro], june.of(rows.invoices)
    for (name, prompt, source), invoices in zip(questions, selections, strict=True):
        net = sum(row.gross - row.rebate for row in invoices if row.state == "settled")
        right = f"SELECT SUM(gross - rebate) / 100.00 AS net_sales FROM {source} AND state = 'settled'", dollars(net)
        naive = f"SELECT SUM(gross) / 100.00 AS net_sales FROM {source}", dollars(sum(r.gross for r in invoices))
        yield _trap(name, (traps.NET_OF, traps.UNIT), prompt, right, naive)


def _fiscal(rows: Rows) -> Iterator[Task]:
    def computed(period: TaskPeriod, alias: str, weigh: bool) -> Computed:
        invoices = period.of(rows.invoices)
        measure = "SUM(kilos)" if weigh else "COUNT(*)"
        value = sum(row.kilos for row in invoices) if weigh else len(invoices)
        return f"SELECT {measure} AS {alias} FROM {INVOICES} WHERE {period.sql()}", value

    fiscal_2025 = TaskPeriod("2024-10-01", "2025-10-01")
    questions = (
        ("fiscal-kilos", "How many kilos of coffee were invoiced in fiscal 2025?", "fiscal_2025_kilos", True),
        ("fiscal-count", "How many invoices did we issue in FY2025?", "invoices", False),
        ("fiscal-quarter", "How many kilos were invoiced in the first quarter of fiscal 2025?", "kilos", True),
    )
    periods = (
        (fiscal_2025, _2025),
        (fiscal_2025, _2025),
        (TaskPeriod("2024-10-01", "2025-01-01"), TaskPeriod("2025-01-01", "2025-04-01")),
    )
    for (name, prompt, alias, weigh), (fiscal, calendar) in zip(questions, periods, strict=True):
        right, naive = computed(fiscal, alias, weigh), computed(calendar, alias, weigh)
        yield _trap(name, (traps.FISCAL_CALENDAR,), prompt, right, naive)


def _stale(rows: Rows) -> Iterator[Task]:
    half, quarter = TaskPeriod("2025-07-01", "2026-01-01"), TaskPeriod("2025-07-01", "2025-10-01")

    def from_rollup(column: str, period: TaskPeriod) -> Computed:
        sql = f"SELECT SUM({column}) AS {column} FROM {ROLLUP} WHERE {period.sql('sales_date')}"
        return sql, sum(getattr(row, column) for row in rows.rollup if row.sales_date in period)

    yield _trap(
        "stale-kilos",
        (traps.STALE_ROLLUP,),
        "Adding up the daily totals, how many kilos were invoiced from July to December 2025?",
        (f"SELECT SUM(kilos) FROM {INVOICES} WHERE {half.sql()}", sum(r.kilos for r in half.of(rows.invoices))),
        from_rollup("kilos", half),
    )
    yield _trap(
        "stale-count",
        (traps.STALE_ROLLUP,),
        "What is the invoice count over all territories for calendar 2025?",
        (f"SELECT COUNT(*) FROM {INVOICES} WHERE {_2025.sql()}", len(_2025.of(rows.invoices))),
        from_rollup("invoice_count", _2025),
    )
    gross = dollars(sum(row.gross for row in quarter.of(rows.invoices)))
    yield _trap(
        "stale-gross",
        (traps.STALE_ROLLUP, traps.UNIT),
        "What should the dashboard show as gross dollars for July to September 2025?",
        (f"SELECT SUM(gross) / 100.00 FROM {INVOICES} WHERE {quarter.sql()}", gross),
        from_rollup("gross_usd", quarter),
    )


def _segment(rows: Rows) -> Iterator[Task]:
    core = [cafe for cafe in rows.cafes if cafe.plan == "contract" and cafe.sites >= 3]
    on_contract = [cafe for cafe in rows.cafes if cafe.plan == "contract"]

    def kilos(cafes: list[Cafe]) -> int:
        ids = {cafe.cafe_id for cafe in cafes}
        return sum(row.kilos for row in _2025.of(rows.invoices) if row.cafe_id in ids)

    questions: tuple[tuple[str, str, str, Callable[[list[Cafe]], int]], ...] = (
        ("segment-count", "How many core cafes do we have?", f"COUNT(*) AS core_cafes FROM {CAFES} WHERE", len),
        (
            "segment-sites",
            "How many shops do our core cafes run in all?",
            f"SUM(sites) AS shops FROM {CAFES} WHERE",
            lambda cafes: sum(cafe.sites for cafe in cafes),
        ),
        (
            "segment-kilos",
            "How many kilos were invoiced to core cafes in calendar 2025?",
            f"SUM(i.kilos) AS kilos FROM {_WITH_CAFES} WHERE {_2025.sql()} AND",
            kilos,
        ),
    )
    for name, prompt, start, measure in questions:
        sql = f"SELECT {start} plan = 'contract'"
        right, naive = (f"{sql} AND sites >= 3", measure(core)), (sql, measure(on_contract))
        yield _trap(name, (traps.DERIVED_SEGMENT,), prompt, right, naive)


def _deprecated(rows: Rows) -> Iterator[Task]:
    spring = TaskPeriod("2025-02-01", "2025-06-01")
    questions = (
        ("deprecated-count", "How many invoices have we issued in all?", "COUNT(*)", None),
        ("deprecated-2025", "How many kilos are on the invoices of calendar 2025?", "SUM(kilos)", _2025),
        ("deprecated-spring", "How many invoices went out from February to May 2025?", "COUNT(*)", spring),
    )
    for name, prompt, measure, period in questions:
        computed = []
        for table, invoices in ((INVOICES, rows.invoices), (OLD_INVOICES, rows.old_invoices)):
            kilos = [row.kilos for row in invoices if period is None or row.issued_on in period]
            sql = f"SELECT {measure} AS total FROM {table}" + (f" WHERE {period.sql()}" if period else "")
            computed.append((sql, len(kilos) if measure == "COUNT(*)" else sum(kilos)))
        yield _trap(name, (traps.DEPRECATED_TABLE,), prompt, *computed)


def _taught(rows: Rows) -> Iterator[Task]:
    winter = {blend.blend_id for blend in rows.blends if blend.name in traps.WINTER_BLENDS}
    dark = {blend.blend_id for blend in rows.blends if blend.roast == "dark"}
    names = ", ".join(f"'{name}'" for name in traps.WINTER_BLENDS)
    questions = (
        ("taught-kilos", "How many kilos of the winter range were invoiced in calendar 2025?", _2025, True),
        ("taught-count", "How many invoices of calendar 2024 were for the winter range?", _2024, False),
    )
    for name, prompt, period, weigh in questions:
        measure = "SUM(i.kilos) AS winter_range_kilos" if weigh else "COUNT(*) AS invoices"
        computed = [
            (
                f"SELECT {measure} FROM {_WITH_BLENDS} WHERE {period.sql()} AND {where}",
                sum(row.kilos if weigh else 1 for row in period.of(rows.invoices) if row.blend_id in blends),
            )
            for where, blends in ((f"b.name IN ({names})", winter), ("b.roast = 'dark'", dark))
        ]
        yield _trap(name, (traps.WINTER_RANGE,), prompt, *computed)
