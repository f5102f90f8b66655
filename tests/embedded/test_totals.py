import random

import pytest

SALES = "region,units,amount\nNorth,10,100\nSouth,20,200\n"
GROUPS = "region,item,amount\nNorth,a,100\nNorth,b,50\n{}\nSouth,a,120\nSouth,b,80\n{}\n"

LEFT_OUT = {
    "a label of two words": (SALES + "Total Revenue,30,300\n", 2, 300),
    "a label with a count": (SALES + "Total (2 regions),30,300\n", 2, 300),
    "no label": (SALES + ",30,300\n", 2, 300),
    "a currency": (SALES + "Total,30,USD 300\n", 2, 300),
    "currencies throughout": ("who,amount\na,100 EUR\nb,200 EUR\nTotal,300 EUR\n", 2, 300),
    "an average below": ("who,amount\na,100\nb,200\nTotal,300\nAverage,150\n", 2, 300),
    "a dash": ("region,rep,units,amount\nNorth,x,10,100\nSouth,y,20,200\nTotal,-,30,300\n", 2, 300),
    "set apart, with a remark": (SALES + "\nTotal,30,300\n\nSource: the tills\n", 2, 300),
    "Finnish": (SALES + "Yhteensä,30,300\n", 2, 300),
    "Japanese": (SALES + "売上合計,30,300\n", 2, 300),
    "an unknown word above ids": ("id,amount\n1,100\n2,200\nJumla,300\n", 2, 300),
    "an unknown word above dates": ("day,amount\n2025-01-01,100\n2025-01-02,200\nJumla,300\n", 2, 300),
    "an unknown word, and many digits": ("who,amount\na,1043.25\nb,211.5\nJumla,1254.75\n", 2, 1254.75),
    "an average and a year": ("year,who,price,amount\n2024,a,3,100\n2024,b,5,200\n2024,Total,4,300\n", 2, 300),
    "a ratio": ("who,units,price,amount\na,10,10,100\nb,40,5,200\nTotal,50,6,300\n", 2, 300),
    "an index": (",who,amount\n0,a,100\n1,b,200\n2,Total,300\n", 2, 300),
    "rounded rows": ("who,amount\na,333.33\nb,333.33\nc,333.33\nTotal,1000.00\n", 3, 999.99),
    "decimal commas": ("who;amount\na;1.000,50\nb;(200,25)\nSumme;800,25\n", 2, 800.25),
    "on top": ("region,amount\nAll regions,300\nNorth,100\nSouth,200\n", 2, 300),
    "subtotals": (GROUPS.format("North Total,,150", "South Total,,200"), 4, 350),
    "subtotals and a total": (GROUPS.format("Total for North,,150", "Total for South,,200\nTOTAL,,350"), 4, 350),
    "subtotals in an unknown word": (GROUPS.format("North,Jumla,150", "South,Jumla,200\nAlles,Jumla,350"), 4, 350),
    "subtotals named after the group": ("who,amount\nN,100\nN,50\nN Jumla,150\nS,7\nS,8\nS Jumla,15\n", 4, 165),
    "a group of one": (
        "who,amount\nRent,100\nTotal for Rent,100\nGas,5\nOil,6\nTotal for Fuel,11\nTotal,111\n",
        3,
        111,
    ),
    "subtotals above their rows": ("g,who,amount\nN,,150\nN,a,100\nN,b,50\nS,,200\nS,a,120\nS,b,80\n", 4, 350),
    "headings": ("who,amount\nFixed,\nRent,100\nRates,50\nTotal,150\nOther,\nGas,5\nOil,6\nTotal,11\n", 6, 161),
}
KEPT = {
    "a firm called Total": ("firm,amount\nShell,100\nEsso,200\nTotal,250\n", 3, 550, "don't add up"),
    "the firm among others": ("firm,amount\nShell,100\nTotal,100\nEsso,200\nTotal,70\nBP,1\n", 5, 471, ""),
    "one column adds up": ("firm,units,amount\nShell,4,100\nEsso,9,200\nTotal,2,300\n", 3, 600, "don't add up"),
    "a round coincidence": (SALES + "East,30,300\n", 3, 600, "equals the total"),
    "a coincidence in the middle": ("who,amount\na,1\nb,2\nc,3\nd,7\n", 4, 13, ""),
    "noughts": ("who,amount\na,0\nb,0\n,0\n", 3, 0, ""),
}


def count_and_sum(folder):
    return folder.rows("SELECT count(*), sum(amount) FROM sums")[0]


@pytest.mark.parametrize(("content", "count", "total"), LEFT_OUT.values(), ids=LEFT_OUT)
def test_a_row_that_adds_up_and_looks_like_a_label_is_left_out(shared_folder, content, count, total):
    shared_folder.write("sums.csv", content)
    assert count_and_sum(shared_folder) == [count, pytest.approx(total)]
    assert "Left out as totals" in shared_folder.notes("sums")


@pytest.mark.parametrize(("content", "count", "total", "note"), KEPT.values(), ids=KEPT)
def test_a_label_or_a_sum_alone_costs_no_row(shared_folder, content, count, total, note):
    shared_folder.write("sums.csv", content)
    assert count_and_sum(shared_folder) == [count, total]
    notes = shared_folder.notes("sums")
    assert note in notes if note else not notes


@pytest.mark.parametrize("label", ["{} Total,", "{},Jumla"])
def test_subtotals_are_left_out_of_a_large_file(shared_folder, label):
    rng, lines, total = random.Random(1), ["region,item,amount"], 0
    for group in range(100):
        amounts = [rng.randrange(1, 9999) for _ in range(30)]
        lines += [f"R{group},{'x' * 700},{amount}" for amount in amounts] + [
            f"{label.format(f'R{group}')},{sum(amounts)}"
        ]
        total += sum(amounts)
    assert shared_folder.write("sums.csv", "\n".join(lines)).stat().st_size > 2_000_000
    assert count_and_sum(shared_folder) == [3000, total]
    assert "100 rows" in shared_folder.notes("sums")


def test_rows_that_add_up_by_chance_stay_among_many_like_them(shared_folder):
    rng = random.Random(2)
    rows = [(rng.choice(["a", "b", "c", "", "Total"]), rng.randrange(1, 6)) for _ in range(3000)] + [("a", 1)]
    shared_folder.write("sums.csv", "firm,amount\n" + "".join(f"{firm},{amount}\n" for firm, amount in rows))
    assert count_and_sum(shared_folder) == [len(rows), sum(amount for _, amount in rows)]


def test_a_setting_keeps_or_drops_what_is_in_doubt(open_folder):
    folder = open_folder(files={"kept.csv": {"totals": "keep"}, "main.dropped": {"totals": "drop"}})
    folder.write("kept.csv", SALES + "Total,30,300\n")
    folder.write("dropped.csv", SALES + "Total,31,299\n")
    assert folder.rows("SELECT (SELECT count(*) FROM kept), count(*) FROM dropped") == [[3, 2]]
