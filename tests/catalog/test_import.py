import json

import pytest

from tacit.catalog.ingest.aspects import EntityAspects
from tacit.errors import InvalidArguments
from tests.catalog.metadata import (
    described,
    edited,
    field,
    field_urn,
    found,
    load,
    made_from,
    mcp,
    schema,
    table_of,
    tags,
    urn,
    write_mill,
)


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return serve_for_module(data=write_mill(tmp_path_factory.mktemp("data")))


def test_an_edited_note_is_shown_and_searchable(server):
    load(
        server,
        edited("sacks", field("grams", description="net weight, before sieving")),
        schema("sacks", field("grams", "int", "wt"), field("gone", description="dropped long ago")),
        described("sacks", "Ingested."),
        mcp("sacks", "editableDatasetProperties", description="One row for each sack."),
    )

    fields = {f["field_path"]: f for f in server.ok("datahub_get_schema", urn=urn("sacks"))["fields"]}
    assert fields["grams"]["description"] == "net weight, before sieving"
    assert list(fields) == ["sack_id", "grower_id", "grain", "grams", "milled_on"]
    assert server.ok("datahub_get_entity", urn=urn("sacks"))["description"] == "One row for each sack."
    assert urn("sacks") in found(server, "sieving")


def test_an_entry_with_no_live_table_and_no_schema_keeps_its_notes_and_is_searchable(server):
    load(server, edited("attic.old.querns", field("stone", description="Quarried in Andernach")))

    assert table_of(server, "attic.old.querns").column("stone").description == "Quarried in Andernach"
    assert found(server, "Andernach") == [urn("attic.old.querns")]


def test_importing_twice_changes_nothing_and_the_order_with_the_crawl_does_not_matter(serve, server, tmp_path):
    items = [
        described("MILL.Stock.Growers", "Who grows for us."),
        schema("MILL.Stock.Growers", field("ID", "int", "Key")),
    ]
    early = serve()

    assert [load(early, *items).changed for _ in range(2)] == [1, 0]
    early.restart({"data": str(write_mill(tmp_path))})
    load(server, *items)

    for each in (early, server):
        growers = table_of(each, "growers")
        assert (growers.live, growers.description, growers.column("id").description) == (
            True,
            "Who grows for us.",
            "Key",
        )
        assert (growers.urn, growers.source_urn) == (urn("growers"), urn("MILL.Stock.Growers"))


def test_snapshots_nested_paths_and_keys_are_read_from_what_the_sdk_writes(server, tmp_path):
    from datahub.ingestion.sink.file import write_metadata_file
    from datahub.metadata import schema_classes as s

    def column(path, **more):
        return s.SchemaFieldClass(path, s.SchemaFieldDataTypeClass(s.StringTypeClass()), "string", **more)

    fields = [
        column("[version=2.0].[type=string].lot", isPartOfKey=True),
        column("[version=2.0].[type=struct].origin.[type=string].parish", description="Where it grew"),
    ]
    key = s.ForeignKeyConstraintClass(
        "fk", [field_urn("sacks", "sack_id")], [field_urn("attic.a.lots", "lot")], urn("sacks")
    )
    aspects = [
        s.DatasetPropertiesClass(description="Größe in m², 含税", customProperties={"team": "yard"}),
        s.SchemaMetadataClass(
            "lots", "urn:li:dataPlatform:trino", 0, "", s.OtherSchemaClass(""), fields, foreignKeys=[key]
        ),
        s.OwnershipClass([s.OwnerClass("urn:li:corpGroup:yard", "DATAOWNER")]),
    ]
    path = tmp_path / "mces.json"
    write_metadata_file(path, [s.MetadataChangeEventClass(s.DatasetSnapshotClass(urn("attic.a.lots"), aspects))])

    result = server.cli("import", "catalog", path)

    assert "Imported 1 table and 0 other entries" in result.output
    lots = table_of(server, "attic.a.lots")
    assert (lots.description, lots.properties, lots.owners[0].type) == ("Größe in m², 含税", {"team": "yard"}, "group")
    assert [(c.name, c.nested) for c in lots.columns] == [("lot", False), ("origin.parish", True)]
    assert (lots.primary_key, lots.foreign_keys[0].target_columns) == (("lot",), ("sack_id",))


