"""A result leaves out part of the definition of a term that it is named for, or that the question names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlglot import exp

from tacit.catalog.model.definitions import SqlDefinition, StoredDefinition
from tacit.catalog.model.units import unit_claimed_by
from tacit.checks.context import CheckContext, Issue
from tacit.checks.term_gaps import left_out
from tacit.sql.columns import Output, row_filters
from tacit.sql.fragments import parse_fragment
from tacit.text.terms import term_words
from tacit.text.words import MONTHS, STOP_WORDS

# Words that leave a term's meaning alone. Any other, such as `gross` or `refunded`, names something else.
_NEUTRAL = (
    frozenset(
        term_words(
            """total sum overall all net our company the of in for by to is n num number count cnt amount value figure
        daily weekly monthly quarterly yearly annual day week month quarter year ytd mtd qtd fy q h last this current
        prior previous"""
        )
    )
    | MONTHS
)
_NEGATING = frozenset(
    term_words("non not other excluding excl ex without except outside before after since until pre post vs versus")
)
# Just before a term in a question, these ask for something else.
_QUALIFYING = _NEGATING.union(term_words("gross calendar"))
_TOTALS = (exp.Sum, exp.Avg, exp.Count, exp.CountIf)


def definition_mismatch(context: CheckContext) -> Iterator[Issue]:
    definitions = [each for each in context.definitions if each.definition.is_term and not each.missing]
    outputs = context.tracer.outputs(unnamed=True) if definitions else []
    for output in outputs:
        for same_term in _by_term(_named_by(context, output.name, definitions)):
            yield from _mismatches(context, [output], same_term, is_asked=False)
    names = [set(term_words(output.name)) for output in outputs]
    for same_term in _by_term(_asked_about(context, definitions)):
        definition = same_term[0].definition
        # A name such as `gross_revenue` has already said whether the term is meant.
        if not any(set(term) <= name for term in _wordings(definition) for name in names):
            answers = [output for output in outputs if _may_answer(context, output, definition)]
            yield from _mismatches(context, answers, same_term, is_asked=True)


def _by_term(definitions: Sequence[StoredDefinition]) -> list[list[StoredDefinition]]:
    grouped = defaultdict(list)
    for stored in definitions:
        grouped[term_words(stored.definition.term)].append(stored)
    return list(grouped.values())


def _wordings(definition: SqlDefinition) -> list[tuple[str, ...]]:
    return [words for words in map(term_words, (definition.term, *definition.synonyms)) if words]


def _mismatches(
    context: CheckContext, outputs: Sequence[Output], same_term: Sequence[StoredDefinition], *, is_asked: bool
) -> Iterator[Issue]:
    """One of the outputs should follow the term's definition."""
    gaps = [
        (stored, missing)
        for stored in same_term
        for output in outputs
        if (missing := left_out(context, output, stored.definition, is_asked=is_asked)) is not None
    ]
    if gaps:
        # While an author's correction awaits review a term has two definitions, and following either is right.
        stored, missing = min(gaps, key=lambda gap: len(gap[1]))
        fault = f"leaves out {' and '.join(missing)}" if missing else ""
    else:
        stored = same_term[0]
        is_elsewhere = bool(outputs) and all(_is_defined_elsewhere(context, each, stored, is_asked) for each in outputs)
        fault = f"does not use its definition, which is on {stored.definition.table}" if is_elsewhere else ""
    if fault:
        term = stored.definition.term
        opening = (
            f'The question is about "{term}" but the query'
            if is_asked
            else f'{outputs[0].name} is named for "{term}" but'
        )
        details = {"definition": stored.definition.statement} if stored.definition.validated or not gaps else {}
        yield Issue(f"{opening} {fault}.", stored.reference, details=details)


