"""A rule that one scan breaks, and the edits that fix a statement's breaches together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition
from tacit.checks.context import CheckContext
from tacit.checks.rules.scans import Scan
from tacit.references import quote_identifier
from tacit.sql.columns import is_star, joins_of
from tacit.sql.fragments import parse_fragment, qualify_columns
from tacit.sql.spans import Edit

_AFTER_FROM = frozenset(
    {"GROUP", "HAVING", "WINDOW", "ORDER", "OFFSET", "LIMIT", "FETCH", "UNION", "EXCEPT", "INTERSECT", "WITH"}
)


@dataclass(frozen=True)
class Breach:
    """At most one of the last three fields says how to fix it."""

    scan: Scan
    message: str
    conditions: Sequence[str] = ()
    """On the table's own columns, to be added."""
    latest: SqlDefinition | None = None
    """The rule by which to keep one row for each key."""
    edits: Sequence[Edit] = ()


def fix_together(context: CheckContext, breaches: Sequence[Breach]) -> tuple[list[Edit], list[Breach]]:
    """The edits, and the breaches that they fix. One WHERE clause may have to take several tables' conditions."""
    fixed = [breach for breach in breaches if breach.edits]
    edits = [edit for own in dict.fromkeys(tuple(breach.edits) for breach in fixed) for edit in own]
    by_relation = defaultdict(list)
    for breach in breaches:
        if (breach.conditions or breach.latest) and not breach.scan.relation.renamed:
            by_relation[breach.scan.relation].append(breach)
    added: dict[int, list[tuple[Scan, list[Breach]]]] = defaultdict(list)
    for group in by_relation.values():
        scan = group[0].scan
        if _fits_where(scan, group):
            added[id(scan.relation.select)].append((scan, group))
        elif replaced := _as_subquery(context, scan, group):
            edits += replaced
            fixed += group
    for groups in added.values():
        conditions = [_qualified(scan, each) for scan, group in groups for each in _conditions(group)]
        if extended := _extend_where(context, groups[0][0], " AND ".join(conditions)):
            edits += extended
            fixed += [breach for _, group in groups for breach in group]
    return edits, fixed


def _conditions(group: Sequence[Breach]) -> list[str]:
    conditions = dict.fromkeys(condition for breach in group for condition in breach.conditions)
    return [f"({each})" if isinstance(parse_fragment(each), exp.Or) else each for each in conditions]


def _fits_where(scan: Scan, group: Sequence[Breach]) -> bool:
    """Not on the optional side of an outer join, where WHERE would drop the other side's rows too."""
    select, clause = scan.relation.select, scan.relation.node.parent
    if any(breach.latest for breach in group) or any(join.side in ("RIGHT", "FULL") for join in joins_of(select)):
        return False
    # A column that names its table would not find it under an alias.
    if any(column.table for each in _conditions(group) for column in parse_fragment(each).find_all(exp.Column)):
        return False
    return clause is not None and clause.parent is select and not clause.args.get("side")


def _qualified(scan: Scan, condition: str) -> str:
    alone = len(scan.scans.tracer.sources(scan.relation.select)) == 1
    return condition if alone else qualify_columns(condition, quote_identifier(scan.relation.alias))


def _extend_where(context: CheckContext, scan: Scan, condition: str) -> list[Edit] | None:
    if where := scan.relation.select.args.get("where"):
        before, after = ("(", ")") if isinstance(where.this, exp.Or) else ("", "")
        start, end = _clause_after(context, scan, "WHERE")
        return [Edit(start, start, before), Edit(end, end, f"{after} AND {condition}")]
    end = _clause_after(context, scan, "")[1]
    return [Edit(end, end, f" WHERE {condition}")]


def _clause_after(context: CheckContext, scan: Scan, keyword: str) -> tuple[int, int]:
    """Where the text after this keyword starts in the scan's query, and where its FROM and WHERE clauses end."""
    start = end = _name_span(scan)[1]
    depth, previous = 0, ""
    tokens = [token for token in context.spans.tokens if token.start >= end]
    context.tracer.spend(len(tokens) / 100)
    for token, following in zip_longest(tokens, tokens[1:]):
        word = token.keyword if previous != "." else ""
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if depth < 0 or (depth == 0 and _ends_clause(word, following.keyword if following else "")):
            break
        if depth == 0 and previous == keyword != "":
            start = token.start
        end, previous = token.end, token.keyword
    return start, end


def _ends_clause(word: str, following: str) -> bool:
    """LIMIT, OFFSET and WINDOW may also be columns' names, and WITH may belong to UNNEST."""
    is_operand = following in ("=", "<", ">", "!", "+", "-", "*", "/", ".", ",", ")", "IS", "IN", "AND", "OR", "")
    return word in _AFTER_FROM and following != "ORDINALITY" and not is_operand


def _as_subquery(context: CheckContext, scan: Scan, group: Sequence[Breach]) -> list[Edit] | None:
    node, select = scan.relation.node, scan.relation.select
    latest = next((breach.latest for breach in group if breach.latest), None)
    names_schema = any(column.args.get("db") for column in context.tracer.nodes(exp.Column))
    # The rank is one more column, which a union's other branches lack.
    widens_union = latest and select.find_ancestor(exp.SetOperation) and any(map(is_star, select.expressions))
    if names_schema or widens_union or node.args.get("version") or node.args.get("when"):
        return None
    start, end = _name_span(scan)
    source, conditions = context.statement.text[start:end], _conditions(group)
    if latest:
        rank = f"row_number() OVER {latest.version_order}"
        source = f"(SELECT *, {rank} AS version_rank FROM {source}) {quote_identifier(node.name.lower())}"
        conditions = ["version_rank = 1", *conditions]
    alias = "" if node.alias else f" {quote_identifier(scan.relation.alias)}"
    return [Edit(start, end, f"(SELECT * FROM {source} WHERE {' AND '.join(conditions)}){alias}")]


def _name_span(scan: Scan) -> tuple[int, int]:
    node = scan.relation.node
    assert isinstance(node, exp.Table)
    return node.parts[0].meta["start"], node.parts[-1].meta["end"] + 1
