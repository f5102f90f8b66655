"""Builds DataHub metadata files and data folders for tests."""

import csv
import json

from tacit.references import DatasetUrn


def urn(name, platform="trino", env="PROD"):
    """A name with no dot is a table of `mill.stock`."""
    return str(DatasetUrn(platform, name if "." in name or "/" in name else f"mill.stock.{name}", env))


def field_urn(table, column):
    return f"urn:li:schemaField:({urn(table)},{column})"


def mcp(entity, aspect, value=None, /, change="UPSERT", **fields):
    entity = entity if entity.startswith("urn:") else urn(entity)
    body = {"json": fields if value is None else value}
    return {"entityUrn": entity, "aspectName": aspect, "changeType": change, "aspect": body}


def described(entity, description, **more):
    return mcp(entity, "datasetProperties", description=description, **more)


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def field(path, native="varchar", description=None, tagged=None, **more):
    tagging = {"globalTags": tags(tagged)} if tagged else {}
    return {"fieldPath": path, "nativeDataType": native, "description": description, **tagging, **more}


def schema(entity, *fields, **more):
    return mcp(entity, "schemaMetadata", fields=[field(f) if isinstance(f, str) else f for f in fields], **more)


def edited(entity, *fields):
    return mcp(entity, "editableSchemaMetadata", editableSchemaFieldInfo=list(fields))


def made_from(entity, *upstreams, columns=()):
    """`columns` holds (own column, upstream table, upstream column)."""
    fine = [{"downstreams": [field_urn(entity, own)], "upstreams": [field_urn(t, c)]} for own, t, c in columns]
    return mcp(entity, "upstreamLineage", upstreams=[{"dataset": urn(u)} for u in upstreams], fineGrainedLineages=fine)


def load(server, *items):
    path = server.config_file.with_name("metadata.json")
    path.write_text(json.dumps(items))
    return server.app.catalog.importer.run(path)


def write_table(folder, name, header, rows):
    path = folder / f"{name.replace('.', '/')}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def write_mill(parent):
    """A flour mill's folder: sacks belong to growers, and deliveries to sacks."""
    folder = parent / "mill"
    growers = [(n, f"g{n}@example.com", ["fen", "wold"][n % 2], ["A", "B", "C"][n % 3]) for n in range(1, 11)]
    write_table(folder, "stock.growers", "id email district blood_group", growers)
    sacks = [(n, n % 10 + 1, ["rye", "Spelt", "wheat"][n % 3], 900 + n, f"2031-03-{n % 28 + 1:02}") for n in range(60)]
    write_table(folder, "stock.sacks", "sack_id grower_id grain grams milled_on", sacks)
    write_table(
        folder, "stock.deliveries", "docket sack_id carried", [(f"D{n}", n // 2, n % 10 + 1) for n in range(80)]
    )
    write_table(folder, "office.wages", "grower_id pence band", [(n, n * 100, "top") for n in range(1, 11)])
    return folder


def table_of(server, name, user="admin"):
    return server.app.catalog.catalog.table(server.caller(user), name if name.startswith("urn:") else urn(name))


def conditions(server, name, user="admin"):
    joins = server.app.catalog.catalog.joins(server.caller(user), [urn(name)])
    return {join.condition: (join.source, join.cardinality) for join in joins}


def found(server, intent, user="admin"):
    """The references that a search returns."""
    groups = server.ok("search", intent=intent, user=user)["groups"]
    return [hit["reference"] for group in groups for hit in group["hits"]]
