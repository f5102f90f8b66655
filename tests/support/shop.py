"""A tiny data folder: catalog `shop`, with `sales.orders` and `staff.salaries`."""

SLOW_SQL = (
    "SELECT count(*) FROM UNNEST(sequence(1, 9000)) a(x), UNNEST(sequence(1, 9000)) b(y), "
    "UNNEST(sequence(1, 9000)) c(z) WHERE x * y + z = 7 * (x + y) - z * z"
)


def write_shop(parent):
    folder = parent / "shop"
    (folder / "sales").mkdir(parents=True)
    (folder / "staff").mkdir()
    (folder / "sales/orders.csv").write_text("order_id,state,cents\n1,paid,1250\n2,paid,300\n3,void,75\n")
    (folder / "staff/salaries.csv").write_text("staff_id,payband,wage\n1,zircon,91827\n2,zircon,73645\n")
    return folder
