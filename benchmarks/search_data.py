"""Seeded noise for the search benchmarks: a wiki of linked pages, and a catalog of plausible tables."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_listed = str.split

AREAS = _listed("""
    billing marketing logistics payroll procurement support security treasury recruiting retail wholesale insurance
    lending travel media gaming energy telecom education clinic fleet manufacturing legal advertising research
    hospitality property farming publishing loyalty
""")
THINGS = _listed("""
    account address agent alert appointment asset batch booking branch budget campaign carrier case channel claim
    client comment contact contract customer delivery department deposit device document employee event expense
    facility feedback forecast inspection invoice item job lead ledger licence loan member message meter offer order
    package partner payment permit plan policy price product project promotion purchase quote rating receipt refund
    region request reservation review route sale schedule sensor session shift shipment site store subscription
    supplier survey task team ticket transaction transfer trip user vehicle vendor visit voucher
""")
ASPECTS = _listed("""
    history summary daily monthly snapshot staging archive audit detail status type log metrics mapping
""")
PLACES = _listed("""
    north south east west emea apac latam nordic central global legacy core raw mart sandbox shared
""")
VERBS = _listed("""
    approves archives audits closes escalates exports imports merges reconciles renews retires validates
""")
KINDS = ["Runbook", "Guide", "Standard", "Checklist", "Notes", "Procedure", "Overview", "Register"]
COLUMNS = [
    ("name", "varchar", "Name of the {thing}"),
    ("status", "varchar", "Current status of the {thing}"),
    ("category", "varchar", "Category that the {thing} belongs to"),
    ("description", "varchar", "Free text describing the {thing}"),
    ("amount", "decimal(12,2)", "Total amount of the {thing}"),
    ("quantity", "integer", "Number of units"),
    ("score", "double", "Average score given to the {thing}"),
    ("city", "varchar", "City where the {thing} is located"),
    ("country", "varchar", "Country code"),
    ("email", "varchar", "Contact email address"),
    ("start_date", "date", "Date on which the {thing} started"),
    ("end_date", "date", "Date on which the {thing} ended"),
    ("created_at", "timestamp", "Time when the {thing} was created"),
    ("updated_at", "timestamp", "Time of the last change"),
    ("is_active", "boolean", "Whether the {thing} is active"),
    ("year", "integer", "Year of the {thing}"),
]
SENTENCES = [
    "The {area} team {verb} every {thing} within {days} days of the {other}.",
    "A {thing} with no matching {other} is held in the {system} queue until its owner responds.",
    "In {place} the {thing} {aspect} is kept for {days} weeks, then removed.",
    "{System} {verb} the {other} {aspect} overnight and reports failures to {area}.",
    "Exceptions for a {thing} need written approval from the {place} {area} lead.",
]
QUESTIONS = [
    "who {verb} a {thing} in {area}",
    "how long is the {thing} {aspect} kept in {place}",
    "{system} {thing} {other} exceptions and approval",
    "what happens when {system} fails on a {thing} for the {area} team",
]


def _slots(chance: random.Random, pages: int) -> dict[str, Any]:
    # Rare names grow with the wiki, as a real one's vocabulary does.
    number = chance.randrange(max(1, pages // 5)) + 4900
    system = ""
    while number:
        number, syllable = divmod(number, 70)
        system += "bdfgklmnprstvz"[syllable % 14] + "aeiou"[syllable // 14]
    lists = {"area": AREAS, "thing": THINGS, "other": THINGS, "aspect": ASPECTS, "place": PLACES, "verb": VERBS}
    slots = {name: chance.choice(options) for name, options in lists.items()}
    return slots | {"system": system, "System": system.title(), "days": chance.randint(2, 90)}


def pages(count: int) -> Iterator[dict[str, Any]]:
    """Each page links to two earlier ones, and the first 5,000 are the same whatever the count."""
    chance = random.Random(1)
    for number in range(count):
        slots = _slots(chance, max(number, 5000))
        title = "{System} {area} {thing} ".format(**slots).title() + chance.choice(KINDS)
        summary, *rest = (sentence.format(**slots) for sentence in chance.sample(SENTENCES, 4))
        links = " and ".join(f"mcp:knowledge_page:note-{chance.randrange(max(1, number))}" for _ in range(2))
        body = f"{rest[0]} {rest[1]}\n\n{rest[2]} See also {links}."
        yield {"slug": f"note-{number}", "title": title, "summary": summary, "body": body, "tags": [slots["area"]]}


def questions(count: int, seed: int = 2) -> list[str]:
    """All different, so that no cached embedding is used twice."""
    chance, asked = random.Random(seed), dict[str, None]()
    while len(asked) < count:
        asked[chance.choice(QUESTIONS).format(**_slots(chance, 5000))] = None
    return list(asked)


def tables(count: int) -> Iterator[dict[str, Any]]:
    """DataHub proposals for tables in schemas of 50, with described columns and keys to each other."""
    chance = random.Random(3)
    for number in range(0, count, 50):
        area, place = divmod(number // 50, len(PLACES))
        schema = f"{AREAS[area % len(AREAS)]}_{PLACES[place]}" + "_2" * (area // len(AREAS))
        things = chance.sample(THINGS, 20)
        names = [(thing, "") for thing in things] + chance.sample([(t, a) for t in things for a in ASPECTS], 30)
        for thing, aspect in names[: count - number]:
            name = f"estate.{schema}.{thing}_{aspect}" if aspect else f"estate.{schema}.{thing}s"
            keys = [thing, *(other for other in chance.sample(things, 2) if other != thing)]
            columns = [(f"{key}_id", "bigint", f"Identifier of the {key}") for key in keys]
            columns += chance.sample(COLUMNS, chance.randint(2, 6))
            yield _schema_proposal(name, [(column, type_, note.format(thing=thing)) for column, type_, note in columns])


def _schema_proposal(name: str, columns: list[tuple[str, str, str]]) -> dict[str, Any]:
    any_type = {"type": {"com.linkedin.schema.NullType": {}}}
    schema = {
        "schemaName": name,
        "platform": "urn:li:dataPlatform:trino",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [
            {"fieldPath": column, "nativeDataType": type_, "description": note, "type": any_type}
            for column, type_, note in columns
        ],
    }
    return {
        "entityType": "dataset",
        "entityUrn": f"urn:li:dataset:(urn:li:dataPlatform:trino,{name},PROD)",
        "changeType": "UPSERT",
        "aspectName": "schemaMetadata",
        "aspect": {"json": schema},
    }


def write_pages(path: Path, count: int) -> Path:
    path.write_text("".join(json.dumps(page) + "\n" for page in pages(count)), encoding="utf-8")
    return path


def write_tables(path: Path, count: int) -> Path:
    path.write_text(json.dumps(list(tables(count))), encoding="utf-8")
    return path
