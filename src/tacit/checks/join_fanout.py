"""A column is summed or averaged, or a table's rows are counted, after a join that repeats its rows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from sqlglot import exp

from tacit.catalog.model.keys import looks_like_key
from tacit.catalog.model.types import Table
from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.sql.columns import Relation, branches, conjuncts, group_keys, joins_of, row_filters, unwrap, value_operands
from tacit.sql.literals import constant_text, is_temporal
from tacit.text.terms import term_words

_COUNTING = frozenset(term_words("n num number count cnt total of"))
_PREPOSITIONS = frozenset({"with", "without", "by", "per", "in", "for"})
# A flag so named picks one row for each key. Any other, such as `is_food`, is a category.
_ONE_PER_KEY = frozenset(term_words("first last latest newest current primary main default preferred"))
# `line_no = 1` picks one row for each key, and `quantity = 1` does not.
_POSITIONS = frozenset(
    term_words("line position pos rank rn seq sequence index idx ordinal step leg attempt version rev revision")
)

Keys = dict[tuple[Relation, Relation], set[str]]
"""For each joined pair, in both orders: the columns of the second that the join equates."""


def join_fanout(context: CheckContext) -> Iterator[Issue]:
    tracer = context.tracer
    if not tracer.nodes(exp.Join):
        return
    for aggregate in [*tracer.nodes(exp.Sum), *tracer.nodes(exp.Avg)]:
        if isinstance(aggregate.this, exp.Distinct) or isinstance(aggregate.parent, exp.Window):
            continue
        if _is_shared_out(context, aggregate.this):
            continue
        paths = _value_paths(context, aggregate.this)
        repeats = [_repeated_by(context, path, aggregate) for path in paths]
        # A product such as quantity * price has the grain of its finest column, which is not repeated.
        if repeats and all(repeats) and (many := repeats[0]):
            columns = context.feeding(aggregate.this)[0]
            one = paths[0][-1]
            subject = table.short_name if (table := context.tables.get(one.table or ())) else one.alias
            message = (
                f"{context.show(aggregate)} counts each row of {subject} once for every row of {many.short_name} "
                f"that it joins to; aggregate before the join."
            )
            yield Issue(message, columns[0].table.urn if columns else many.urn)
    yield from _repeated_counts(context)


def _repeated_counts(context: CheckContext) -> Iterator[Issue]:
    """`count(*) AS orders` says whose rows it means to count."""
    for name, count in context.tracer.outputs() if context.tracer.nodes(exp.Count) else ():
        count = context.tracer.computed(count)
        select, counted = context.tracer.select_of(count), _counted_noun(name)
        if not isinstance(count, exp.Count) or isinstance(count.this, exp.Distinct) or select is None:
            continue
        named = [path for path in _paths_to_tables(context, select) if _noun(_table_at(context, path)) == counted]
        many = _repeated_by(context, named[0], count) if len(named) == 1 else None
        if many:
            one = _table_at(context, named[0])
            message = (
                f"{name} counts each row of {one.short_name} once for every row of {many.short_name} "
                f"that it joins to; count its distinct keys."
            )
            yield Issue(message, one.urn)


def _counted_noun(name: str) -> str:
    """`order` of `n_food_orders`, `order_count` and `orders_with_food`."""
    words = takewhile(lambda word: word not in _PREPOSITIONS, term_words(name))
    return next((word for word in reversed(list(words)) if word not in _COUNTING), "")


def _noun(table: Table) -> str:
    return "".join(term_words(table.short_name)[-1:]) or table.short_name


def _table_at(context: CheckContext, path: tuple[Relation, ...]) -> Table:
    return context.tables[path[-1].table or ()]


def _paths_to_tables(context: CheckContext, select: exp.Select) -> list[tuple[Relation, ...]]:
    waiting: list[tuple[Relation, ...]] = [(source,) for source in context.tracer.sources(select)]
    for path in waiting:
        context.tracer.spend()
        inner = (source for each in branches(path[-1].query) for source in context.tracer.sources(each))
        waiting += [(*path, source) for source in inner if source not in path]
    return [path for path in waiting if path[-1].table in context.tables]


def _is_shared_out(context: CheckContext, value: exp.Expr) -> bool:
    """A value that is divided by a count is spread over the rows that repeat it."""
    divisors = (division.expression for division in value.find_all(exp.Div))
    return any(each.find(exp.Count) for divisor in divisors for each in context.feeding(divisor)[1])


def _value_paths(context: CheckContext, node: exp.Expr) -> list[tuple[Relation, ...]]:
    """The way to each column whose value, rather than a test on it, goes into the expression."""
    context.tracer.spend()
    if not isinstance(node, exp.Column):
        operands = [node.this, node.expression] if isinstance(node, exp.Mul | exp.Div) else value_operands(node)
        return [path for operand in operands or () for path in _value_paths(context, operand)]
    paths = []
    for origin in context.tracer.origins(node):
        computed = origin.expression
        inner = _value_paths(context, computed) if computed and not computed.find(exp.AggFunc) else [()]
        paths += [origin.path + rest for rest in inner]
    return paths


def _repeated_by(context: CheckContext, path: tuple[Relation, ...], aggregate: exp.Expr) -> Table | None:
    for depth, source in enumerate(path):
        if depth and _collapses_rows(source.select):
            return None
        if many := _many_side(context, source, aggregate):
            return many
    return None


def _collapses_rows(select: exp.Select) -> bool:
    """Whether it may take repeats out again. A window function usually numbers them for that purpose."""
    return any(select.args.get(key) for key in ("group", "distinct", "limit")) or any(
        projection.find(exp.AggFunc, exp.Window) for projection in select.expressions
    )


def _many_side(context: CheckContext, start: Relation, aggregate: exp.Expr) -> Table | None:
    """A table joined to `start`, directly or through others, that has several rows for one of its rows."""
    select = start.select
    keys, grouped = _join_keys(context, select), _grouped_columns(context, select)
    if isinstance(aggregate, exp.Avg) and _is_unique(context, start, grouped[start]):
        return None
    reached = [start]
    for near in reached:
        for left, far in keys:
            context.tracer.spend()
            if left is not near or far in reached:
                continue
            reached.append(far)
            columns = set().union(*(keys.get((other, far), ()) for other in reached))
            many = _plain_table(context, far, columns)
            if many is None or _is_unique(context, far, columns | grouped[far]):
                continue
            table, stored = many
            if grouped[far] - columns and _has_unknown_key(table):
                continue
            unique = table.is_unique(stored)
            # Where nothing was measured, a key joined to a table that has a key of its own is one to many.
            presumed = unique is None and table.primary_key and _is_unique(context, near, keys[far, near])
            if (unique is False or presumed) and far not in _narrowed_sources(context, select, aggregate):
                return table
    return None


def _join_keys(context: CheckContext, select: exp.Select) -> Keys:
    tracer = context.tracer
    keys: Keys = defaultdict(set)
    for condition in row_filters(select):
        for part in conjuncts(condition):
            tracer.spend()
            sides = [unwrap(part.this), unwrap(part.expression)] if isinstance(part, exp.EQ) else []
            columns = [side for side in sides if isinstance(side, exp.Column)]
            if len(columns) < 2:
                continue
            sources = [source for column in columns if (source := tracer.source_of(column)) and source.select is select]
            if len(sources) == 2 and sources[0] is not sources[1]:
                keys[sources[0], sources[1]].add(columns[1].name.lower())
                keys[sources[1], sources[0]].add(columns[0].name.lower())
    sources = tracer.sources(select)
    for join in joins_of(select):
        tracer.spend()
        right = tracer.supplier(sources, "", join.this.alias_or_name.lower()) if join.this.alias_or_name else None
        for name in (column.name.lower() for column in join.args.get("using") or ()):
            if right and (left := tracer.supplier(sources[: sources.index(right)], name)):
                keys[left, right].add(name)
                keys[right, left].add(name)
    return keys


def _narrowed_sources(context: CheckContext, select: exp.Select, aggregate: exp.Expr | None = None) -> set[Relation]:
    """Sources that a condition, of the query or of this aggregate alone, may narrow to one row for each key."""
    conditions = row_filters(select)
    if aggregate is not None:
        conditions += [choice.this for choice in aggregate.find_all(exp.If)]
        conditions += [aggregate.parent.expression.this] if isinstance(aggregate.parent, exp.Filter) else []
    narrowed: set[Relation | None] = set()
    for part in (part for condition in conditions for part in conjuncts(condition)):
        context.tracer.spend()
        narrowed.update(map(context.tracer.source_of, _narrowing_columns(context, part)))
    return {source for source in narrowed if source}


def _narrowing_columns(context: CheckContext, part: exp.Expr) -> list[exp.Column]:
    """`IS NULL`, a flag for one row, a position, the latest date, or a join on something other than equal columns."""
    if isinstance(part, exp.Column):
        return [] if _is_category(context, part, "true") else [part]
    columns = [node for node in part.walk(prune=lambda node: isinstance(node, exp.Select)) if type(node) is exp.Column]
    sides = [unwrap(part.this), unwrap(part.expression)] if isinstance(part, exp.EQ | exp.Is) else []
    bare = [side for side in sides if isinstance(side, exp.Column)]
    if len(bare) == 2:
        return []
    if len(set(map(context.tracer.source_of, columns))) > 1:
        return bare or columns
    constants = [text for side in sides if (text := constant_text(side)) is not None]
    return [] if bare and constants and _is_category(context, bare[0], constants[0]) else bare


def _is_category(context: CheckContext, column: exp.Column, value: str) -> bool:
    """Whether `column = value` may leave many rows for a key, as `state = 'open'` and `is_food` do."""
    known = context.column(column)
    if known is None:
        return value.lower() not in ("true", "1")
    words = term_words(known.name)
    if not _ONE_PER_KEY.isdisjoint(words) or _marks_current_rows(context, known):
        return False
    if known.column.type.lower() == "boolean" or words[:1] in (("is",), term_words("has")):
        return known.name not in map(str.lower, known.table.primary_key)
    is_position = value in ("0", "1") and not _POSITIONS.isdisjoint(words)
    return not (is_position or is_temporal(known.column.type) or _completes_key(known))


def _marks_current_rows(context: CheckContext, known: KnownColumn) -> bool:
    rules = (stored.definition for stored in context.definitions if stored.definition.urn in known.table.urns)
    return any(known.name in rule.markers for rule in rules)


def _completes_key(known: KnownColumn) -> bool:
    key = map(str.lower, known.table.primary_key)
    return known.column.unique or known.name in key or _has_unknown_key(known.table)


def _has_unknown_key(table: Table) -> bool:
    """With no key declared and no column that may be one alone, any other column may be the rest of the key."""
    alone = (column.unique or (column.unique is None and looks_like_key(column)) for column in table.columns)
    return not table.primary_key and not any(alone)


def _grouped_columns(context: CheckContext, select: exp.Select) -> dict[Relation, set[str]]:
    grouped: dict[Relation, set[str]] = defaultdict(set)
    for key in group_keys(select):
        if isinstance(key, exp.Column) and (source := context.tracer.source_of(key)):
            grouped[source].add(key.name.lower())
    return grouped


def _is_unique(context: CheckContext, source: Relation, names: set[str]) -> bool:
    plain = _plain_table(context, source, names)
    return bool(plain and names and plain[0].is_unique(plain[1]))


def _plain_table(context: CheckContext, source: Relation, names: set[str]) -> tuple[Table, set[str]] | None:
    """The stored table and columns behind a source that only renames and filters it."""
    origins = [origin for name in names for origin in context.tracer.origins_in(source, name)]
    columns = [known for origin in origins if (known := context.known(origin))]
    if not columns or len(columns) != len(names) or len({known.path for known in columns}) > 1:
        return None
    inner = [select for step in columns[0].path for select in branches(step.query)]
    if any(_collapses_rows(select) or _narrowed_sources(context, select) for select in inner):
        return None
    return columns[0].table, {known.name for known in columns}
