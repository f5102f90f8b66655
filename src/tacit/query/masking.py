"""Keeps the values of masked columns from a caller: rewrites what can be rewritten, and refuses the rest."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from tacit.access.caller import Caller
from tacit.connectors.engine import QueryError, QueryResult, TableInfo
from tacit.errors import BackendError, TacitError, Unauthorized
from tacit.query.access import engine_user
from tacit.query.guard import HiddenOrMissing
from tacit.query.prepared import PreparedStatement
from tacit.references import TableName
from tacit.sql.masking import UNMASKED, Mask, MaskedRead, MaskedTable, mask_reads, used_masks
from tacit.sql.statement import Effect
from tacit.sql.tables import TableRef
from tacit.sql.tokens import Token, after_group, keyword_at
from tacit.store.vault import Vault

WITHHELD_CAUSE = "the cause may quote a masked value. An administrator can see it with `tacit doctor`."

# Trino prints under a scan the values that a column can take there, such as every partition's.
_PLAN_DOMAIN = re.compile(r"^[\W_]*:: .*\n?", re.MULTILINE)
_OTHER_PLAN_FORMS = frozenset({"IO", "JSON", "GRAPHVIZ"})


class ColumnPolicy(Protocol):
    """Says what is masked. The catalog does, since it holds the tags."""

    def tables(self, caller: Caller, connection: str, names: Collection[TableName]) -> dict[TableName, MaskedTable]:
        """Leaves out a table of which too little is known to mask it."""
        ...

    def learn(self, connection: str, table: TableInfo) -> None:
        """Has the table read in the background."""
        ...

    def allows_object(self, caller: Caller, bucket: str, key: str) -> bool:
        """Whether the caller may have the content of an object in S3."""
        ...


@dataclass
class Masker:
    _vault: Vault
    # Set by the catalog, which is built on the query services and so comes after them.
    policy: ColumnPolicy = field(init=False)

    def run(
        self, caller: Caller, prepared: PreparedStatement, run: Callable[[MaskedRead], QueryResult]
    ) -> tuple[QueryResult, dict[str, Mask]]:
        """The result of a statement that has passed the guard, and the masked columns that it may have used.

        `run` executes it as masked.
        """
        if not caller.has_masks:
            return run(UNMASKED), {}
        statement, tables = prepared.statement, self._require_tables(caller, prepared)
        masked = [table.name for table in tables.values() if table.has_masks]
        if statement.effect is Effect.WRITE:
            if masked:
                raise Unauthorized(f"{masked[0]} has columns that are masked for you, so your writes can't use it.")
            return run(UNMASKED), {}
        read = mask_reads(prepared.dialect, statement, tables, self._key, prepared.full_sql)
        is_plan = bool(masked) and statement.explained and _check_explain(_tokens(prepared), read)
        try:
            result = run(read)
        except QueryError as error:
            if error.name == "COLUMN_NOT_FOUND":
                self._check_unchanged(caller, prepared, tables.values())
            if error.name.endswith("BAD_DATA"):
                raise QueryError(f"A table's file can't be read: {WITHHELD_CAUSE}", name=error.name) from None
            raise QueryError(error.message.replace(self._key, "…"), name=error.name, hint=error.hint) from None
        if is_plan:
            result = replace(result, rows=[[_PLAN_DOMAIN.sub("", str(cell)) for cell in row] for row in result.rows])
        elif prepared.connection.is_embedded and statement.tree is None and statement.tables and not tables:
            result = _without_read_notes(prepared, result)
        return result, read.masked

    def may_mask(self, caller: Caller, prepared: PreparedStatement) -> bool:
        """Whether the statement could give this caller less than it gives others. The engine is not asked."""
        if not caller.has_masks:
            return False
        tables, unknown = self._tables(caller, prepared)
        if unknown or not prepared.statement.fully_traced:
            return True
        return bool(used_masks(prepared.statement, tables.values()))

    @cached_property
    def _key(self) -> str:
        return self._vault.derive("column masking")

    def _require_tables(self, caller: Caller, prepared: PreparedStatement) -> dict[TableRef, MaskedTable]:
        if not prepared.statement.fully_traced:
            raise Unauthorized(
                "Some columns are masked for you, and the tables of this statement can't be told for certain.",
                hint="Check its syntax, or write it in plainer SQL.",
            )
        if prepared.connection.is_embedded and _reads_comments(prepared):
            raise Unauthorized(
                "The comments on a file can quote its rows, and some columns are masked for you.", hint="Use DESCRIBE."
            )
        tables, unknown = self._tables(caller, prepared)
        if unknown:
            raise self._unknown(caller, prepared, unknown[0])
        return tables

    def _tables(
        self, caller: Caller, prepared: PreparedStatement
    ) -> tuple[dict[TableRef, MaskedTable], list[TableRef]]:
        """The tables whose rows it reads: those that can be masked, and the others."""
        statement = prepared.statement
        if statement.tree is None and not _is_show_stats(_tokens(prepared)):
            return {}, []
        # What a CREATE makes has no columns yet.
        refs = statement.tables[1:] if statement.verb == "CREATE" else statement.tables
        names = {ref: prepared.full_name(ref) for ref in refs}
        wanted = {ref: name for ref, name in names.items() if name is None or name.schema != "information_schema"}
        known = self.policy.tables(caller, prepared.connection.name, set(filter(None, wanted.values())))
        tables = {ref: known[name] for ref, name in wanted.items() if name and name in known}
        return tables, [ref for ref in wanted if ref not in tables]

    def _unknown(self, caller: Caller, prepared: PreparedStatement, ref: TableRef) -> TacitError:
        name = prepared.full_name(ref)
        info = prepared.engine.table(name, user=engine_user(caller, prepared.connection)) if name else None
        if info is None:
            missing = QueryError(f"Table '{name or ref}' does not exist", name="TABLE_NOT_FOUND")
            return HiddenOrMissing() if caller.bound_to_tables else missing
        if info.problem:
            return BackendError(f"Table '{name}' can't be read: {WITHHELD_CAUSE}")
        return self._not_yet_known(prepared, info)

    def _check_unchanged(self, caller: Caller, prepared: PreparedStatement, tables: Iterable[MaskedTable]) -> None:
        for table in tables:
            info = prepared.engine.table(table.name, user=engine_user(caller, prepared.connection))
            if info and {column.name.lower() for column in info.columns} != set(map(str.lower, table.columns)):
                raise self._not_yet_known(prepared, info) from None

    def _not_yet_known(self, prepared: PreparedStatement, table: TableInfo) -> Unauthorized:
        self.policy.learn(prepared.connection.name, table)
        return Unauthorized(
            f"Some columns are masked for you, and it is not yet known which of {table.name} are.",
            hint="Try again in a few seconds. A table that the catalog does not crawl stays closed.",
        )


def _tokens(prepared: PreparedStatement) -> list[Token]:
    return [token for token in prepared.dialect.tokenize(prepared.statement.text) if token.kind != "comment"]


def _reads_comments(prepared: PreparedStatement) -> bool:
    statement = prepared.statement
    if statement.tree is None:
        return bool(statement.tables) and keyword_at(_tokens(prepared), 1) == "CREATE"
    names_one = not statement.identifiers.isdisjoint(("comment", "column_comment", "table_comment"))
    return names_one and any(table.schema == "information_schema" for table in prepared.tables)


def _without_read_notes(prepared: PreparedStatement, described: QueryResult) -> QueryResult:
    """DESCRIBE on a data folder gives each column's name first, and its comment last."""
    info = prepared.engine.table(prepared.tables[0])
    comments = {column.name: column.own_comment for column in info.columns} if info else {}
    return replace(described, rows=[[*row[:-1], comments.get(row[0], "")] for row in described.rows])


def _is_show_stats(tokens: list[Token]) -> bool:
    return any(token.keyword == "SHOW" and keyword_at(tokens, at + 1) == "STATS" for at, token in enumerate(tokens))


def _check_explain(tokens: list[Token], read: MaskedRead) -> bool:
    """Whether the statement gives a plan. Raises if that plan could hold a masked value, or the key of a hash."""
    if keyword_at(tokens, 0) != "EXPLAIN":
        return False
    has_options = keyword_at(tokens, 1) == "(" and keyword_at(tokens, 2) in ("TYPE", "FORMAT")
    options = {token.keyword for token in tokens[1 : after_group(tokens, 1)]} if has_options else set()
    if "VALIDATE" in options and options.isdisjoint(("IO", "LOGICAL", "DISTRIBUTED")):
        return False
    if "hash" in read.masked.values():
        raise Unauthorized("A plan would show how your masked columns are hashed.", hint="Use the type VALIDATE.")
    if not options.isdisjoint(_OTHER_PLAN_FORMS):
        raise Unauthorized(
            "This form of plan can list the values of masked columns.", hint="Ask for the logical plan, as text."
        )
    return True
