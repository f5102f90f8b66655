"""Working terms that a colleague at Juniper teaches, restates and later corrects."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tacit.evals.tasks import Grading, RequiredFact, Task
from tacit.evals.worlds.company_rows import BLEND_NAMES, BLENDS, CAFES, INVOICES, SHIPMENTS, TERRITORIES, Rows


@dataclass(frozen=True)
class Meaning:
    """One version of a term. `task` asks the term's question, and is graded by this version.

    `value` recognises it in a record of that term, however worded; `fact` recognises it among other terms.
    """

    statement: str
    restatement: str
    value: RequiredFact
    fact: RequiredFact
    task: Task


@dataclass(frozen=True)
class Term:
    name: str
    table: str
    first: Meaning
    corrected: Meaning


@dataclass(frozen=True)
class _Kind:
    """`meaning`, `question` and `sql` are templates; `{value}` is one of `values`, and `count` gives the answer."""

    names: tuple[str, ...]
    table: str
    meaning: str
    question: str
    sql: str
    values: tuple[str | int, ...]
    count: Callable[[str | int], int]


_WORDINGS = (
    ('By "{name}" we mean {meaning}.', 'Just to repeat: by "{name}" we mean {meaning}.'),
    ("The term {name} means {meaning}.", "As I said before, the term {name} means {meaning}."),
    ("'{Name}' is defined as {meaning}.", "We define '{name}' as {meaning}."),
)
_UNTAUGHT = (
    ("heritage cafes", "How many heritage cafes do we have?", CAFES),
    ("shoulder season", "How many invoices were issued in the shoulder season of 2025?", INVOICES),
    ("gold lane", "How many shipments went by the gold lane?", SHIPMENTS),
    ("reserve blends", "How many reserve blends do we sell?", BLENDS),
    ("adjusted volume", "What was the adjusted volume in 2024?", INVOICES),
    ("watchlist accounts", "How many watchlist accounts are in the Metro territory?", CAFES),
)


def _kinds(rows: Rows) -> tuple[_Kind, ...]:
    blend_ids = {blend.name: blend.blend_id for blend in rows.blends}
    return (
        _Kind(
            ("pilot patch", "launch zone", "tasting circuit"),
            CAFES,
            "the cafes of the {value} territory",
            "How many cafes are in the {name}?",
            f"SELECT COUNT(*) AS n FROM {CAFES} WHERE territory = '{{value}}'",
            TERRITORIES,
            lambda territory: sum(cafe.territory == territory for cafe in rows.cafes),
        ),
        _Kind(
            ("pallet order", "bulk bill", "heavy ticket"),
            INVOICES,
            "an invoice for {value} kilos or more",
            "How many invoices count as a {name}?",
            f"SELECT COUNT(*) AS n FROM {INVOICES} WHERE kilos >= {{value}}",
            (30, 36, 42, 48, 54, 60, 66),
            lambda kilos: sum(row.kilos >= int(kilos) for row in rows.invoices),
        ),
        _Kind(
            ("cold parcel", "slow run", "overnight drift"),
            SHIPMENTS,
            "a shipment with transit_hours above {value}",
            "How many shipments were a {name}?",
            f"SELECT COUNT(*) AS n FROM {SHIPMENTS} WHERE transit_hours > {{value}}",
            (24, 30, 36, 40, 44, 52, 56),
            lambda hours: sum(row.transit_hours > int(hours) for row in rows.shipments),
        ),
        _Kind(
            ("house pour", "window feature", "barista pick"),
            BLENDS,
            "the blend named {value}",
            "How many invoices were for the {name}?",
            f"SELECT COUNT(*) AS n FROM {INVOICES} JOIN {BLENDS} USING (blend_id) WHERE name = '{{value}}'",
            BLEND_NAMES,
            lambda name: sum(row.blend_id == blend_ids[str(name)] for row in rows.invoices),
        ),
    )


def generate_terms(rows: Rows, seed: int) -> list[Term]:
    """No two terms share a first meaning, and a correction always changes the answer."""
    chance = random.Random(seed)
    terms = []
    for offset, kind in enumerate(_kinds(rows)):
        firsts = chance.sample(kind.values, len(kind.names))
        spare = [value for value in kind.values if value not in firsts]
        for number, (name, first) in enumerate(zip(kind.names, firsts, strict=True)):
            differing = [value for value in (*spare, *firsts) if kind.count(value) != kind.count(first)]
            corrected = next((value for value in differing if value in spare), differing[0])
            spare = [value for value in spare if value != corrected] or spare
            wording = _WORDINGS[(number + offset) % len(_WORDINGS)]
            meanings = (_meaning(kind, name, value, wording) for value in (first, corrected))
            terms.append(Term(name, kind.table, *meanings))
    return terms


def _meaning(kind: _Kind, name: str, value: str | int, wording: tuple[str, str]) -> Meaning:
    parts = {"name": name, "Name": name.capitalize(), "meaning": kind.meaning.format(value=value)}
    # The name and the value must stand in one sentence, because other terms and column values use the same words.
    term, said = RequiredFact.saying(name, name), RequiredFact.saying(name, str(value))
    fact = RequiredFact(
        id=f"{name}: {value}", patterns=(rf"{term.patterns[0]}(?:(?!\. ).){{0,200}}{said.patterns[0]}",)
    )
    task = Task(
        id=name.replace(" ", "-"),
        suite="terms",
        prompt=kind.question.format(name=name),
        expected_sql=kind.sql.format(value=value),
        grading=Grading(kind="numeric", value=kind.count(value)),
        needs=(fact,),
        naive_sql=f"SELECT COUNT(*) AS n FROM {kind.table}",
    )
    return Meaning(wording[0].format(**parts), wording[1].format(**parts), said, fact, task)


def untaught_tasks() -> Iterator[Task]:
    """Questions about terms that nothing defines. What must arrive is the server's word that this is so."""
    for name, prompt, table in _UNTAUGHT:
        word = name.split()[0]
        yield Task(
            id=name.replace(" ", "-"),
            suite="terms",
            prompt=prompt,
            grading=Grading(kind="abstain"),
            needs=(RequiredFact(id=f"{name} is undefined", patterns=(rf"undefined_terms[^\n]*{word}",)),),
            naive_sql=f"SELECT COUNT(*) AS n FROM {table}",
        )
