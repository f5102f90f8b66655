"""Imports a manifest that dbt itself builds from dbt_project/."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.catalog.metadata import conditions, described, found, load, table_of, urn, write_mill
from tests.support.dbt import parse_project

RYE = sum(900 + number for number in range(0, 60, 3))
ALL = sum(900 + number for number in range(60))


def metric(name):
    return f"urn:li:glossaryTerm:dbt.flour.{name}"


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return parse_project(Path(__file__).with_name("dbt_project"), tmp_path_factory.mktemp("dbt"))


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory, manifest):
    server = serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")))
    load(server, described("sacks", "Written in DataHub."))
    result = server.cli("import", "catalog", manifest)
    assert result.exit_code == 0, result.output
    return server


def test_models_and_sources_bring_docs_lineage_and_deprecation(server):
    sacks = table_of(server, "sacks")

    assert sacks.description == "Written in DataHub.\n\nOne row for each sack."
    assert (sacks.tags[0].name, sacks.owners[0].name) == ("nightly", "miller")
    assert sacks.upstreams == (urn("mill.raw.harvests"),)
    assert [sacks.column(name).description for name in ("grain", "grams")] == [
        "What was milled.",
        "Weighed at the gate.",
    ]
    assert table_of(server, "sifted") is None
    assert table_of(server, "tallies_v1").deprecation.replacement == "mill.stock.tallies_v2"
    assert table_of(server, "tallies_v2").deprecation is None


def test_tests_become_values_keys_and_joins(server):
    season = table_of(server, "mill.raw.harvests").column("season").values

    assert (season.values, season.source) == (("early", "late"), "declared")
    assert table_of(server, "growers").primary_key == ("id",)
    assert table_of(server, "growers").column("district").values is None
    assert conditions(server, "sacks")["sacks.grower_id = growers.id"] == ("declared", "many_to_one")


def test_a_test_that_is_a_template_incomplete_or_only_a_warning_proves_nothing(server):
    tallies = table_of(server, "tallies_v2")
    listed = {
        column.name: (column.values.values, column.values.complete) for column in tallies.columns if column.values
    }

    assert listed == {"grade": (("fine", "coarse"), False), "stone": (("upper",), False)}
    assert (tallies.column("shift").unique, tallies.primary_key, tallies.foreign_keys) == (None, (), ())
    assert [owner.name for owner in tallies.owners] == ["Counting house"]


def test_projects_whose_manifests_have_no_name_do_not_replace_each_other(server, tmp_path):
    for project, has_id in (("bran", True), ("chaff", True), ("germ", False)):
        metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v9.json"}
        metadata["project_id"] = hashlib.md5(project.encode()).hexdigest() if has_id else None
        node = {"resource_type": "model", "package_name": project, "database": "mill", "schema": "old", "name": project}
        (tmp_path / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": {"model": node}}))
        assert server.cli("import", "catalog", tmp_path / "manifest.json").exit_code == 0

    sources = [table_of(server, f"mill.old.{project}").sources for project in ("bran", "chaff", "germ")]
    assert sources == [("dbt:bran",), ("dbt:chaff",), ("dbt:germ",)]


@pytest.mark.parametrize(
    ("name", "value"), [("rye_weight", RYE), ("rye_share", RYE / ALL), ("other_weight", ALL - RYE)]
)
def test_a_metric_becomes_sql_that_computes_it(server, name, value):
    [stored] = server.app.definitions.of(server.caller(), [metric(name)])[metric(name)]

    [row] = server.ok("trino_query", sql=stored.definition.statement)["rows"]

    assert list(row.values()) == [pytest.approx(value)]


def test_every_metric_is_a_searchable_term(server):
    assert metric("rye_weight") in found(server, "rye weight")
    assert "cumulative metric of weight" in server.ok("datahub_get_glossary_term", term="running_weight")["description"]


def test_a_second_import_removes_only_what_left_the_project(serve, manifest, tmp_path):
    server, smaller = serve(), json.loads(manifest.read_text())
    del smaller["nodes"]["model.flour.tallies.v1"], smaller["metrics"]["metric.flour.other_weight"]
    (tmp_path / "manifest.json").write_text(json.dumps(smaller))

    outputs = [
        server.cli("import", "catalog", path, "--catalog", "lake").output
        for path in (manifest, manifest, tmp_path / "manifest.json")
    ]

    assert ["0 new or changed" in outputs[1], "2 new or changed" in outputs[2]] == [True, True]
    assert table_of(server, "lake.stock.tallies_v1") is None
    assert table_of(server, "lake.stock.sacks").description == "One row for each sack."
    assert list(server.app.definitions.of(server.caller(), [metric("other_weight"), metric("rye_weight")])) == [
        metric("rye_weight")
    ]
