"""An orchard's data folder, with one of each common trap."""

FILES = {
    "orders": """order_id,grower_no,channel,crates,rating
1,71,shop,10,4
2,72,shop,20,0
3,71,trial,500,5
4,72,web,5,3
""",
    "growers": "grower_id,grower_no,county,tier\n71,72,Kent,1\n72,71,Devon,2\n",
    "stock": """counted_on,variety,crates
2024-01-31,cox,10
2024-01-31,gala,20
2024-02-29,cox,30
2024-02-29,gala,40
2024-03-31,cox,50
2024-03-31,gala,60
""",
    "contracts": """contract_no,revision,buyer,price,ended_on
1,1,Ash,100,2024-02-01
1,2,Ash,120,
2,1,Birch,200,
""",
    "orders_2019": "order_id,crates\n1,3\n",
}


def data_folder(parent):
    (parent / "orchard" / "main").mkdir(parents=True)
    for name, text in FILES.items():
        (parent / "orchard" / "main" / f"{name}.csv").write_text(text)
    return parent / "orchard"
