"""What a statement does with each reading of a stored table: which columns it uses, and where the rows go."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from tacit.catalog.model.types import Table
from tacit.checks.context import CheckContext, KnownColumn
from tacit.sql.columns import Origin, Relation, branches, is_star, joins_of, unwrap

_KEEPS_VALUE = (exp.Paren, exp.Cast, exp.TryCast, exp.Lower, exp.Upper, exp.Trim)


class JoinSide(NamedTuple):
    column: KnownColumn | None
    """None for a computed column."""
    node: exp.Column | None
    """None in a USING clause."""


class Scans:
    """One statement's scans, and the indexes that they share."""

    def __init__(self, context: CheckContext) -> None:
        self.context = context
        self.tracer = context.tracer

    def of(self, urn: str) -> list["Scan"]:
        """Without those that only pick rows for another scan of the table, as `SELECT max(day)` does."""
        scans = [
            Scan(self, source, table)
            for select in self.tracer.nodes(exp.Select)
            for source in self.tracer.sources(select)
            if (table := self.context.tables.get(source.table or ())) and urn in table.urns
        ]
        return [scan for scan in scans if len(scans) == 1 or not self._is_lookup(scan, scans)]

    def aggregates(self, select: exp.Select) -> list[exp.Expr]:
        """Those that collapse its rows, so no window functions."""
        return self._aggregates.get(id(select), [])

    @cached_property
    def mentions(self) -> dict[tuple[Relation, str], list[exp.Column]]:
        """Every node that stands for a stored column, under whatever name."""
        found = defaultdict(list)
        for node in self.tracer.nodes(exp.Column):
            for origin in self.tracer.origins(node):
                if origin.expression is None:
                    found[origin.path[-1], origin.name].append(node)
        return found

    @cached_property
    def readers(self) -> dict[int, list[exp.Select]]:
        """By a query's id, the queries that have it in their FROM clause."""
        found = defaultdict(list)
        for select in self.tracer.nodes(exp.Select):
            for source in self.tracer.sources(select):
                for inner in branches(source.query):
                    found[id(inner)].append(select)
        return found

    @cached_property
    def results(self) -> dict[int, exp.Select]:
        """By id, the queries whose projections the statement returns or writes."""
        tree = self.tracer.tree
        selects = branches(tree) or branches(tree.args.get("expression"))
        found = {}
        for select in selects:
            self.tracer.spend()
            if id(select) not in found:
                found[id(select)] = select
                selects += [inner for source in self.starred(select) for inner in branches(source.query)]
        return found

    def starred(self, select: exp.Select) -> list[Relation]:
        return [source for star in filter(is_star, select.expressions) for source in self.tracer.starred(select, star)]

    @cached_property
    def joins(self) -> list[tuple[JoinSide, JoinSide]]:
        """The columns that are matched by `=`, USING or `IN (SELECT ...)`, each pair in both orders."""
        compared = [(test.this, test.expression) for test in self.tracer.nodes(exp.EQ, exp.NullSafeEQ)]
        for test in self.tracer.nodes(exp.In):
            compared += [(test.this, inner.expressions[0].unalias()) for inner in branches(test.args.get("query"))]
        pairs = [
            (self._side(self.tracer.origins(left), left), self._side(self.tracer.origins(right), right))
            for left, right in ((bare_value(one), bare_value(other)) for one, other in compared)
            if isinstance(left, exp.Column) and isinstance(right, exp.Column)
        ]
        pairs += [pair for select in self.tracer.nodes(exp.Select) for pair in self._using(select)]
        return pairs + [(right, left) for left, right in pairs]

    def _using(self, select: exp.Select) -> Iterator[tuple[JoinSide, JoinSide]]:
        sources = self.tracer.sources(select)
        for join in joins_of(select):
            names = [key.name.lower() for key in join.args.get("using") or ()]
            right = next((source for source in sources if source.node is join.this), None) if names else None
            for name in names:
                if right and (left := self.tracer.supplier(sources[: sources.index(right)], name)):
                    yield (
                        self._side(self.tracer.origins_in(left, name)),
                        self._side(self.tracer.origins_in(right, name)),
                    )

    def _side(self, origins: tuple[Origin, ...], node: exp.Column | None = None) -> JoinSide:
        return JoinSide(self.context.known(origins[0]) if origins else None, node)

    @cached_property
    def _aggregates(self) -> dict[int, list[exp.Expr]]:
        found: dict[int, list[exp.Expr]] = defaultdict(list)
        for node in self.tracer.instances(exp.AggFunc):
            whole = node.parent if isinstance(node.parent, exp.Filter | exp.IgnoreNulls) else node
            if not (isinstance(whole.parent, exp.Window) and whole.arg_key == "this"):
                found[id(self.tracer.select_of(node))].append(node)
        return found

    def _is_lookup(self, scan: "Scan", scans: list["Scan"]) -> bool:
        select = scan.relation.select
        self.tracer.spend(len(scans) / 10)
        if id(select) in map(id, branches(self.tracer.tree)):
            return False
        if (aggregates := self.aggregates(select)) and all(isinstance(each, exp.Min | exp.Max) for each in aggregates):
            return True
        test = select.find_ancestor(exp.Predicate)
        return test is not None and any(other.relation.select is self.tracer.select_of(test) for other in scans)


