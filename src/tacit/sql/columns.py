"""Follows a column back to where it comes from, through aliases, CTEs, subqueries and unions.

sqlglot's own `qualify` rewrites a copy of the tree and costs several times the parse. This reads the shared tree
in one walk and resolves only the columns that it is asked about.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

from sqlglot import exp

from tacit.sql.parser import TooComplex
from tacit.sql.tables import cte_named_by

MAX_NODES = 20_000
_MAX_STEPS = 12_000
_MAX_ORIGINS = 16
_LEAVES = frozenset({exp.Literal, exp.Identifier, exp.DataType})

Node = TypeVar("Node", bound=exp.Expr)
NameParts = tuple[str, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Relation:
    """One item of a FROM clause: a stored `table` as written, a `query`, or neither (UNNEST, VALUES)."""

    select: exp.Select
    node: exp.Expr
    alias: str
    table: NameParts | None = None
    query: exp.Expr | None = None
    renamed: tuple[str, ...] = ()


class Origin(NamedTuple):
    """Where renaming ends: at the column `name` of the table that ends `path`, or else at `expression`."""

    path: tuple[Relation, ...]
    name: str
    expression: exp.Expr | None = None


class Output(NamedTuple):
    name: str
    expression: exp.Expr


class Tracer:
    """`columns` gives the lower-case column names, in order, of each table as the statement writes it."""

    def __init__(self, tree: exp.Expr, columns: Mapping[NameParts, Collection[str]]) -> None:
        self.tree = tree
        self._columns = columns
        self._steps = 0.0
        self._by_type: dict[type, list[exp.Expr]] = defaultdict(list)
        self._select_of: dict[int, exp.Select | None] = {}
        self._sources: dict[int, list[Relation]] = {}
        self._origins: dict[tuple[Relation, str], tuple[Origin, ...]] = {}
        self._suppliers: dict[int, Relation | None] = {}
        self._cte_places: dict[int, dict[str, int]] = {}
        self._index(tree)

    def spend(self, steps: float = 1) -> None:
        """Count work against the statement's budget."""
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooComplex

    def nodes(self, *types: type[Node]) -> list[Node]:
        """Every node of exactly these types."""
        return cast(list[Node], [node for kind in types for node in self._by_type.get(kind, ())])

    def instances(self, base: type[Node]) -> list[Node]:
        """Every node of this type or a subtype."""
        return self.nodes(*(kind for kind in self._by_type if issubclass(kind, base)))

    def select_of(self, node: exp.Expr) -> exp.Select | None:
        return self._select_of.get(id(node))

    def sources(self, select: exp.Select) -> list[Relation]:
        if id(select) not in self._sources:
            self._sources[id(select)] = [self._source(select, item) for item in _from_items(select)]
        return self._sources[id(select)]

    def source_of(self, column: exp.Column) -> Relation | None:
        """The FROM item that supplies the column, in its own query or an enclosing one."""
        if id(column) not in self._suppliers:
            self._suppliers[id(column)] = self._resolve(column)
        return self._suppliers[id(column)]

    def supplier(self, sources: list[Relation], name: str, qualifier: str = "") -> Relation | None:
        if qualifier:
            self.spend(len(sources) / 50)
            return next((source for source in sources if source.alias == qualifier), None)
        return next((source for source in sources if name in source.renamed or self.origins_in(source, name)), None)

    def origins(self, expression: exp.Expr) -> tuple[Origin, ...]:
        """One origin for each branch of a union; none if the expression is not a column that can be followed."""
        column = unwrap(expression)
        if not isinstance(column, exp.Column) or (source := self.source_of(column)) is None:
            return ()
        return self.origins_in(source, column.name.lower())

    def origins_in(self, source: Relation, name: str) -> tuple[Origin, ...]:
        self.spend()
        key = (source, name)
        if key not in self._origins:
            self._origins[key] = ()  # Ends the search in a recursive CTE.
            found = self._trace(source, name)
            if len(found) <= _MAX_ORIGINS:
                self._origins[key] = tuple(Origin((source, *each.path), each.name, each.expression) for each in found)
        return self._origins[key]

    def computed(self, expression: exp.Expr) -> exp.Expr:
        """The one expression that a CTE or subquery gives this name to, or else the expression itself."""
        origins = self.origins(expression)
        return origins[0].expression or expression if len(origins) == 1 else expression

    def uses(self, expression: exp.Expr) -> list[exp.Column]:
        """The columns by which outer queries read a named expression; none if it is a result of the statement."""
        return self._uses.get(id(unwrap(expression)), [])

    def outputs(self, query: exp.Expr | None = None, *, unnamed: bool = False) -> list[Output]:
        """The named results of the statement, and perhaps the others, with `*` opened where it covers a subquery."""
        selects = branches(query or self.tree)
        names = [_result_name(projection) for projection in selects[0].expressions] if selects else []
        found = []
        for select in selects:
            for name, projection in zip(names, select.expressions, strict=False):
                self.spend()
                if not is_star(projection):
                    found += [Output(name, projection.unalias())] if name or unnamed else []
                    continue
                for source in self.starred(select, projection):
                    if source.query is not None and not source.renamed:
                        found += self.outputs(source.query, unnamed=unnamed)
        return found

    @cached_property
    def _uses(self) -> dict[int, list[exp.Column]]:
        uses = defaultdict(list)
        for column in self.nodes(exp.Column):
            for origin in self.origins(column):
                uses[id(origin.expression)].append(column)
        for output in self.outputs():
            uses.pop(id(unwrap(output.expression)), None)
        return uses

    def _index(self, tree: exp.Expr) -> None:
        waiting: list[tuple[exp.Expr, exp.Select | None]] = [(tree, None)]
        while waiting:
            node, select = waiting.pop()
            self._by_type[type(node)].append(node)
            self._select_of[id(node)] = select
            if len(self._select_of) > MAX_NODES:
                raise TooComplex
            if type(node) not in _LEAVES:
                inner = node if type(node) is exp.Select else select
                for value in reversed(node.args.values()):
                    if type(value) is list:
                        waiting += [(item, inner) for item in reversed(value) if isinstance(item, exp.Expr)]
                    elif isinstance(value, exp.Expr):
                        waiting.append((value, inner))

    def _resolve(self, column: exp.Column) -> Relation | None:
        name, qualifier = column.name.lower(), column.table.lower()
        select = self.select_of(column)
        if select is not None and not qualifier and self._stands_for_more(select, column):
            return None
        while select is not None:
            sources = self.sources(select)
            if source := self.supplier(sources, name, qualifier):
                return source
            if not qualifier and not all(map(self._has_known_columns, sources)):
                return None
            select = self.select_of(select)
        return None

    def _stands_for_more(self, select: exp.Select, column: exp.Column) -> bool:
        """In ORDER BY a result's name hides a column's, and an outer join's USING merges two columns."""
        name, joins = column.name.lower(), select.args.get("joins") or ()
        self.spend(len(joins) / 50)
        merged = (key for join in joins if join.side in ("RIGHT", "FULL") for key in join.args.get("using") or ())
        if any(key.name.lower() == name for key in merged):
            return True
        order = select.args.get("order")
        if order is None or column.find_ancestor(exp.Order, exp.AggFunc, exp.Select) is not order:
            return False
        self.spend(len(select.expressions) / 10)
        return any(isinstance(item, exp.Alias) and item.alias.lower() == name for item in select.expressions)

    def _has_known_columns(self, source: Relation) -> bool:
        selects = branches(source.query)
        listed = bool(selects) and not any(map(is_star, selects[0].expressions))
        return listed or bool(source.renamed) or source.table in self._columns

    def _source(self, select: exp.Select, item: exp.Expr) -> Relation:
        alias = item.alias_or_name.lower()
        renamed = tuple(name.lower() for name in item.alias_column_names)
        if isinstance(item, exp.Table) and (cte := cte_named_by(item, self._cte_places)):
            renamed = renamed or tuple(name.lower() for name in cte.alias_column_names)
            return Relation(select, item, alias, query=cte.this, renamed=renamed)
        if isinstance(item, exp.Table):
            return Relation(select, item, alias, table=tuple(part.name.lower() for part in item.parts), renamed=renamed)
        query = item.this if isinstance(item, exp.Subquery | exp.Lateral) else None
        return Relation(select, item, alias, query=query, renamed=renamed)

    def _trace(self, source: Relation, name: str) -> list[Origin]:
        position = source.renamed.index(name) if name in source.renamed else None
        if source.renamed and position is None:
            return []
        if source.table is not None:
            stored = self._columns.get(source.table, ())
            if position is not None:
                return [Origin((), column) for column in list(stored)[position : position + 1]]
            return [Origin((), name)] if name in stored else []
        selects = branches(source.query)
        if not selects:
            return []
        if position is None:
            self.spend(len(selects[0].expressions) / 10)
            names = [_result_name(projection) for projection in selects[0].expressions]
            position = names.index(name) if name in names else None
        found = [self._projected(select, name, position, alone=len(selects) == 1) for select in selects]
        return [origin for branch in found for origin in branch] if all(found) else []

    def _projected(self, select: exp.Select, name: str, position: int | None, *, alone: bool) -> tuple[Origin, ...]:
        projections = select.expressions
        if position is None:
            starred = [source for star in filter(is_star, projections) for source in self.starred(select, star)]
            source = self.supplier(starred, name)
            return self.origins_in(source, name) if source else ()
        if position >= len(projections) or is_star(projections[position]):
            return ()
        if not alone and any(map(is_star, projections[:position])):
            return ()
        expression = unwrap(projections[position].unalias())
        return self.origins(expression) if isinstance(expression, exp.Column) else (Origin((), name, expression),)

    def starred(self, select: exp.Select, star: exp.Expr) -> list[Relation]:
        qualifier = star.table.lower() if isinstance(star, exp.Column) else ""
        return [source for source in self.sources(select) if qualifier in ("", source.alias)]


