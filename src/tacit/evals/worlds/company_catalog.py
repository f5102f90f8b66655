"""Juniper's catalog, as the metadata change proposals of a DataHub metadata file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from tacit.evals.worlds.company_rows import BLENDS, CAFES, INVOICES, OLD_INVOICES, ROLLUP, SHIPMENTS, Rows
from tacit.evals.worlds.company_traps import DEPRECATED_TABLE, STALE_ROLLUP, UNIT, Trap

Aspect = tuple[str, dict[str, Any]]

_PLATFORM = "urn:li:dataPlatform:trino"
_STAMP = {"time": 0, "actor": "urn:li:corpuser:datahub"}
_TYPES: dict[type, tuple[str, str]] = {
    int: ("NumberType", "bigint"),
    Decimal: ("NumberType", "decimal(12,2)"),
    str: ("StringType", "varchar"),
    date: ("DateType", "date"),
    datetime: ("TimeType", "timestamp"),
}
# Shipments are left undocumented, as something in every warehouse is.
_DESCRIPTIONS = {
    INVOICES: "One row for each invoice sent to a cafe, from the billing system.",
    OLD_INVOICES: "Invoices as the first billing system exported them.",
    ROLLUP: f"Invoice count, kilos and gross dollars by day and territory, derived from {INVOICES}.",
    CAFES: "One row for each wholesale customer, with its territory, plan and number of sites.",
    BLENDS: "The coffees that we roast, with their roast level and list price.",
}
_COLUMNS = {
    INVOICES: {
        "issued_on": "The day the invoice was sent.",
        "kilos": "Weight of roasted coffee, in kilograms.",
        "gross": "Price at list.",
        "rebate": "Volume rebate given back to the cafe.",
        "state": "Where the invoice stands: settled, open or void.",
    },
    CAFES: {
        "territory": "Sales territory.",
        "plan": "How the cafe buys: casual, standing or contract.",
        "sites": "How many shops the cafe runs.",
        "contact_email": "Where invoices are sent.",
    },
    BLENDS: {"list_price": "Price of one kilogram, in cents."},
    ROLLUP: {"gross_usd": "Price at list, in dollars."},
}
_KEYS = {INVOICES: "invoice_id", CAFES: "cafe_id", BLENDS: "blend_id", SHIPMENTS: "shipment_id"}
_SOURCES = {ROLLUP: (INVOICES, CAFES)}


def dataset_urn(table: str) -> str:
    return f"urn:li:dataset:({_PLATFORM},{table},PROD)"


def catalog_proposals(rows: Rows, traps: Collection[Trap]) -> list[dict[str, Any]]:
    """The catalog, stating only those of its facts that are among `traps`."""
    return [
        {
            "entityType": "dataset",
            "entityUrn": dataset_urn(table),
            "changeType": "UPSERT",
            "aspectName": name,
            "aspect": {"json": aspect},
        }
        for table, records in rows.by_table().items()
        for name, aspect in _aspects(table, records, traps)
    ]


def _aspects(table: str, records: Sequence[NamedTuple], traps: Collection[Trap]) -> Iterator[Aspect]:
    description, notes = _DESCRIPTIONS.get(table, ""), dict(_COLUMNS.get(table, {}))
    for trap in (UNIT, STALE_ROLLUP):
        if trap in traps and trap.table == table:
            description += f" {trap.statement}"
    if UNIT in traps and table == UNIT.table:
        notes |= {column: f"{notes[column][:-1]}, in whole cents." for column in ("gross", "rebate")}
    yield "datasetProperties", {"name": table.rpartition(".")[2], "description": description, "customProperties": {}}
    yield "schemaMetadata", _schema(table, records[0], notes)
    team = "logistics" if table == SHIPMENTS else "finance"
    owners = [{"owner": f"urn:li:corpGroup:{team}", "type": "BUSINESS_OWNER"}]
    yield "ownership", {"owners": owners, "lastModified": _STAMP}
    yield "globalTags", {"tags": [{"tag": f"urn:li:tag:{team}"}]}
    if table in _SOURCES:
        upstreams = [
            {"dataset": dataset_urn(source), "type": "TRANSFORMED", "auditStamp": _STAMP} for source in _SOURCES[table]
        ]
        yield "upstreamLineage", {"upstreams": upstreams}
    if DEPRECATED_TABLE in traps and table == DEPRECATED_TABLE.table:
        yield "deprecation", {"deprecated": True, "note": DEPRECATED_TABLE.statement, "actor": _STAMP["actor"]}


def _schema(table: str, record: NamedTuple, notes: Mapping[str, str]) -> dict[str, Any]:
    fields = []
    for column, value in record._asdict().items():
        kind, native = _TYPES[type(value)]
        field: dict[str, Any] = {
            "fieldPath": column,
            "type": {"type": {f"com.linkedin.schema.{kind}": {}}},
            "nativeDataType": native,
            "nullable": False,
            "isPartOfKey": column == _KEYS.get(table),
        }
        if column in notes:
            field["description"] = notes[column]
        if column == "contact_email":
            field["globalTags"] = {"tags": [{"tag": "urn:li:tag:pii"}]}
        fields.append(field)
    return {
        "schemaName": table,
        "platform": _PLATFORM,
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": fields,
        "primaryKeys": [_KEYS[table]] if table in _KEYS else [],
    }
