import pytest

from tests.catalog.metadata import conditions, field, field_urn, load, schema

# Each case is a schema: its tables with their columns, and the joins that should be inferred.
CASES = {
    "roles": (
        {"ports": "id name", "voyages": "id home_port_id away_port_id"},
        {"voyages.home_port_id = ports.id", "voyages.away_port_id = ports.id"},
    ),
    "fullest_name_wins": (
        {"crews": "id", "night_crews": "id", "watches": "id night_crew_id"},
        {"watches.night_crew_id = night_crews.id"},
    ),
    "warehouse_prefixes": (
        {"dim_ferry": "ferry_key", "fct_crossings": "ferry_key fare"},
        {"fct_crossings.ferry_key = dim_ferry.ferry_key"},
    ),
    "initials": ({"berth": "b_berthkey", "mooring": "m_moorkey m_berthkey"}, {"mooring.m_berthkey = berth.b_berthkey"}),
    "abbreviations": ({"skipper": "sid name", "logs": "lid sid"}, {"logs.sid = skipper.sid"}),
    "camel_case": ({"Pilots": "PilotID", "Tows": "TowID leadPilotId"}, {"tows.leadPilotId = pilots.PilotID"}),
    "a_bridge_owns_nothing": (
        {"boats": "boat_id", "flags": "flag_id", "boat_flags": "boat_id flag_id"},
        {"boat_flags.boat_id = boats.boat_id", "boat_flags.flag_id = flags.flag_id"},
    ),
    "bare_ids_never_meet": ({"buoys": "id", "old_buoys": "id", "lights": "id paid"}, set()),
    "types_must_agree": ({"docks": "dock_id", "cranes": "dock_id:varchar"}, set()),
    "no_owner": ({"nets": "zone_code", "traps": "zone_code"}, set()),
}


@pytest.fixture(scope="module")
def server(serve_for_module):
    server = serve_for_module()
    items = [
        schema(f"sea.{case}.{table}", *(field(*f"{column}:bigint".split(":")[:2]) for column in columns.split()))
        for case, (tables, _) in CASES.items()
        for table, columns in tables.items()
    ]
    load(server, *items)
    return server


@pytest.mark.parametrize("case", CASES)
def test_joins_are_inferred_from_names_and_types_and_seen_from_both_ends(server, case):
    tables, expected = CASES[case]

    for table in tables:
        touching = {text for text in expected if f" {table.lower()}." in f" {text}"}
        assert set(conditions(server, f"sea.{case}.{table}")) == touching


def test_a_declared_key_of_several_columns_replaces_the_guess(server):
    def columns(table, *names):
        return [field_urn(f"sea.declared.{table}", name) for name in names]

    key = {"sourceFields": columns("hauls", "tide_id", "day"), "foreignFields": columns("tides", "tide_id", "day")}
    load(
        server,
        schema("sea.declared.tides", "tide_id", "day", primaryKeys=["tide_id", "day"]),
        schema("sea.declared.hauls", "tide_id", "day", foreignKeys=[key]),
    )

    assert conditions(server, "sea.declared.tides") == {
        "hauls.tide_id = tides.tide_id AND hauls.day = tides.day": ("declared", "many_to_one")
    }
