"""A symbolic link in a data folder is as barred as the file that it leads to."""

import pytest

from tests.support.shop import write_shop

PERSONAS = {
    "by_schema": {"schemas": {"deny": ["shop.staff"]}},
    "by_table": {"tables": {"deny": ["shop.staff.*"]}},
    "by_allowing": {"schemas": {"allow": ["shop.sales", "shop.main"]}},
    "by_object": {"objects": {"deny": ["shop/staff/"]}},
}
LINKS = {
    "sales/direct.csv": "../staff/salaries.csv",
    "sales/chained.csv": "direct.csv",
    "sales/unlisted.csv": "../staff/old.bak",
    "loose.csv": "staff/salaries.csv",
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    data = write_shop(tmp_path_factory.mktemp("links"))
    (data / "staff/old.bak").write_text("payband\nzircon\n")
    server = serve_for_module(data=data, personas=PERSONAS)
    # The links appear after each persona has been seen.
    for user in PERSONAS:
        server.ok("trino_query", user=user, sql="SELECT * FROM shop.sales.orders")
    for name, target in (LINKS | {"sales/open.csv": "orders.csv"}).items():
        (data / name).symlink_to(target)
    return server


@pytest.mark.parametrize("user", ["by_schema", "by_table", "by_allowing"])
def test_a_linked_table_cannot_be_queried(server, user):
    for table in ("sales.direct", "sales.chained", "sales.unlisted", "main.loose"):
        sql = f"SELECT payband FROM shop.{table}"
        assert server.ok("trino_query", sql=sql)["rows"][0] == {"payband": "zircon"}
        assert server.fails("trino_query", user=user, sql=sql)["code"] == "unauthorized"
    assert server.ok("trino_query", user=user, sql="SELECT * FROM shop.sales.open")["row_count"] == 3


@pytest.mark.parametrize("user", PERSONAS)
def test_a_linked_file_cannot_be_read_or_listed(server, user):
    for key in LINKS:
        assert "zircon" in server.ok("s3_get_object", bucket="shop", key=key)["content"]
        assert server.fails("s3_get_object", user=user, bucket="shop", key=key)["code"] == "not_found"
    listed = server.ok("s3_list_objects", user=user, bucket="shop")["objects"]
    assert [each["key"] for each in listed] == ["sales/open.csv", "sales/orders.csv"]
