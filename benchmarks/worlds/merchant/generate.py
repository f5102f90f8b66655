"""Write the warehouse of Ackerby & Dunn, an invented builders' merchant with tool hire and a delivery fleet."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

SEED = 1962
START = date(2024, 1, 2)
TODAY = date(2025, 12, 19)
MONTH_ENDS = [date(2025, month, 1) - timedelta(days=1) for month in range(7, 13)]
YARDS = range(1, 7)
CASH_SALE = 57

TOWNS = ["Selby", "Goole", "Malton", "Driffield", "Thirsk", "Brigg", "Beverley", "Ripon"]
SURNAMES = ["Acklam", "Bielby", "Cawood", "Dhillon", "Eland", "Fewster", "Gorski", "Harker", "Iqbal", "Jewitt"]
SURNAMES += ["Kirby", "Lazenby", "Moyo", "Nattrass", "Oxtoby", "Popa", "Quarmby", "Rispin", "Stathers", "Tindall"]
TRADES = {"BLD": "Builders", "ROF": "Roofing", "LND": "Landscapes", "JOI": "Joinery", "GRW": "Groundworks"}
RANGES = {
    "BRK": ("Bricks", 520, ["Red facing brick", "Buff facing brick", "Engineering brick", "Common brick"]),
    "CEM": ("Cement", 7, ["Cement 25kg", "Post mix 20kg", "Hydrated lime", "Mortar mix"]),
    "AGG": ("Aggregates", 48, ["Sharp sand bulk", "Building sand bulk", "Type 1 bulk", "Gravel 20mm bulk"]),
    "TIM": ("Timber", 16, ["C24 47x100", "C24 47x150", "OSB 18mm", "Roof batten"]),
    "INS": ("Insulation", 34, ["PIR 50mm", "PIR 100mm", "Loft roll", "Cavity slab"]),
    "PAV": ("Paving", 26, ["Sandstone flag", "Porcelain flag", "Block paver", "Path edging"]),
}
KIT = {"Mini digger": 340, "Dumper": 220, "Mixer": 45, "Breaker": 85, "Tower": 110, "Plate compactor": 60}
MAKERS = ["Wolds Clay", "Humber Cement", "Baltic Sawn", "Vale Quarries", "Thermacore", "Pennine Stone"]

Row = dict[str, object]


class World:
    """The tables made so far, and the one source of chance that they share."""

    def __init__(self) -> None:
        self.rng = random.Random(SEED)
        self.tables: dict[str, list[Row]] = {}

    def add(self, table: str, **row: object) -> Row:
        self.tables.setdefault(table, []).append(row)
        return row

    def any_of(self, table: str) -> Row:
        return self.rng.choice(self.tables[table])

    def pick(self, **weights: int) -> str:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def day(self, first: date = START, last: date = TODAY) -> date:
        """A day in the range, moved back to Saturday if it falls on a Sunday."""
        day = first + timedelta(days=self.rng.randint(0, (last - first).days))
        return day - timedelta(days=1) if day.weekday() == 6 and day > first else day

    def days(self, count: int, first: date = START) -> enumerate[date]:
        return enumerate(sorted(self.day(first) for _ in range(count)), 1)

    def after(self, day: date, least: int, most: int) -> date:
        return day + timedelta(days=self.rng.randint(least, most))

    def money(self, least: float, most: float) -> float:
        return round(self.rng.uniform(least, most), 2)

    def person(self) -> str:
        return f"{self.rng.choice('ABCDJKLMPRST')} {self.rng.choice(SURNAMES)}"

    def yard(self) -> int:
        return self.rng.choice(YARDS)

    def customer_on(self, day: date) -> int:
        return self.rng.choice([a["acct_id"] for a in self.tables["trade.acct"] if a["opened_dt"] <= day])


def customers(w: World) -> None:
    for n, town in enumerate(TOWNS, 1):
        region = "N" if town in ("Malton", "Thirsk", "Ripon", "Driffield") else "S"
        w.add("trade.branch", br_id=n, br_nm=town, rgn=region, opened_dt=date(1955 + 7 * n, 4, 1))
    for n in range(1, 10):
        w.add("trade.rep", rep_id=n, rep_nm=w.person(), br_id=w.yard(), start_dt=w.day(date(2012, 1, 1), START))
    names = [(surname, trade) for surname in SURNAMES for trade in TRADES]
    w.rng.shuffle(names)
    for n, number in enumerate(w.rng.sample(range(1, 141), 100), 1):
        surname, trade = names[n - 1]
        cash = n == CASH_SALE
        opened = w.day(date(2015, 1, 1), START) if n <= 65 else w.day()
        w.add(
            "trade.acct",
            acct_id=n,
            acct_no=number,
            acct_nm="J Ackerby" if cash else f"{surname} {TRADES[trade]}",
            trade_cd="BLD" if cash else trade,
            home_br=w.yard(),
            rep_id=w.rng.randint(1, 9),
            opened_dt=opened,
            stop_cd="N" if cash else w.pick(N=66, S=10, W=14, L=10),
        )
        changes = sorted({opened, *(w.day(opened) for _ in range(w.rng.randint(0, 4)))})
        for seq, day in enumerate([] if cash else changes, 1):
            limit, terms = w.rng.randint(2, 50) * 500, w.rng.choice([30, 30, 45, 60])
            w.add("trade.acct_terms", acct_id=n, seq=seq, chg_dt=day, cr_lim=limit, terms_days=terms)


def catalogue(w: World) -> None:
    for n in range(1, 25):
        name = f"{MAKERS[n - 1]} Ltd" if n <= 6 else f"{SURNAMES[n - 5]} Supplies"
        lead, rebate = 99 if n % 5 == 0 else w.rng.randint(2, 28), w.rng.randint(1, 16) * 25
        w.add("stock.supplier", supp_id=n, supp_nm=name, lead_days=lead, rebate=rebate)
    for code, (name, price, items) in RANGES.items():
        w.add("stock.prod_grp", grp_cd=code, grp_nm=name)
        for descr in [item + grade for item in items for grade in ("", " premium")]:
            n = len(w.tables.get("stock.product", [])) + 1
            sell = w.money(price * 0.7, price * 1.4)
            supplier, life = w.rng.randint(1, 24), w.pick(A=6, D=2, X=2)
            w.add("stock.product", prod_id=n, descr=descr, grp_cd=code, supp_id=supplier, life_cd=life)
            w.add("stock.sell_px", prod_id=n, list_px=sell, trade_px=round(sell * 0.85, 2))
            w.add("stock.price_list", prod_id=n, list_px=round(sell * 0.88, 2), trade_px=round(sell * 0.76, 2))


def sales(w: World) -> None:
    for n, day in w.days(380):
        net = 0.0
        for line in range(1, w.rng.choice([1, 1, 2]) + 1):
            price = w.any_of("stock.sell_px")
            qty = w.rng.randint(1, 9) if price["list_px"] > 300 else w.rng.randint(4, 90)
            value = round(qty * price["trade_px"], 2)
            cost = round(value * w.rng.uniform(0.62, 0.85), 2)
            w.add("trade.inv_line", inv_id=n, ln=line, prod_id=price["prod_id"], qty=qty, net_val=value, cost_val=cost)
            net += value
        header = w.add(
            "trade.inv_hdr",
            inv_id=n,
            doc_typ=w.pick(I=80, C=9, P=11),
            acct_id=CASH_SALE if w.rng.random() < 0.14 else w.customer_on(day),
            br_id=w.rng.randint(1, 8),
            tax_dt=day,
            chan=w.pick(CTR=5, TEL=3, WEB=2),
            net_amt=round(net, 2),
            vat_amt=round(net * 0.2, 2),
        )
        for _ in range(w.rng.choice([1, 1, 2]) if n > 300 else 0):
            w.add("trade.inv_hdr_stg", **header, batch_no=w.rng.randint(700, 760))
    for n, day in w.days(190):
        account, branch, value = w.customer_on(day), w.yard(), w.money(900, 30000)
        for rev in range(1, w.rng.choice([1, 1, 2, 3]) + 1):
            revised = round(value * (1 - 0.04 * rev), 2)
            w.add("trade.quote", quote_no=7000 + n, rev=rev, acct_id=account, br_id=branch, raised_dt=day, val=revised)


def ledger(w: World) -> None:
    accounts = {a["acct_id"]: a for a in w.tables["trade.acct"]}
    for day in MONTH_ENDS:
        for n in [n for n in accounts if n != CASH_SALE and n % 4 and accounts[n]["opened_dt"] <= day]:
            ages = {age: w.money(0, 3000) if w.rng.random() < 0.3 else 0 for age in ("d30", "d60", "d90")}
            w.add("trade.debt_age", run_dt=day, acct_id=n, cur=w.money(0, 7000), **ages)
    for n, day in w.days(450):
        w.add(
            "trade.receipt",
            rcpt_id=n,
            acct=accounts[w.customer_on(day)]["acct_no"],
            rcvd_dt=day,
            amt=w.money(80, 3000),
            mthd=w.pick(BACS=6, CARD=2, CHQ=1, DD=2),
            bank_cd=w.pick(OK=92, RD=8),
        )


def stock(w: World) -> None:
    held = [(yard, price) for yard in YARDS for price in w.rng.sample(w.tables["stock.sell_px"], 16)]
    for day in MONTH_ENDS:
        for yard, price in held:
            qty = w.rng.randint(2, 30) if price["list_px"] > 300 else w.rng.randint(10, 400)
            value, product = round(qty * price["trade_px"] * 0.72, 2), price["prod_id"]
            owner = "C" if product > 40 else "O"
            w.add("stock.soh", bal_dt=day, br_id=yard, prod_id=product, qty=qty, val=value, hold_cd=owner)
    for n, day in w.days(420):
        due = w.after(day, 3, 21)
        received = w.after(due, -2, 5)
        w.add(
            "stock.po",
            po_id=n,
            supp_id=w.rng.randint(1, 24),
            br_id=w.yard(),
            po_typ=w.pick(S=70, D=15, T=15),
            ord_dt=day,
            due_dt=due,
            rcvd_dt=received if received <= TODAY else None,
            ord_val=w.money(200, 3200),
        )
    for n, day in w.days(300):
        product, reason, cost = w.rng.randint(1, 48), w.rng.choice([10, 20, 30, 40, 50]), w.money(8, 420)
        w.add("stock.adj", adj_id=n, br_id=w.yard(), prod_id=product, adj_dt=day, rsn=reason, cost_val=cost)


def hire(w: World) -> None:
    for n, (name, rate) in enumerate(KIT.items(), 1):
        w.add("hire.cat", cat_id=n, cat_nm=name, wk_rate=rate)
    for n, number in enumerate(w.rng.sample(range(1, 111), 90), 1):
        kind = w.any_of("hire.cat")
        asset = w.add(
            "hire.asset",
            asset_id=n,
            fleet_no=number,
            cat_id=kind["cat_id"],
            br_id=w.yard(),
            acq_dt=w.day(date(2018, 1, 1), START),
            cost=kind["wk_rate"] * w.rng.randint(25, 55),
            src_cd=w.pick(P=80, X=20),
        )
        if asset["acq_dt"].year < 2023 and asset["src_cd"] == "P":
            w.add("hire.asset_register", **{k: v for k, v in asset.items() if k != "src_cd"})
    free_on = dict.fromkeys(range(1, 91), START)
    for n, day in w.days(480):
        asset = w.rng.choice([a for a in w.tables["hire.asset"] if free_on[a["asset_id"]] <= day])
        called = w.after(day, 1, 30)
        back = free_on[asset["asset_id"]] = w.after(called, 0, 6)
        rate, deal = list(KIT.values())[asset["cat_id"] - 1], w.pick(STD=60, ACC=28, Z=12)
        w.add(
            "hire.contract",
            con_id=n,
            acct_id=w.customer_on(day),
            asset_id=asset["asset_id"],
            br_id=asset["br_id"],
            out_dt=day,
            call_dt=called if called <= TODAY else None,
            rtn_dt=back if back <= TODAY else date(2049, 12, 31),
            rate_cd=deal,
            chg_amt=round(rate * (min(called, TODAY) - day).days / 7, 2),
        )
    for week in range(30):
        for yard in YARDS:
            day = date(2025, 5, 26) + timedelta(weeks=week)
            w.add("hire.wksp_queue", wk_dt=day, br_id=yard, waiting=w.rng.randint(0, 4), on_bench=w.rng.randint(0, 2))
    for n, day in w.days(320):
        w.add(
            "hire.wksp_job",
            job_id=n,
            asset=w.any_of("hire.asset")["fleet_no"],
            job_dt=day,
            job_typ=w.pick(SVC=5, REP=4, DMG=1),
            lab_tm=w.rng.randint(3, 55),
            parts_amt=w.money(0, 380),
        )
    for n, day in w.days(350):
        w.add("hire.insp", insp_id=n, asset_id=w.rng.randint(1, 90), insp_dt=day, res=w.pick(P=60, F=22, Q=12, S=6))


def fleet(w: World) -> None:
    for n, number in enumerate(w.rng.sample(range(1, 19), 18), 1):
        body = ["CRANE", "TIPPER", "VAN"][n % 3]
        plate = f"Y{w.rng.choice('JKNX')}{w.rng.randint(18, 23)} AD{chr(65 + n)}"
        w.add("fleet.vehicle", veh_id=n, reg=plate, call_no=number, body=body, br_id=w.yard())
    for n in range(1, 27):
        w.add("fleet.driver", drv_id=n, drv_nm=w.person(), br_id=w.yard(), emp_cd=w.pick(E=7, A=3))
    drops = 0
    for n, day in w.days(280, date(2025, 1, 2)):
        vehicle, driver, distance = w.rng.randint(1, 18), w.rng.randint(1, 26), w.rng.randint(30, 260)
        overtime = w.rng.choice([0, 0.5, 1, 1.5, 2, 3])
        w.add("fleet.run", run_id=n, veh_id=vehicle, drv_id=driver, run_dt=day, dist=distance, ot_hrs=overtime)
        for _ in range(w.rng.randint(1, 3)):
            drops += 1
            outcome = w.pick(D=70, L=15, R=8, N=7)
            w.add(
                "fleet.dlv",
                dlv_id=drops,
                run_id=n,
                acct_id=w.customer_on(day),
                dlv_dt=day,
                late_mins=w.rng.randint(-40, 95) if outcome in "DL" else None,
                outcome=outcome,
                wt_kg=1 if w.rng.random() < 0.15 else w.rng.randint(8, 160) * 10,
            )
    for n, day in w.days(400):
        product = w.pick(P01=80, P07=12, P09=8)
        litres = w.rng.randint(40, 190) if product == "P01" else w.rng.randint(10, 60)
        amount = round(litres * w.rng.uniform(1.1, 1.5), 2)
        w.add("fleet.fuel_txn", txn_id=n, veh=w.rng.randint(1, 18), txn_dt=day, prod=product, ltrs=litres, amt=amount)
    for n, day in w.days(130, date(2025, 1, 2)):
        vehicle, area = w.rng.randint(1, 18), w.pick(TYRE=3, LIGHT=4, BRAKE=1, BODY=2)
        for seq, status in enumerate(["OPEN", "BOOKED", "FIXED"][: w.rng.choice([1, 2, *[3] * 10])], 1):
            when = day + timedelta(days=2 * (seq - 1))
            if when <= TODAY:
                w.add("fleet.defect", def_no=n, seq=seq, veh_id=vehicle, area=area, stat=status, log_dt=when)


def write(folder: Path) -> None:
    """Write every table to `folder`/data/merchant/<schema>/<table>.csv."""
    world = World()
    for part in (customers, catalogue, sales, ledger, stock, hire, fleet):
        part(world)
    for name, rows in world.tables.items():
        schema, table = name.split(".")
        path = folder / "data" / "merchant" / schema / f"{table}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    write(Path(__file__).parent)
