"""Gives names the capitals that they have in the database.

Tacit knows tables by their lower-case names, and agents seldom quote. Postgres finds `"Orders"` only as it is written.
"""

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp

from tacit.references import quote_identifier
from tacit.sql.parser import nodes_of
from tacit.sql.postgres_statement import folded
from tacit.sql.spans import Edit

Columns = Mapping[tuple[str, str], Sequence[str]]
"""By schema and table, all as the server spells them."""


def respellings(tree: exp.Expr, columns: Columns, catalog: str, database: str) -> list[Edit]:
    """An edit for each name without capitals that can mean only one name with them. `catalog` stands for `database`."""
    edits = []
    for name in nodes_of(tree):
        if isinstance(name, exp.Identifier) and "start" in name.meta and not (name.quoted and _has_capitals(name.name)):
            is_database = name.arg_key == "catalog" and name.name.lower() == catalog
            meant = {database} if is_database else _candidates(name, columns)
            if len(meant) == 1 and folded(name) not in meant:
                edits.append(Edit(name.meta["start"], name.meta["end"] + 1, quote_identifier(meant.pop())))
    return edits


def _has_capitals(name: str) -> bool:
    return name != name.lower()


def _candidates(name: exp.Identifier, columns: Columns) -> set[str]:
    def among(names: Iterable[str]) -> set[str]:
        return {each for each in names if each.lower() == name.name.lower()}

    if name.arg_key in ("catalog", "db"):
        return among(schema for schema, _ in columns) if name.arg_key == "db" else set()
    if name.arg_key == "table" or (name.arg_key == "this" and isinstance(name.parent, exp.Table | exp.TableAlias)):
        return among(table for _, table in columns)
    select, qualifier = name.parent_select, name.parent.text("table").lower() if name.parent else ""
    near = {
        table.name.lower()
        for table in (select.find_all(exp.Table) if select else ())
        if table.parent_select is select and qualifier in ("", table.alias_or_name.lower())
    }
    nearest = among(column for (_, table), own in columns.items() if table.lower() in near for column in own)
    return nearest or among(column for own in columns.values() for column in own)