@dataclass(frozen=True, eq=False)
class Scan:
    """One place where a statement reads a stored table."""

    scans: Scans
    relation: Relation
    table: Table

    def holds(self, known: KnownColumn | None, column: str) -> bool:
        return known is not None and known.path[-1] is self.relation and known.name == column.lower()

    def is_column(self, node: exp.Expr, column: str) -> bool:
        return any(node is each for each in self.scans.mentions.get((self.relation, column.lower()), ()))

    def uses(self, column: str) -> list[exp.Column]:
        """The nodes that do something with the column, which is more than to hand it on to an outer query."""
        mentions = self.scans.mentions.get((self.relation, column.lower()), ())
        return [node for node in mentions if not self._is_handed_on(node)]

    def partners(self, column: str) -> list[tuple[JoinSide, JoinSide]]:
        """The joins on the column, its own side first."""
        self.scans.tracer.spend(len(self.scans.joins) / 20)
        return [pair for pair in self.scans.joins if self.holds(pair[0].column, column)]

    def is_starred(self, column: str) -> bool:
        """Whether a `*` puts the column into the result."""
        scans = self.scans
        sources = (source for select in scans.results.values() for source in scans.starred(select))
        return self.relation in sources and self.table.column(column) is not None

    def mentioned_columns(self) -> list[str]:
        return [name for relation, name in self.scans.mentions if relation is self.relation]

    def involves(self, column: str) -> bool:
        return bool(self.uses(column) or self.is_starred(column) or self.partners(column))

    def next_steps(self, select: exp.Select | None = None) -> list[exp.Select]:
        """Following the rows outwards from the scan, or from the result of `select`: the queries that first group,
        aggregate or deduplicate them, and the outermost ones that they reach as they are."""
        scans, found, seen = self.scans, [], set()
        waiting = list(scans.readers.get(id(select), ())) if select else [self.relation.select]
        for current in waiting:
            scans.tracer.spend()
            if id(current) not in seen:
                seen.add(id(current))
                if self.collapses(current) or id(current) not in scans.readers:
                    found.append(current)
                else:
                    waiting += scans.readers[id(current)]
        return found

    def collapses(self, select: exp.Select) -> bool:
        return bool(select.args.get("group") or select.args.get("distinct") or self.scans.aggregates(select))

    def _is_handed_on(self, node: exp.Column) -> bool:
        select = node.parent.parent if isinstance(node.parent, exp.Alias) else node.parent
        if not isinstance(select, exp.Select) or id(select) in self.scans.results:
            return False
        return id(select) in self.scans.readers and not self.collapses(select)


def bare_value(node: exp.Expr) -> exp.Expr:
    """Without casts, changes of case and trimming."""
    while isinstance(node, _KEEPS_VALUE):
        node = node.this
    return node


def comparison_around(node: exp.Expr) -> exp.Expr | None:
    """The comparison that the node is an operand of, in its own query."""
    test = node.find_ancestor(exp.Predicate, exp.Select, exp.AggFunc, exp.Window)
    return test if isinstance(test, exp.Predicate) else None


def operand_holding(test: exp.Expr, node: exp.Expr) -> exp.Expr:
    while node.parent is not None and node.parent is not test:
        node = node.parent
    return node


def ignores_repeats(aggregate: exp.Expr) -> bool:
    picks = exp.Min | exp.Max | exp.AnyValue | exp.ArgMax | exp.ArgMin | exp.LogicalOr | exp.LogicalAnd
    return isinstance(aggregate, picks | exp.ApproxDistinct) or isinstance(aggregate.this, exp.Distinct)


def is_in_ratio(aggregate: exp.Expr) -> bool:
    """Whether it is divided by another aggregate, or divides one."""
    division = aggregate.find_ancestor(exp.Div, exp.Select)
    while isinstance(division, exp.Div):
        if division.this.find(exp.AggFunc) and unwrap(division.expression).find(exp.AggFunc):
            return True
        division = division.find_ancestor(exp.Div, exp.Select)
    return False
