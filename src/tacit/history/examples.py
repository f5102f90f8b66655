"""Past queries as examples: which of them search can find, and what of them may be shown."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from sqlglot import exp

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.facets import digest_of
from tacit.history.reading import QueryReading, TableResolver, is_catalogued
from tacit.index.documents import Document, Source
from tacit.index.index import Index
from tacit.references import mcp_reference
from tacit.sql.parser import TooComplex
from tacit.sql.quoting import splice
from tacit.sql.statement import parse
from tacit.sql.stored import is_quoted_alike
from tacit.sql.tokens import tokenize
from tacit.store.engine import Store
from tacit.store.rows import Row
from tacit.store.tables.history import queries
from tacit.text.words import identifier_words

MAX_EXAMPLES = 2000
"""How many shapes are indexed and embedded. All of them count towards use and habits."""

_INDEXED = "history.examples"
_MAX_TEXT_CHARS = 700
_EMAIL_ADDRESS = re.compile(r"\w@\w")
_HAS_WORD = re.compile(r"[^\W\d_]{3}")


@dataclass(frozen=True)
class ExampleIndexer:
    _store: Store
    _index: Index
    _catalog: Catalog

    def refresh(self) -> None:
        """Every combination of tables gets one example before any gets a second, the most used and latest first."""
        turn = sa.func.row_number().over(partition_by=queries.c.urns, order_by=(queries.c.ran_at.desc(), queries.c.id))
        ranked = (
            sa.select(
                queries.c.id, turn.label("turn"), sa.func.count().over(partition_by=queries.c.urns).label("peers")
            )
            .where(queries.c.statement.is_not(None))
            .subquery()
        )
        chosen = sa.select(ranked.c.id).order_by(ranked.c.turn, ranked.c.peers.desc(), ranked.c.id).limit(MAX_EXAMPLES)
        with self._store.read() as db:
            rows = db.execute(queries.select().where(queries.c.id.in_(chosen)).order_by(queries.c.id)).all()
        if (state := self._state(rows)) == self._store.value(_INDEXED):
            return
        documents = list(self._documents(rows))
        self._index.put_many(documents)
        stale = set(self._index.references(Source.PAST_QUERIES)) - {document.reference for document in documents}
        self._index.remove(Source.PAST_QUERIES, *stale)
        self._store.set_value(_INDEXED, state)

    def _state(self, rows: Collection[Row]) -> str:
        """A digest of all that the documents rest on, which is far cheaper than making them."""
        anyone = self._catalog.most_masked_caller()
        tables = self._catalog.tables(Caller.system(), sorted({urn for row in rows for urn in row.urns}))
        private = [repr((urn, sorted(self._catalog.private_columns(anyone, tables[urn])))) for urn in sorted(tables)]
        return digest_of(*private, *(row.id + row.statement for row in rows))

    def _documents(self, rows: Collection[Row]) -> Iterator[Document]:
        resolvers = {row.connection: TableResolver(self._catalog, row.connection) for row in rows}
        anyone = self._catalog.most_masked_caller()
        for row in rows:
            if reading := read_example(resolvers[row.connection], row.statement):
                yield Document(
                    Source.PAST_QUERIES,
                    mcp_reference("past_query", row.id),
                    text=_in_words(reading, masked_text(self._catalog, reading, anyone)),
                    entity_urns=reading.urns,
                    connection=row.connection,
                )


def read_example(resolver: TableResolver, sql: str) -> QueryReading | None:
    """None unless the catalog has all its tables, since only then is it known who may see it."""
    if not is_quoted_alike(sql):
        return None
    statement = parse(sql)
    tables = resolver.tables(statement, None, None)
    is_known = all(ref.parts in tables and is_catalogued(tables[ref.parts]) for ref in statement.tables)
    return QueryReading(statement, tables) if tables and is_known else None


def masked_text(catalog: Catalog, reading: QueryReading, caller: Caller) -> str:
    """With `?` for each literal that may be a value of a sensitive column, and for e-mail addresses."""
    private = {table.urn: catalog.private_columns(caller, table) for table in reading.tables.values()}
    text, names = reading.statement.text, set[str]().union(*private.values())
    try:
        is_exposed = not names.isdisjoint(reading.statement.identifiers) or bool(names and _renames_columns(reading))
        safe = _safe_literals(reading, private) if is_exposed else []
    except (TooComplex, RecursionError):
        is_exposed, safe = bool(names), []
    hidden = [
        (token.start, token.end, "?")
        for token in tokenize(text)
        if token.kind in ("string", "number")
        and (_EMAIL_ADDRESS.search(token.text) or (is_exposed and not any(token.start in span for span in safe)))
    ]
    return splice(text, hidden)


def _renames_columns(reading: QueryReading) -> bool:
    return any(alias.columns for alias in reading.tracer.nodes(exp.TableAlias))


def _safe_literals(reading: QueryReading, private: dict[str, set[str]]) -> list[range]:
    """Those whose comparison, or whose result of the statement, has only stored columns that are not sensitive."""
    spans, tree = [], reading.tracer.tree
    for literal in reading.tracer.nodes(exp.Literal):
        around: exp.Expr = literal
        while around.parent and not isinstance(around, exp.Predicate) and not isinstance(around.parent, exp.Select):
            around = around.parent
        sources = [reading.column(column) for column in around.find_all(exp.Column)]
        is_open = sources and all(source and source.name not in private[source.table.urn] for source in sources)
        # What a subquery gives may go on to be compared with anything.
        is_final = isinstance(around, exp.Predicate) or around.parent is tree
        is_position = isinstance(literal.parent, exp.Limit | exp.Group | exp.Ordered)
        if "start" in literal.meta and (is_position or (is_open and is_final)):
            spans.append(range(literal.meta["start"], literal.meta["end"] + 1))
    return spans


def _in_words(reading: QueryReading, masked: str) -> str:
    """An embedding model reads names and values far better than it reads SQL."""
    nodes = list(reading.statement.tree.dfs()) if reading.statement.tree else []
    names = [node.alias_or_name for node in nodes if isinstance(node, exp.Alias | exp.Column | exp.CTE)]
    values = [token.text.strip("'%") for token in tokenize(masked) if token.kind == "string"]
    tables = [table.short_name for table in reading.tables.values()]
    return "\n".join(filter(None, map(_phrases, (tables, values, names))))[:_MAX_TEXT_CHARS]


def _phrases(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(" ".join(identifier_words(name)) for name in names if _HAS_WORD.search(name)))
