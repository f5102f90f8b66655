"""A ferry line's data folder, catalog and pages, small enough to read in a test."""

import json

CROSSINGS, PORTS, OLD_CROSSINGS = "ferries.main.crossings", "ferries.main.ports", "ferries.main.crossings_old"
CROSSINGS_NOTE = "One row for each ticketed crossing."
FARE_NOTE = "What the passenger paid, in pence."
LAKE_URN = "urn:li:dataset:(urn:li:dataPlatform:s3,ferries/main,PROD)"

_FILES = {
    "crossings": """crossing_id,port_id,sailed_at,outcome,fare,rebate,passenger_email
1,1,2024-01-05 08:30:00,sailed,1250,0,a@example.com
2,1,2024-04-09 14:10:00,sailed,1899,150,b@example.com
3,2,2024-07-21 19:45:00,cancelled,2075,0,c@example.com
4,2,2024-12-31 06:05:00,sailed,990,90,d@example.com
""",
    "ports": "port_id,coast,berths\n1,north,4\n2,south,2\n",
    "crossings_old": "crossing_id,fare_gbp\n1,12.5\n",
    "weather": "port_id,wind\n1,12\n",
}
_PAGES = {
    "takings": """---
title: Takings
summary: How the ferry line reports money.
definitions:
  - term: takings
    table: crossings
    measure: SUM(fare - rebate) / 100e0
    filter: outcome = 'sailed'
---
Finance has kept this page since the line opened, and reviews it each spring.

Takings means fare minus rebate, on crossings that sailed only.

Questions go to the harbour office.
""",
    "seasons": "# Financial year\n\nThe financial year starts on 1 May and ends on 30 April.\n",
    "coasts": "# Exposed ports\n\nAn exposed port is one whose coast is north; south ones are sheltered.\n",
    "canteen": "# Canteen\n\nThe outcome of the staff vote: the fare on all crossings now includes soup.\n",
}


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:trino,{name},PROD)"


def aspect(entity, name, **value):
    proposal = {"entityUrn": entity, "entityType": "dataset", "changeType": "UPSERT"}
    return proposal | {"aspectName": name, "aspect": {"json": value}}


def column_notes(name, **notes):
    fields = [
        {"fieldPath": path, **(note if isinstance(note, dict) else {"description": note})}
        for path, note in notes.items()
    ]
    return aspect(urn(name), "editableSchemaMetadata", editableSchemaFieldInfo=fields)


def tagged(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


_CATALOG = [
    aspect(urn(CROSSINGS), "datasetProperties", description=CROSSINGS_NOTE, customProperties={"team": "harbour"}),
    aspect(urn(CROSSINGS), "globalTags", **tagged("finance", "quality_checked", "two words")),
    aspect(urn(CROSSINGS), "ownership", owners=[{"owner": "urn:li:corpGroup:harbour", "type": "DATAOWNER"}]),
    column_notes(
        CROSSINGS,
        fare=FARE_NOTE,
        rebate="Given back for delays, in pence.",
        outcome="Whether the boat left.",
        passenger_email={"globalTags": tagged("pii")},
    ),
    aspect(urn(PORTS), "datasetProperties", description="One row for each port.", customProperties={}),
    column_notes(PORTS, coast="Which side of the island.", berths="How many boats fit."),
    aspect(urn(OLD_CROSSINGS), "deprecation", deprecated=True, note=f"Use {CROSSINGS}.", actor="urn:li:corpuser:x"),
    aspect(LAKE_URN, "datasetProperties", description="Nightly exports, by sailing date.", customProperties={}),
]


def succeeds(result):
    assert result.exit_code == 0, f"{result.output}{result.exception!r}"


def import_catalog(server, proposals):
    path = server.config_file.with_name("catalog.json")
    path.write_text(json.dumps(proposals))
    succeeds(server.cli("import", "catalog", path))


def import_pages(server, **pages):
    folder = server.config_file.with_name("pages-" + "-".join(pages))
    folder.mkdir(exist_ok=True)
    for slug, text in pages.items():
        (folder / f"{slug}.md").write_text(text)
    return server.cli("import", "pages", folder)


def start(serve, folder, config=None, **options):
    data = folder / "ferries"
    (data / "main").mkdir(parents=True)
    for name, text in _FILES.items():
        (data / "main" / f"{name}.csv").write_text(text)
    server = serve(config, data=data, **options)
    import_catalog(server, _CATALOG)
    succeeds(import_pages(server, **_PAGES))
    server.settle()
    return server


def codes(result):
    return [warning["code"] for warning in result.get("warnings", ())]


def slugs(result):
    return [page["slug"] for page in result.get("knowledge_pages", ())]
