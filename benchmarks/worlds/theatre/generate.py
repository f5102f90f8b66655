"""Write the warehouse of the Wendlebank Theatres Trust, an invented performing-arts charity, as CSV files."""

import csv
import random
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path

SEED = 1911
FIRST, LAST = date(2024, 1, 1), date(2025, 12, 20)
SURNAMES = [
    "Achebe",
    "Birtle",
    "Cope",
    "Dhillon",
    "Eames",
    "Frayne",
    "Gosling",
    "Hirst",
    "Iqbal",
    "Jessop",
    "Kowal",
    "Lomax",
    "Moyo",
    "Nuttall",
    "Orme",
]
PLACES = ["Ashgill", "Brackley", "Coldbeck", "Dunmoor", "Elvet", "Fernlea", "Garth", "Holme", "Ings", "Juniper"]
SEATS = {1: 940, 2: 420, 3: 130}

Table = tuple[str, str, list[tuple]]  # name, column names, rows


class Dice(random.Random):
    def day(self, start: date = FIRST, end: date = LAST) -> date:
        return start + timedelta(days=self.randint(0, (end - start).days))

    def pick(self, **weights: int) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def flag(self, chance: float) -> str:
        return "Y" if self.random() < chance else "N"

    def person(self) -> str:
        return f"{self.choice('ABCDEGHJKLMNPRST')}. {self.choice(SURNAMES)}"


