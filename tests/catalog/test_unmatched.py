"""An import whose tables are not the live ones says so, and its advice works."""

import json
import re
import shlex

import yaml

from tests.catalog.metadata import described, table_of, urn, write_mill


def test_the_suggested_flags_match_a_manifest_to_the_live_tables(serve, tmp_path):
    server, path = serve(data=write_mill(tmp_path)), tmp_path / "manifest.json"
    model = {"resource_type": "model", "database": "dev", "schema": "dbt_ada", "description": "From dbt."}
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "flour"}
    nodes = {name: model | {"name": name} for name in ("sacks", "growers", "unbuilt")}
    path.write_text(json.dumps({"metadata": metadata, "nodes": nodes}))

    imported, examined = server.cli("import", "catalog", path), server.cli("doctor")
    assert (imported.exit_code, examined.exit_code) == (0, 1)
    assert all("3 of 3 tables match no live table" in each.output for each in (imported, examined))
    flags = shlex.split(re.search(r"To match 2, import it again with: (.*)", imported.output)[1])
    assert (
        "1 of 3 tables match no live table (mill.stock.unbuilt)" in server.cli("import", "catalog", path, *flags).output
    )
    assert (table_of(server, "sacks").description, server.cli("doctor").exit_code) == ("From dbt.", 0)


def test_the_suggested_settings_match_a_metadata_file_to_the_live_tables(serve, tmp_path):
    server, path = serve(data=write_mill(tmp_path)), tmp_path / "metadata.json"
    path.write_text(
        json.dumps([described(urn(f"stock.{name}", "hive"), "From Hive.") for name in ("sacks", "growers")])
    )

    output = server.cli("import", "catalog", path).output
    mapping = yaml.safe_load(re.search(r"To match 2, set semantic.urn_mapping: (.*)", output)[1])
    server.restart({"semantic": {"urn_mapping": mapping}})
    assert "From Hive." in json.dumps(server.ok("trino_query", sql="SELECT * FROM stock.sacks LIMIT 1"))
    assert "match no live table" not in server.cli("doctor").output
