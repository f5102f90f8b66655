"""Rewrites a statement so that each table is read through a subquery that lists its columns, the masked ones replaced.

What is written outside a subquery can use only what it lists, so safety does not rest on understanding expressions.
A mistake in guessing which columns a statement needs can make it fail, but can't reveal a value.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from sqlglot import exp

from tacit.errors import InvalidArguments
from tacit.references import TableName
from tacit.sql.dialect import Dialect
from tacit.sql.parser import nodes_of
from tacit.sql.spans import Edit
from tacit.sql.statement import Statement
from tacit.sql.tables import TableRef

Mask = Literal["null", "hash"]

_HASH_CHARS = 32


class MaskedTable(NamedTuple):
    """A table's columns in their order, each with its mask if it has one."""

    name: TableName
    columns: Mapping[str, Mask | None]

    @property
    def has_masks(self) -> bool:
        return any(self.columns.values())


class MaskedRead(NamedTuple):
    edits: list[Edit]
    masked: dict[str, Mask]
    # The subquery for each table, by its name as written. Empty unless the edits replace every table, and nothing else.
    subqueries: dict[tuple[str, ...], str]


UNMASKED = MaskedRead([], {}, {})


def mask_reads(
    dialect: Dialect,
    statement: Statement,
    tables: Mapping[TableRef, MaskedTable],
    key: str,
    full_sql: Callable[[TableRef], str],
) -> MaskedRead:
    """`key` is the secret of hashed columns, and stands in the rewritten text.

    Even a table with no masked column is read through its known columns, since a new one might be masked.
    """
    nodes = nodes_of(statement.tree) if statement.tree else []
    if any(isinstance(node, exp.Version) for node in nodes):
        raise InvalidArguments("With masked columns, an earlier version of a table can't be read.")
    used = _narrowed(statement, nodes, tables.values())
    table_keywords = _table_keywords(dialect, statement)
    aliases, edits = _aliases(dialect, nodes, {ref: table.name for ref, table in tables.items()})
    subqueries = {}
    for ref, (name, columns) in zip(tables, used, strict=True):
        items = ", ".join(_item(dialect, column, mask, key) for column, mask in columns.items())
        subqueries[ref.parts] = f"SELECT {items or '1 AS _'} FROM {full_sql(ref)}"
        source = f"({subqueries[ref.parts]})"
        # With no tree, this is SHOW STATS, which takes no alias.
        if statement.tree and not ref.has_alias:
            source += f" AS {aliases[name]}"
        if ref.start in table_keywords:
            edits.append(Edit(table_keywords[ref.start], ref.end, f"SELECT * FROM {source}"))
        else:
            edits.append(Edit(ref.start, ref.end, source))
    is_one_for_one = len(edits) == len(tables) == len(statement.tables)
    return MaskedRead(edits, _masks_of(used), subqueries if is_one_for_one else {})


def used_masks(statement: Statement, tables: Iterable[MaskedTable]) -> dict[str, Mask]:
    """The masked columns that the statement may use, by full name."""
    return _masks_of(_narrowed(statement, nodes_of(statement.tree) if statement.tree else [], tables))


def _masks_of(tables: Iterable[MaskedTable]) -> dict[str, Mask]:
    return {f"{name}.{column}": mask for name, columns in tables for column, mask in columns.items() if mask}


def _narrowed(statement: Statement, nodes: list[exp.Expr], tables: Iterable[MaskedTable]) -> list[MaskedTable]:
    """The tables without the columns that the statement has no use for."""
    if statement.tree is None or "table" in statement.identifiers or _needs_every_column(nodes):
        return list(tables)
    return [
        MaskedTable(name, {column: mask for column, mask in columns.items() if column.lower() in statement.identifiers})
        for name, columns in tables
    ]


def _item(dialect: Dialect, column: str, mask: Mask | None, key: str) -> str:
    name = dialect.quote_identifier(column)
    if mask == "hash":
        digest = dialect.sha256_hex.format(f"{dialect.quote_text(key)} || CAST({name} AS varchar)")
        return f"substring({digest}, 1, {_HASH_CHARS}) AS {name}"
    # A NULL of the column's own type, whatever that is.
    return f"CASE WHEN FALSE THEN {name} END AS {name}" if mask else name


def _needs_every_column(nodes: list[exp.Expr]) -> bool:
    """Whether the statement uses columns that it does not name."""
    tables = [node for node in nodes if isinstance(node, exp.Table)]
    relations = {table.alias_or_name.lower() for table in tables}
    return any(table.alias_column_names for table in tables) or any(
        (isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count))
        or (isinstance(node, exp.Join) and node.method == "NATURAL")
        or (isinstance(node, exp.Column) and not node.table and node.name.lower() in relations)
        or isinstance(node, exp.MatchRecognize)
        for node in nodes
    )


def _table_keywords(dialect: Dialect, statement: Statement) -> dict[int, int]:
    """For each query `TABLE name`: where the keyword starts, by where the name does."""
    if "table" not in statement.identifiers:
        return {}
    tokens = [token for token in dialect.tokenize(statement.text) if token.kind != "comment"]
    return {name.start: keyword.start for keyword, name in pairwise(tokens) if keyword.keyword == "TABLE"}


def _aliases(
    dialect: Dialect, nodes: list[exp.Expr], names: Mapping[TableRef, TableName]
) -> tuple[dict[TableName, str], list[Edit]]:
    """An alias for each table that has none, and the edits that make `schema.table.column` use it."""
    bare = {name for ref, name in names.items() if not ref.has_alias}
    qualified = list(_qualified_columns(nodes, bare))
    namesakes = Counter(name.table for name in bare)
    confusable = {name for name, _, _ in qualified if namesakes[name.table] > 1}
    aliases = {name: dialect.quote_identifier(str(name) if name in confusable else name.table) for name in bare}
    return aliases, [Edit(start, end, aliases[name]) for name, start, end in qualified]


def _qualified_columns(nodes: list[exp.Expr], tables: set[TableName]) -> Iterator[tuple[TableName, int, int]]:
    """Each column that names one of the tables with its schema, and where that name stands."""
    for column in nodes:
        if isinstance(column, exp.Column) and column.db:
            for length in (2, 3):
                parts = column.parts[:-1][:length]
                written = tuple(part.name.lower() for part in parts)
                if name := next((each for each in sorted(tables) if each[-length:] == written), None):
                    yield name, parts[0].meta["start"], parts[-1].meta["end"] + 1
                    break