def programme(r: Dice) -> Iterator[Table]:
    venues = [(1, "Alhambra", "Wendle"), (2, "Corn Hall", "Market Stainby"), (3, "Boathouse", "Wendle")]
    yield "venues", "venue_id name town", venues

    starts = ["The Salt", "A Winter", "The Last", "Paper", "Her Father's", "The Glass", "Midnight", "The Borrowed"]
    titles = [f"{a} {b}" for a in starts for b in ["Orchard", "Wedding", "Ferry", "Giants", "Waltz"]]
    r.shuffle(titles)
    productions, perfs, budgets = [], [], []
    for prod, title in enumerate(titles, 1):
        venue, opens = r.randint(1, 3), FIRST + timedelta(days=17 * prod + 20)
        genre = r.pick(drama=4, musical=2, dance=1, comedy=2, family=2)
        productions.append((prod, title, genre, r.pick(M=3, H=2, G=3, S=3), opens, r.randrange(70, 170, 5)))
        for night in range(r.randint(3, 7)):
            kind = "OD" if night == 0 and r.random() < 0.6 else r.pick(STD=8, REL=1, CAP=1)
            when, kills = opens + timedelta(days=night), r.choice([0, 8, 12, 24, 40])
            perfs.append((len(perfs) + 1, prod, venue, when, r.pick(EVE=3, MAT=1), kind, SEATS[venue], kills))
        for rev in range(1, r.randint(2, 4) + 1):
            budgets += [(prod, rev, head, r.randrange(800, 15000, 50)) for head in ["cast", "set", "marketing"]]
    yield "productions", "prod_id title genre deal_cd opens_dt run_mins", productions
    yield "perfs", "perf_id prod_id venue_id perf_dt slot perf_typ cap kills", perfs
    yield "prod_budgets", "prod_id rev cost_head amt", budgets
    yield from sales(r, [perf for perf in perfs if perf[5] != "OD"])

    for name, wheelchair_chance in [("seat_plan", 0.04), ("seat_map", 0.09)]:
        rows = [
            (venue, row, block, SEATS[venue] // 40, r.randint(1, 2) if r.random() < wheelchair_chance * 2 else 0)
            for venue in SEATS
            for row in "ABCDEFGHJKLMNPQRSTUV"
            for block in ["left", "right"]
        ]
        yield name, "venue_id row_ltr block n_seats n_wc", rows


def sales(r: Dice, perfs: list[tuple]) -> Iterator[Table]:
    patrons = [(1, "S. Siddons", "WN1", date(2019, 1, 7), "N")]
    for patron in range(2, 261):
        patrons.append((patron, r.person(), f"WN{r.randint(1, 9)}", r.day(date(2019, 2, 1), FIRST), r.flag(0.6)))
    yield "patrons", "patron_id name pc_area created_dt mail_ok", patrons

    bookings, tickets = [], []
    prices = {"F": 34.0, "R": 24.0, "K": 14.0, "C": 0.0, "Z": 0.0}
    for booking in range(1, 291):
        perf, door = r.choice(perfs), r.random() < 0.12
        patron, channel = (1, "W") if door else (r.randint(2, 260), r.pick(N=6, W=2, T=2, A=1))
        booked = perf[3] - timedelta(days=0 if door else r.randint(1, 35))
        bookings.append((booking, patron, booked, channel, 0.0 if door else r.choice([1.5, 2.5, 3.0])))
        for _ in range(r.choice([1, 2, 2, 2, 3])):
            code = r.pick(F=10, R=4, K=3, C=1, Z=2)
            levy = 1.75 if prices[code] else 0.0
            tickets.append((len(tickets) + 1, booking, perf[0], code, prices[code] + levy, levy, r.flag(0.9)))
    yield "bookings", "bkg_id patron_id bkd_dt chan fee_amt", bookings
    yield "tickets", "tkt_id bkg_id perf_id price_cd paid_amt rl_amt scanned", tickets[:600]
    yield "tickets_stg", "tkt_id bkg_id perf_id price_cd paid_amt rl_amt scanned", tickets[-140:] + tickets[-25:]

    mondays = [FIRST + timedelta(weeks=week) for week in range(103)]
    held = [(day, venue, r.randint(4, 9) * SEATS[venue] + r.randint(0, 99)) for day in mondays for venue in SEATS]
    yield "advance", "wk_dt venue_id n_tkts amt", [(*row, row[2] * r.randint(21, 27)) for row in held]

    vouchers = []
    for voucher in range(1, 161):
        face = r.choice([10, 20, 25, 50, 100])
        vouchers.append((voucher, r.day(), r.pick(SALE=6, EXCH=2, TOMB=2), face, r.choice([0, face // 2, face])))
    yield "vouchers", "vch_id issued_dt src face_amt bal_amt", vouchers

    answers = [
        (n, r.choice(perfs)[0], r.randint(3, 5), r.randint(1, 5), r.choice([2, 3, 4, 4, 5, 6, 6]))
        for n in range(1, 401)
    ]
    yield "surveys", "resp_id perf_id q_show q_seat q_bar", answers


def supporters(r: Dice) -> Iterator[Table]:
    refs = r.sample(range(2, 261), 180)
    contacts = [(n, r.person(), r.pick(IND=9, ORG=1), ref, r.flag(0.6)) for n, ref in enumerate(refs, 1)]
    yield "contacts", "contact_id name ctype ext_ref ga_decl", contacts
    yield "tiers", "tier_id name annual_fee", [(1, "Gallery", 35), (2, "Circle", 90), (3, "Royal Box", 300)]

    members = []
    for n, contact in enumerate(r.sample(range(1, 181), 160), 1):
        years = r.randint(1, 5)
        start = r.day(date(2025 - years, 3, 1), date(2025 - years, 12, 20)) + timedelta(days=r.choice([0, 0, 300]))
        end = date(2099, 12, 31) if r.random() < 0.07 else start + timedelta(days=365 * years)
        members.append((n, contact, r.choice([1, 1, 2, 2, 3]), min(start, LAST), end, r.pick(DD=3, CARD=2)))
    yield "memberships", "mem_id contact_id tier_id start_dt end_dt pay_mthd", members

    names = ["Raise the Roof", "Name a Seat", "First Night Fund", "Gala", "General"]
    yield "appeals", "appeal_id name target_amt", [(n, name, 15000 * n) for n, name in enumerate(names, 1)]
    gifts = []
    for _ in range(380):
        gift = (r.randint(1, 5), r.day(), r.choice([10, 25, 50, 50, 100, 250, 500, 800, 1200, 2500]))
        gifts.append((len(gifts) + 1, r.randint(1, 180), *gift, "H"))
        if r.random() < 0.2:
            gifts.append((len(gifts) + 1, r.randint(1, 180), *gift, "S"))
    yield "gifts", "gift_id contact_id appeal_id rcvd_dt amt cr_typ", gifts

    pledges = []
    for pledge in range(1, 71):
        contact, appeal, when = r.randint(1, 180), r.randint(1, 3), r.day(FIRST, date(2025, 6, 1))
        steps = ["I"] + ["U"] * r.randint(0, 3) + ["D"] * (r.random() < 0.2)
        for seq, op in enumerate(steps, 1):
            changed = when + timedelta(days=35 * seq)
            pledges.append((pledge, seq, op, contact, appeal, r.randrange(500, 9000, 250), changed))
    yield "pledges", "pledge_id seq op contact_id appeal_id amt chg_dt", pledges

    funders = [f"{place} Foundation" for place in PLACES]
    grants = [
        (n, r.choice(funders), r.pick(core=2, capital=1, learning=2), r.day(), r.randint(4, 180)) for n in range(1, 41)
    ]
    yield "grants", "grant_id funder purpose award_dt award_amt", grants
    regular = [
        (n, r.randint(1, 180), r.pick(M=5, Q=2, A=1), r.choice([24, 60, 120, 240]), r.flag(0.8)) for n in range(1, 91)
    ]
    yield "reg_giving", "rg_id contact_id freq amt live", regular
    for name, count in [("prospects", 60), ("prospects_v2", 44)]:
        rows = [
            (n, r.randint(1, 180), r.pick(research=3, warm=3, asked=2), r.randrange(1000, 30000, 500))
            for n in range(1, count + 1)
        ]
        yield name, "prospect_id contact_id stage ask_amt", rows


def house(r: Dice) -> Iterator[Table]:
    outlets = [(1, 1, "Stalls Bar"), (2, 1, "Long Bar"), (3, 2, "Granary"), (4, 3, "Slipway")]
    yield "outlets", "outlet_id venue_id name", outlets
    menu = {
        "wine": ["House red", "House white", "Prosecco"],
        "beer": ["Wendle Pale", "Lager", "Stout"],
        "soft": ["Lemonade", "Coffee"],
        "snack": ["Ice cream", "Crisps"],
    }
    goods = [(name, category) for category, names in menu.items() for name in names]
    items = [(n, *good, r.randint(10, 30) / 4) for n, good in enumerate(goods, 1)]
    yield "bar_items", "item_id descr cat price", items

    sold = []
    for n in range(1, 601):
        item, qty = r.choice(items), r.randint(1, 6)
        rung = datetime.combine(r.day(), time(18)) + timedelta(minutes=r.randint(0, 500))
        sold.append((n, r.randint(1, 4), item[0], rung, qty, qty * item[3], r.pick(CARD=7, CASH=2, RIDER=1)))
    yield "bar_sales", "line_id outlet_id item_id rung_ts qty amt tender", sold

    stock = []
    for month in range(1, 13):
        for outlet in range(1, 5):
            for item in items:
                qty = r.randint(5, 200)
                stock.append((date(2025, month, 3 + outlet), outlet, item[0], qty, round(qty * item[3] * 0.35, 2)))
    yield "cellar", "cnt_dt outlet_id item_id qty cost_amt", stock

    fobs = r.sample(range(1, 46), 45)
    staff = [(n, r.person(), r.pick(FOH=4, BAR=3, TECH=3, WARD=1), fob) for n, fob in enumerate(fobs, 1)]
    yield "staff", "staff_id name dept fob", staff
    shifts = [(n, r.choice(fobs), r.randint(1, 3), r.day(), r.choice([1, 1, 2, 2, 3])) for n in range(1, 551)]
    yield "shifts", "shift_id staff_no venue_id work_dt dur", shifts

    hires = []
    for hire in range(1, 81):
        event = (r.randint(1, 3), f"{r.choice(PLACES)} {r.choice(['Operatic', 'Dance School', 'Rotary'])}", r.day())
        hires += [(hire, v, *event, r.randrange(400, 5000, 50), r.flag(0.65)) for v in range(1, r.randint(1, 4) + 1)]
    yield "hires", "hire_id ver venue_id hirer event_dt fee_amt sgnd", hires

    readings = []
    for venue, seats in SEATS.items():
        dial = r.randint(10000, 60000)
        for month in range(24):
            dial += seats * r.randint(9, 16)
            readings.append((venue, date(2024 + month // 12, month % 12 + 1, 1), dial))
    yield "elec", "venue_id read_dt kwh", readings

    incidents = [
        (n, r.randint(1, 3), r.day(), r.pick(SLIP=4, ILL=3, EVAC=3, CONDUCT=2), r.pick(DM=4, SD=2, TC=2, QM=3))
        for n in range(1, 141)
    ]
    yield "incidents", "inc_id venue_id inc_dt cat raised_by", incidents


def learning(r: Dice) -> Iterator[Table]:
    numbers = r.sample(range(1, 31), 30)
    names = [(f"{place} {phase}", phase.lower()) for place in PLACES for phase in ["Primary", "High", "College"]]
    schools = [(n, *name, numbers[n - 1], r.randint(5, 55), r.randint(1, 40)) for n, name in enumerate(names, 1)]
    yield "schools", "school_id name phase la_no fsm_pct dist_mi", schools
    yield (
        "tutors",
        "tutor_id name artform dbs_dt",
        [(n, r.person(), r.pick(drama=3, dance=2, music=1), r.day()) for n in range(1, 15)],
    )

    workshops = [
        (n, r.choice(numbers), r.randint(1, 14), r.day(), r.randint(1, 4), r.randint(12, 60)) for n in range(1, 261)
    ]
    yield "workshops", "ws_id school_no tutor_id ws_dt len n_pupils", workshops
    groups = ["Minis", "Juniors", "Young Company", "Backstage Club", "Elders Dance", "Summer School"]
    courses = [(n, name, r.randint(1, 3), r.randrange(60, 200, 5)) for n, name in enumerate(groups, 1)]
    yield "courses", "course_id title venue_id term_fee", courses
    places = [(n, r.randint(1, 220), r.randint(1, 6), r.day(), r.pick(A=6, B=3, P=2)) for n in range(1, 421)]
    yield "enrolments", "enrol_id learner_id course_id enrol_dt fee_cd", places
    yield "enrolments_old", "enrol_id learner_id course_id enrol_dt fee_cd", [p for p in places if p[3].year == 2024]


def write(folder: Path) -> None:
    """Write data/theatre/<schema>/<table>.csv under the folder."""
    r = Dice(SEED)
    schemas = {"boxoffice": programme, "supporters": supporters, "house": house, "learning": learning}
    for schema, tables in schemas.items():
        directory = folder / "data" / "theatre" / schema
        directory.mkdir(parents=True, exist_ok=True)
        for name, columns, rows in tables(r):
            with (directory / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerows([columns.split(), *rows])


if __name__ == "__main__":
    write(Path(__file__).parent)