def _is_defined_elsewhere(context: CheckContext, output: Output, stored: StoredDefinition, is_asked: bool) -> bool:
    """Whether a measure is worked out from other tables than its own, and not from a ready-made figure."""
    definition, term = stored.definition, set(term_words(stored.definition.term))
    columns, expressions = context.feeding(output.expression)
    if definition.kind != "measure" or not columns or not any(each.find(exp.AggFunc) for each in expressions):
        return False
    # A formula that was read from prose is only assumed to be on its table.
    if not definition.validated and any(definition.urn in table.urns for table in context.tables.values()):
        return False
    # A question's words are loose: another department's "spend" is no mistake.
    if is_asked and not (term <= set(term_words(context.question)) and _shares_schema(context, definition)):
        return False
    return not any(term <= set(term_words(known.label)) for known in columns)


def _shares_schema(context: CheckContext, definition: SqlDefinition) -> bool:
    return any(
        table.name.rpartition(".")[0] == definition.table.rpartition(".")[0] for table in context.tables.values()
    )


def _asked_about(context: CheckContext, definitions: list[StoredDefinition]) -> list[StoredDefinition]:
    words = term_words(context.question)
    found = [
        (stored, range(start, start + len(term)))
        for stored in (definitions if words else ())
        for term in _wordings(stored.definition)
        for start in range(len(words))
        if words[start : start + len(term)] == term
    ]
    telling = tuple(word for word in words if word not in STOP_WORDS)
    asked = {
        id(stored): stored
        for stored, place in found
        if not any(set(place) < set(other) for _, other in found)
        and _QUALIFYING.isdisjoint(words[max(0, place.start - 2) : place.start])
        and not _varies(context, stored, telling)
    }.values()
    # "Cats and dogs" asks for neither segment alone.
    segments = {(each.definition.urn, each.definition.columns, each.definition.term) for each in asked}
    places = [segment[:2] for segment in segments]
    return [
        stored
        for stored in asked
        if stored.definition.kind != "segment" or places.count((stored.definition.urn, stored.definition.columns)) == 1
    ]


def _may_answer(context: CheckContext, output: Output, definition: SqlDefinition) -> bool:
    """An agent also looks around before it answers: at a few rows, at the values, at the range of dates."""
    columns, expressions = context.feeding(output.expression)
    aggregates = {type(node) for each in expressions for node in each.find_all(exp.AggFunc)}
    if definition.kind != "measure":
        return not aggregates.isdisjoint(_TOTALS) or any(map(row_filters, context.tracer.nodes(exp.Select)))
    own = {type(node) for node in parse_fragment(definition.sql).find_all(exp.AggFunc)}
    shares_column = any(known.name in definition.columns for known in columns)
    return bool(aggregates & own) or (shares_column and not aggregates.isdisjoint(_TOTALS))


def _named_by(context: CheckContext, name: str, definitions: list[StoredDefinition]) -> list[StoredDefinition]:
    words = term_words(name)
    matches = [
        (stored, set(term))
        for stored in definitions
        for term in _wordings(stored.definition)
        if set(term) <= set(words)
    ]
    if not matches or _NEGATING.intersection(words):
        return []
    # "net sales" is not also "sales".
    matches = [(stored, term) for stored, term in matches if not any(term < other for _, other in matches)]
    literals = (node.name for node in context.tracer.nodes(exp.Literal)[:200] if node.is_string)
    explained = _NEUTRAL.union(*(term for _, term in matches), *map(term_words, literals))
    unexplained = [word for word in words if not (word in explained or word.isdigit() or unit_claimed_by(word))]
    # What is counted within a segment or a period may be called anything; a qualified measure is another measure.
    kept = [stored for stored, _ in matches if stored.definition.kind != "measure" or not unexplained]
    return [
        stored for stored in {id(stored): stored for stored in kept}.values() if not _varies(context, stored, words)
    ]


def _varies(context: CheckContext, stored: StoredDefinition, words: tuple[str, ...]) -> bool:
    """Whether the name states a value of a column that the definition fixes, as `refunded_revenue` does."""
    definition = stored.definition
    own = set(term_words(f"{definition.term} {definition.sql} {definition.filter}"))
    columns = [
        column
        for table in context.tables.values()
        if definition.urn in table.urns
        for name in definition.columns
        if (column := table.column(name))
    ]
    values = (value for column in columns if column.values for value in column.values.values)
    return any(word in words and word not in own for value in values for word in term_words(value))