def unwrap(expression: exp.Expr) -> exp.Expr:
    """The expression without its parentheses."""
    while isinstance(expression, exp.Paren):
        expression = expression.this
    return expression


def picked_from(expression: exp.Expr) -> exp.Expr:
    """The expression without the functions, such as MAX, that return one of its values unchanged."""
    while isinstance(expression, _PICKING):
        expression = expression.this
    return expression


def conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    """The parts of a condition that are joined by AND."""
    waiting = [condition] if condition else []
    while waiting:
        part = unwrap(waiting.pop())
        if isinstance(part, exp.And):
            waiting += [part.expression, part.this]
        else:
            yield part


def joins_of(select: exp.Select) -> list[exp.Join]:
    """Its joins, including those inside parentheses."""
    outer: list[exp.Join] = select.args.get("joins") or []
    return [join for item in _from_items(select) for join in item.args.get("joins") or ()] + outer


def row_filters(select: exp.Select) -> list[exp.Expr]:
    """The conditions of its WHERE, HAVING and ON clauses."""
    clauses = [clause.this for key in ("where", "having") if (clause := select.args.get(key))]
    return clauses + [on for join in joins_of(select) if (on := join.args.get("on"))]


def group_keys(select: exp.Select) -> list[exp.Expr]:
    """What it groups by, with positions resolved and ROLLUP, CUBE and GROUPING SETS opened."""
    group, projections = select.args.get("group"), select.expressions
    if group is None:
        return []
    if group.args.get("all"):
        return [item.unalias() for item in projections if not item.find(exp.AggFunc)]
    keys, waiting = [], list(group.iter_expressions())
    for key in waiting:
        if isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            waiting += key.expressions
        else:
            is_position = key.is_int and 0 < int(key.name) <= len(projections)
            keys.append(projections[int(key.name) - 1].unalias() if is_position else key)
    return keys


