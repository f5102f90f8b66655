"""Personal data that no one has tagged."""

import pytest
import sqlalchemy as sa

from tacit.catalog.model.sensitivity import personal_by_name, personal_by_values
from tacit.store.tables import all_tables
from tacit.store.tables.catalog import live
from tacit.store.tables.system import system_values
from tests.catalog.metadata import load, mcp, table_of, write_table
from tests.support.server import run_tacit

PERSONAL_NAMES = ["telephone", "phone1", "pwd", "given name", "national_id", "credit card", "fax", "E-Mail", "SSN"]
PERSONAL_NAMES += ["billingAddress2", "DATEOFBIRTH", "passport_no", "user_ip", "iban", "tax_id", "mobile_number"]


@pytest.mark.parametrize("name", PERSONAL_NAMES)
def test_a_name_gives_a_column_away(name):
    assert personal_by_name(name, "varchar")


@pytest.mark.parametrize(
    ("name", "type_"),
    [
        *((name, "varchar") for name in ("email_status", "address_id", "hotel", "zip", "card_type", "product_name")),
        ("has_phone", "varchar"),
        ("mobile", "boolean"),
        ("mobile_revenue", "double"),
        ("prompt_tokens", "bigint"),
        ("email_date", "date"),
    ],
)
def test_what_only_describes_personal_data_is_not_personal(name, type_):
    assert not personal_by_name(name, type_)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["n/a", "by post", "Ann <ann@example.org>"], "email addresses"),
        (["+44 20 7946 0958", "unknown"], "phone numbers"),
        (["(202) 555-0143", "202.555.0188 x12"], "phone numbers"),
        (["030 23125 101", "07700 900123"], "phone numbers"),
        (["4111 1111 1111 1111", "378282246310005"], "card numbers"),
        (["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000"], "bank accounts"),
        (["078-05-1120"], "national ids"),
        (["QQ 12 34 56 C"], "national ids"),
        (["2031-03-01", "01-02-2031", "01/02/2031", "03 04 2031"], ""),
        (["+12.3456789", "0.123456789"], ""),
        ([str(4000000000000000 + n) for n in range(100)], ""),
        (["GB00 WEST 1234 5698 7654 32"], ""),
        (["react@18.2.0", "@handle", "0001234567", "10.0.0.1"], ""),
    ],
)
def test_values_give_a_column_away_by_their_form(values, kind):
    assert personal_by_values(values) == kind


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    """A laptop that masks what is detected. `fallback` is empty in the first rows."""
    folder = tmp_path_factory.mktemp("detection") / "mill"
    rows = [
        (n, f"numbat{n % 3}@example.org", f"sesame{n % 2}", f"+44 7700 9001{n % 90:02}" * (n > 300), "fen", "Mill Lane")
        for n in range(400)
    ]
    write_table(folder, "stock.growers", "id contact pwd fallback district street", rows)
    masking = {"mask_sensitive": True, "unmask": ["growers.street"]}
    server = serve_for_module(
        {"masking": masking, "catalog": {"values": {"propose_tags": True}}}, data=folder, auth=False
    )
    server.settle()
    return server


def everything_stored(server):
    with server.app.core.store.read() as db:
        return repr([db.execute(table.select()).all() for table in all_tables().sorted_tables])


def test_one_setting_masks_what_is_detected_and_none_of_it_is_stored(server):
    (row,) = server.ok("trino_query", sql="SELECT * FROM stock.growers WHERE id = 399")["rows"]
    assert row == {"id": 399, "contact": None, "pwd": None, "fallback": None, "district": "fen", "street": "Mill Lane"}
    stored = everything_stored(server)
    assert "fen" in stored
    assert not any(word in stored for word in ("numbat", "sesame", "7700 9001"))


def test_a_tag_is_proposed_once_and_a_reviewer_applies_it(server):
    def pending():
        return server.ok("apply_knowledge", action="bulk_review", itemize=True).get("insights", [])

    (proposal,) = pending()
    assert "contact (email addresses), pwd (secrets), fallback (phone numbers)" in proposal["insight_text"]
    assert not table_of(server, "growers").column("contact").is_pii
    server.ok("apply_knowledge", action="apply", insight_ids=[proposal["id"]])
    server.settle()
    assert [c.name for c in table_of(server, "growers").columns if c.is_pii] == ["contact", "pwd", "fallback", "street"]
    assert pending() == []


def test_values_that_were_stored_earlier_or_imported_are_removed(serve, tmp_path):
    write_table(tmp_path / "mill", "stock.growers", "id contact", [(n, "by post") for n in range(9)])
    server = serve(data=tmp_path / "mill")
    values = '{"values":["numbat@example.org"],"complete":true,"observed_at":null,"source":"scan"}'
    with server.app.core.store.write() as db:
        db.execute(live.update().values(profile=f'{{"columns":{{"contact":{{"values":{values}}}}}}}'))
        db.execute(sa.delete(system_values))
    assert "numbat" in everything_stored(server)
    server.restart()
    server.settle()
    assert "numbat" not in everything_stored(server)

    profile = {"fieldPath": "contact", "uniqueCount": 1, "sampleValues": ["numbat@example.org"]}
    load(server, mcp("growers", "datasetProfile", timestampMillis=1, fieldProfiles=[profile]))
    assert table_of(server, "growers").column("contact").personal == "email addresses"
    assert "numbat" not in everything_stored(server)


def test_no_stored_note_on_how_a_file_was_read_quotes_a_personal_cell(serve, tmp_path):
    (tmp_path / "mill").mkdir()
    rows = "".join(f"quenda{n}@example.org,{n}00,{n}.5,{n}\n" for n in range(1, 9))
    rows += "quenda9@example.org,bilby,unweighed,1\nnumbat@example.org,,,37\n"
    (tmp_path / "mill/growers.csv").write_text(f"contact,salary,weight,sacks\n{rows}")
    (tmp_path / "mill/births.csv").write_text("id,dob\n1,03/04/1961\n2,05/06/1962\n")
    server = serve(data=tmp_path / "mill")
    server.settle()
    quoted = ("numbat", "bilby", "/196")
    from_engine = "".join(
        server.client().call("trino_query", sql=sql).text for sql in ("SHOW CREATE TABLE growers", "TABLE births")
    )
    assert all(word in from_engine for word in quoted)
    with server.app.core.store.read() as db:
        stored = repr([db.execute(t.select()).all() for t in all_tables().sorted_tables if "audit" not in t.name])
    shown = server.client().call("trino_describe_table", table="growers").text
    assert [word for word in quoted if word in stored + shown] == []
    assert "such as 'unweighed'" in shown


def test_connect_passes_the_flag_on(tmp_path):
    printed = run_tacit("connect", "--home", tmp_path, "--mask").stdout
    assert f"--home {tmp_path} --mask" in printed
