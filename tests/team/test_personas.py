from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from tacit.access.caller import Caller
from tacit.config.access import PersonaSection

NAMES = ["a", "ab", "b"]


def caller(**rules):
    return Caller("user", "user@example.com", "persona", PersonaSection.model_validate(rules))


def patterns(parts):
    pattern = st.lists(st.sampled_from([*NAMES, "*", "a*"]), min_size=parts, max_size=parts).map(".".join)
    return st.fixed_dictionaries({"allow": st.lists(pattern, max_size=2), "deny": st.lists(pattern, max_size=2)})


@given(patterns(1), patterns(2), patterns(3))
def test_the_way_to_an_allowed_table_is_always_open(catalogs, schemas, tables):
    bound = caller(catalogs=catalogs, schemas=schemas, tables=tables)
    for catalog, schema, table in product(NAMES, repeat=3):
        if bound.allows_table(catalog, schema, table):
            assert bound.allows_schema(catalog, schema)
            assert bound.allows_catalog(catalog)
            assert f"{catalog}.{schema}.{table}" not in tables["deny"]
            assert bound.allows_table(catalog.upper(), schema, table.upper())


def test_nothing_is_allowed_by_default_and_deny_beats_allow():
    assert not caller().allows_tool("platform_info")
    assert not caller().allows_connection("warehouse")
    bound = caller(tools={"allow": ["trino_*"], "deny": ["*_execute"]})
    assert (bound.allows_tool("trino_query"), bound.allows_tool("trino_execute")) == (True, False)


def test_a_schema_is_hidden_only_when_all_of_it_is_barred():
    bound = caller(tables={"deny": ["hive.staff.*", "hive.sales.secret_*"]})
    assert (bound.allows_schema("hive", "staff"), bound.allows_schema("hive", "sales")) == (False, True)


def test_prefixes_bound_objects_and_show_only_the_folders_that_lead_to_them():
    bound = caller(objects={"allow": ["lake/public/reports/", "logs"], "deny": ["logs/audit/"]})
    paths = [
        ("lake", "public/reports/q1.csv"),
        ("lake", "public/x"),
        ("logs", "a"),
        ("logs", "audit/a"),
        ("logs2", "a"),
    ]
    assert [bound.allows_object(*path) for path in paths] == [True, False, True, False, False]
    folders = [("lake", ""), ("lake", "public/"), ("lake", "private/"), ("logs", "audit/"), ("other", "")]
    assert [bound.allows_prefix(*folder) for folder in folders] == [True, True, False, False, False]
