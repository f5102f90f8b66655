"""A literal in a filter matches no value of its column."""

import re
from collections.abc import Callable, Iterator

from sqlglot import exp

from tacit.checks.context import CheckContext, Issue, KnownColumn
from tacit.sql.columns import picked_from, unwrap
from tacit.sql.quoting import literal as quoted
from tacit.text.nearest import nearest
from tacit.text.output import clean
from tacit.text.words import fold

_VALUES_SHOWN = 12
_MAX_PATTERN_CHARS = 100
_TEXT_TYPE = re.compile(r"varchar|char|string|text|enum|^$", re.IGNORECASE)
_FOLDS: dict[type, Callable[[str], str]] = {exp.Lower: str.lower, exp.Upper: str.upper, exp.Trim: str.strip}


def unknown_value(context: CheckContext) -> Iterator[Issue]:
    for subject, options, is_pattern in _comparisons(context):
        literals = [option for option in map(_uncast, options) if option.is_string]
        columns, values = _values_of(context, subject) if literals else ([], [])
        if not values:
            continue
        written = {literal.name for literal in literals}
        for literal in literals:
            context.tracer.spend(20 if is_pattern else 1 if literal.name in values else len(values) / 2)
            if is_pattern:
                mistake = _unmatched_pattern(context, columns[0], literal, values)
            else:
                mistake = _unmatched(context, columns, literal, values, written)
            if mistake:
                yield mistake


def _comparisons(context: CheckContext) -> Iterator[tuple[exp.Expr, list[exp.Expr], bool]]:
    tracer = context.tracer
    for equality in tracer.nodes(exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Nullif):
        # In an UPDATE, `SET a = 'x'` parses as an equality too.
        if not isinstance(equality.parent, exp.Update):
            yield equality.this, [equality.expression], False
            yield equality.expression, [equality.this], False
    for membership in tracer.nodes(exp.In):
        subject, options = membership.this, membership.expressions
        rows = options[0].expressions if options and isinstance(options[0], exp.Values) else options
        for place, part in enumerate(_parts(subject)):
            tracer.spend(len(rows) / 10)
            yield part, [option for row in rows for option in _parts(row)[place : place + 1]], False
    for test in tracer.nodes(exp.ArrayContains):
        if isinstance(test.this, exp.Array):
            yield test.expression, test.this.expressions, False
    for case in tracer.nodes(exp.Case):
        if case.this:
            yield case.this, [branch.this for branch in case.args["ifs"]], False
    for like in tracer.nodes(exp.Like):
        if not isinstance(like.parent, exp.Escape):
            yield like.this, [like.expression], not {"%", "_"}.isdisjoint(like.expression.name)


def _parts(row: exp.Expr) -> list[exp.Expr]:
    return row.expressions if isinstance(row, exp.Tuple) else [row]


def _values_of(context: CheckContext, subject: exp.Expr) -> tuple[list[KnownColumn], list[str]]:
    """The values that the expression is known to take: a column's, after any change of case or trimming."""
    node = _uncast(picked_from(subject))
    if isinstance(node, exp.Coalesce) and all(other.is_string for other in node.expressions):
        columns, values = _values_of(context, node.this)
        return columns, values and [*values, *(other.name for other in node.expressions)]
    if type(node) in _FOLDS and not node.expression and not node.args.get("position"):
        columns, values = _values_of(context, node.this)
        return columns, list(dict.fromkeys(map(_FOLDS[type(node)], values)))
    if (computed := context.tracer.computed(node)) is not node:
        return _values_of(context, computed)
    columns = context.columns(node)
    lists = [known.column.values for known in columns if _TEXT_TYPE.match(known.column.type)]
    if len(lists) < len(columns) or not all(lists):
        return [], []
    # CHAR(n) pads with blanks, and compares as if it did not.
    padded = any(known.column.type.lower().startswith("char") for known in columns)
    values = [value.rstrip() if padded else value for known in lists if known for value in known.values]
    return columns, list(dict.fromkeys(values))


def _uncast(expression: exp.Expr) -> exp.Expr:
    """Without a cast to unbounded VARCHAR, which changes no text."""
    node = unwrap(expression)
    changes_nothing = isinstance(node, exp.Cast) and node.to.this is exp.DType.VARCHAR and not node.to.expressions
    return _uncast(node.this) if changes_nothing else node


def _unmatched(
    context: CheckContext, columns: list[KnownColumn], literal: exp.Expr, values: list[str], written: set[str]
) -> Issue | None:
    text, known = literal.name, columns[0]
    complete = all(each.column.values and each.column.values.complete for each in columns)
    if text in values or not text.strip():
        return None
    same = [value for value in values if _folded(value) == _folded(text)]
    near = same or _misspelt(text, values)
    if not near and not complete:
        return None
    start = f"{quoted(clean(text, 80))} matches no {'' if complete else 'known '}value of {known.label}"
    if not near:
        shown = ", ".join(quoted(clean(value, 60)) for value in values[:_VALUES_SHOWN])
        more = f" and {len(values) - _VALUES_SHOWN} more" if len(values) > _VALUES_SHOWN else ""
        return Issue(f"{start}, which holds {shown}{more}.", known.table.urn)
    suggestion = " or ".join(quoted(clean(value, 80)) for value in near[:3])
    certain = len(near) == 1 and near[0] not in written and (bool(same) or complete)
    edits = context.spans.replace(literal, quoted(near[0])) if certain else None
    return Issue(f"{start}; the data has {suggestion}.", known.table.urn, edits)


def _unmatched_pattern(context: CheckContext, known: KnownColumn, literal: exp.Expr, values: list[str]) -> Issue | None:
    text = literal.name
    if text.count("%") > 2 or len(text) > _MAX_PATTERN_CHARS:
        return None
    pattern = "".join({"%": ".*", "_": "."}.get(character, re.escape(character)) for character in text)
    if any(re.fullmatch(pattern, value, re.DOTALL) for value in values):
        return None
    near = [value for value in values if re.fullmatch(pattern, value, re.DOTALL | re.IGNORECASE)]
    if not near:
        return None
    message = (
        f"The pattern {quoted(clean(text, 80))} matches no known value of {known.label}, because LIKE minds "
        f"letter case; the data has {quoted(clean(near[0], 80))}."
    )
    recased = [
        case(text)
        for case in (str.lower, str.upper)
        if all(re.fullmatch(case(pattern), value, re.DOTALL) for value in near)
    ]
    return Issue(message, known.table.urn, context.spans.replace(literal, quoted(recased[0])) if recased else None)


def _folded(text: str) -> str:
    """Without letter case, accents, and the marks that separate words."""
    return re.sub(r"[\s_-]+", "", fold(text))


def _misspelt(text: str, values: list[str]) -> list[str]:
    """Values a slip away. Other digits make another value (`store 12`, `store 13`), and so does a negation."""
    folded, digits = _folded(text), re.findall(r"\d+", text)
    if not 4 <= len(folded) <= 80:
        return []
    candidates = {
        other: value
        for value in values
        if (other := _folded(value))[:1] == folded[0] and re.findall(r"\d+", value) == digits
    }
    return [candidates[match] for match in nearest(folded, candidates, cutoff=82, parts=False)]