def branches(query: exp.Expr | None) -> list[exp.Select]:
    """The SELECTs whose rows a query returns, in order."""
    found, waiting = [], [query]
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.Select):
            found.append(part)
        elif isinstance(part, exp.Union):
            waiting += [part.expression, part.this]
        elif isinstance(part, exp.Subquery | exp.SetOperation):
            waiting.append(part.this)
    return found


def value_operands(node: exp.Expr) -> list[exp.Expr] | None:
    """The operands whose value a node hands on in the same unit; None for any other node."""
    if isinstance(node, exp.Case):
        return [branch.args["true"] for branch in node.args["ifs"]] + _present(node, "default")
    if isinstance(node, exp.If):
        return _present(node, "true", "false")
    if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least | exp.Distinct):
        return _present(node, "this") + node.expressions
    if isinstance(node, exp.Add | exp.Sub):
        return [node.this, node.expression]
    if isinstance(node, exp.Subquery):
        return [select.expressions[0] for select in branches(node) if select.expressions]
    return [node.this] if isinstance(node, _HAND_ON) else None


_PICKING = (
    *(exp.Paren, exp.Window, exp.Filter, exp.Nullif),
    *(exp.Min, exp.Max, exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.FirstValue, exp.LastValue),
)
_HAND_ON = (
    *_PICKING,
    *(exp.Alias, exp.Neg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Cast, exp.Try),
    *(exp.Sum, exp.Avg, exp.ApproxQuantile, exp.Lag, exp.Lead),
)


def _present(node: exp.Expr, *keys: str) -> list[exp.Expr]:
    return [node.args[key] for key in keys if node.args.get(key)]


def is_star(projection: exp.Expr) -> bool:
    return isinstance(projection, exp.Star) or (
        isinstance(projection, exp.Column) and isinstance(projection.this, exp.Star)
    )


def _result_name(projection: exp.Expr) -> str:
    return projection.alias_or_name.lower() if isinstance(projection, exp.Alias | exp.Column) else ""


def _from_items(select: exp.Select) -> list[exp.Expr]:
    clauses = [*_present(select, "from_"), *(select.args.get("joins") or ())]
    found, waiting = [], [clause.this for clause in reversed(clauses)]
    while waiting:
        item = waiting.pop()
        waiting += [join.this for join in reversed(item.args.get("joins") or ())]
        if isinstance(item, exp.Subquery) and isinstance(item.this, exp.Table):
            waiting.append(item.this)
        else:
            found.append(item)
    return found