def test_patches_that_the_sdk_writes_add_and_remove_without_touching_the_rest(server, tmp_path):
    from datahub.ingestion.sink.file import write_metadata_file
    from datahub.metadata import schema_classes as s
    from datahub.specific.dataset import DatasetPatchBuilder

    name = "attic.b.bins"
    load(server, mcp(name, "globalTags", tags("old", "kept")), made_from(name, "sacks"), described(name, "Bins."))
    patch = DatasetPatchBuilder(urn(name)).add_tag(s.TagAssociationClass("urn:li:tag:new")).remove_tag("urn:li:tag:old")
    patch.add_upstream_lineage(s.UpstreamClass(urn("growers"), "COPY")).add_custom_property("a/b", "c")
    write_metadata_file(tmp_path / "patch.json", patch.build())

    assert server.app.catalog.importer.run(tmp_path / "patch.json").problems == []
    bins = table_of(server, name)
    assert ({tag.name for tag in bins.tags}, set(bins.upstreams)) == ({"kept", "new"}, {urn("sacks"), urn("growers")})
    assert (bins.description, bins.properties) == ("Bins.", {"a/b": "c"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_however_it_was_saved(server, tmp_path, encoding):
    path, name = tmp_path / "saved.json", f"attic.saved.{encoding.replace('-', '_')}"
    path.write_bytes(f"{json.dumps(described(name, 'Größe'), ensure_ascii=False)}\r\n".encode(encoding))

    server.app.catalog.importer.run(path)

    assert table_of(server, name).description == "Größe"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps([described("attic.cut.short", "x")] * 3)[:-20], "is not valid JSON"),
        ("", "is not valid JSON"),
        ('{"openapi": "3.0"}', "holds no catalog metadata"),
        ('{"metadata": {"dbt_schema_version": "a/manifest/v12.json"}}', "not in the form that dbt writes"),
    ],
)
def test_a_broken_file_imports_nothing_and_names_the_cause(server, tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)

    with pytest.raises(InvalidArguments, match=cause):
        server.app.catalog.importer.run(tmp_path / "bad.json")

    assert table_of(server, "attic.cut.short") is None


def test_a_malformed_item_is_named_and_the_others_are_imported(server, tmp_path):
    items = [
        mcp("attic.c.one", "schemaMetadata", fields="oops"),
        7,
        described("urn:nonsense", "x"),
        described("attic.c.two", "Fine"),
    ]
    (tmp_path / "mixed.json").write_text(json.dumps(items))

    result = server.cli("import", "catalog", tmp_path / "mixed.json")

    assert result.exit_code == 1
    assert all(f"Item {number} " in result.output for number in (1, 2, 3))
    assert table_of(server, "attic.c.two").description == "Fine"


def test_soft_deleted_and_deleted_entries_leave(server):
    load(server, described("attic.d.soft", "Winnowing"), described("attic.d.hard", "Winnowing"))
    assert len(found(server, "winnowing")) == 2

    load(server, mcp("attic.d.soft", "status", removed=True), mcp("attic.d.hard", "datasetKey", change="DELETE"))

    assert found(server, "winnowing") == []


def test_a_sync_sweeps_only_its_own_entries_and_never_erases_another_source(server):
    writer, source = server.app.catalog.writer, "datahub:test"
    load(server, described("attic.e.shared", "From the file."), mcp("attic.e.shared", "globalTags", tags("filed")))
    shared = EntityAspects(urn("attic.e.shared"), {"datasetProperties": {"description": "From DataHub."}})
    own = EntityAspects(urn("attic.e.own"), {"globalTags": tags("synced")})
    stub = EntityAspects(urn("attic.e.stub"), {"datasetKey": {"name": "attic.e.stub"}})

    assert writer.write(source, [shared, own, stub], run=writer.begin(source)) == 2
    assert table_of(server, "attic.e.shared").description == "From DataHub.\n\nFrom the file."
    assert table_of(server, "attic.e.stub") is None

    run = writer.begin(source)
    assert writer.write(source, [own], run=run) == 0
    assert writer.sweep(source, run) == 1
    assert (table_of(server, "attic.e.shared").description, table_of(server, "attic.e.own").live) == (
        "From the file.",
        False,
    )

    writer.fail(source, "timed out")
    assert "may be stale" in server.app.catalog.catalog.status(server.caller()).notice


def test_a_profile_from_datahub_gives_values_ranges_and_keys(server):
    counts = [{"value": value, "frequency": 50} for value in ("dry", "damp")]
    profiles = [
        {"fieldPath": "state", "uniqueCount": 2, "distinctValueFrequencies": counts},
        {"fieldPath": "day", "min": "2030-01-01", "max": "2030-06-30"},
        {"fieldPath": "id", "uniqueCount": 100, "nullCount": 0, "min": "-4", "max": "1.5E3"},
    ]
    profile = mcp("attic.f.lofts", "datasetProfile", timestampMillis=10**12, rowCount=100, fieldProfiles=profiles)
    load(server, profile, schema("attic.f.lofts", "id", "state", "day"))

    id_, state, day = table_of(server, "attic.f.lofts").columns
    assert (id_.unique, state.values.values, state.values.complete) == (True, ("damp", "dry"), True)
    assert (day.range.high, day.range.observed_at.year) == ("2030-06-30", 2001)
    assert (id_.number_range.low, id_.number_range.high, id_.range, day.number_range) == ("-4", "1.5E3", None, None)
