"""Trino functions that sqlglot does not carry over to DuckDB, or carries over with another meaning.

A name that neither sqlglot nor this module knows is refused, which keeps DuckDB's own introspection out of reach.
"""

import re
from collections.abc import Mapping

from tacit.connectors.embedded.translation.json_functions import JSON_TEMPLATES
from tacit.connectors.engine import QueryError
from tacit.sql.quoting import splice
from tacit.sql.tokens import keyword_at, tokenize

# Put before a function's name, so that the parser leaves the call as it was written.
PREFIX = "trino$"
MAX_LENGTH = 3_000_000

SAME_IN_DUCKDB = frozenset({"map_concat", "map_entries", "map_from_entries", "histogram", "geometric_mean", "row"})

_FIRST_PLACES = "list_filter({list}, lambda item_, place_: list_position({list}, item_) = place_{also})"
_MATCHES = "list_transform({0}, {1})"
_ANY = "(list_contains({matches}, true) OR CASE WHEN list_count({matches}) = len({matches}) THEN false END)"
# What Java takes for white space, which leaves out the no-break spaces.
WHITESPACE = "".join(char for char in map(chr, range(0x3001)) if char.isspace() and char not in "\x85\xa0\u2007\u202f")
_URL_PARAMETER = "regexp_extract_all({0}, '[?&]' || regexp_escape({1}) || '=([^&#]*)', 1)[1]"


def at_most(value: str, size: str, function: str) -> str:
    """`value`, unless `size` is too large. DuckDB builds a list or a text outside its memory limit, and won't stop."""
    refusal = f"error('The result of {function} must not have more than {MAX_LENGTH:,} entries')"
    return f"CASE WHEN {size} > {MAX_LENGTH} THEN {refusal} ELSE {value} END"


# By name and number of arguments.
TEMPLATES = {
    ("nan", 0): "CAST('NaN' AS DOUBLE)",
    ("infinity", 0): "CAST('Infinity' AS DOUBLE)",
    ("e", 0): "exp(1)",
    ("is_finite", 1): "isfinite({0})",
    ("is_infinite", 1): "isinf({0})",
    ("sign", 1): "CASE WHEN isnan({0}) THEN {0} ELSE cast_to_type(sign({0}), {0}) END",
    ("to_base", 2): "(CASE WHEN {0} < 0 THEN '-' ELSE '' END || lower(to_base(abs({0}), {1})))",
    ("width_bucket", 4): 'CAST(greatest(0, least({3} + 1, floor("/"({3} * ({0} - {1}), {2} - {1})) + 1)) '
    "+ 0 * {0} AS BIGINT)",
    ("bitwise_left_shift", 2): "({0} << {1})",
    ("bitwise_right_shift_arithmetic", 2): "({0} >> {1})",
    ("codepoint", 1): "unicode({0})",
    ("normalize", 1): "nfc_normalize({0})",
    ("split", 2): "CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END",
    ("split_part", 3): "CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1})[{2}] END",
    (
        "split_to_map",
        3,
    ): "map_from_entries(list_transform(list_filter(string_split({0}, {1}), lambda pair_: pair_ <> ''), "
    "lambda pair_: (split_part(pair_, {2}, 1), split_part(pair_, {2}, 2))))",
    ("substr", 2): "CASE WHEN {1} = 0 OR -{1} > length({0}) THEN left({0}, 0) ELSE substring({0}, {1}) END",
    ("substr", 3): "CASE WHEN {1} = 0 OR {2} < 0 OR -{1} > length({0}) THEN left({0}, 0 * {2}) "
    "ELSE substring({0}, {1}, {2}) END",
    ("hamming_distance", 2): "hamming({0} || ' ', {1} || ' ')",
    ("split", 3): "list_transform([string_split({0}, {1})], lambda parts_: CASE WHEN len(parts_) <= {2} THEN parts_ "
    "ELSE list_append(list_slice(parts_, 1, {2} - 1), array_to_string(list_slice(parts_, {2}, -1), {1})) END)[1]",
    ("regexp_count", 2): "len(regexp_extract_all({0}, {1}))",
    ("regexp_extract", 2): "regexp_extract_all({0}, {1})[1]",
    ("regexp_extract", 3): "regexp_extract_all({0}, {1}, {2})[1]",
    ("url_encode", 1): "replace(replace(replace(url_encode({0}), '%20', '+'), '%2A', '*'), '~', '%7E')",
    ("url_extract_path", 1): "url_decode(regexp_extract({0}, '^(?:[^/?#]*//[^/?#]*)?([^?#]*)', 1))",
    ("url_decode", 1): "url_decode(replace({0}, '+', ' '))",
    ("url_extract_protocol", 1): "regexp_extract({0}, '^([A-Za-z][\\w+.-]*):', 1)",
    ("url_extract_host", 1): "regexp_extract({0}, '^[^/?#]*//(?:[^/?#@]*@)?([^/?#:]*)', 1)",
    ("url_extract_query", 1): "regexp_extract({0}, '\\?([^#]*)', 1)",
    ("url_extract_fragment", 1): "regexp_extract({0}, '#(.*)', 1)",
    ("url_extract_parameter", 2): f"url_decode(replace({_URL_PARAMETER}, '+', ' '))",
    ("millisecond", 1): "(millisecond({0}) % 1000)",
    ("to_milliseconds", 1): "epoch_ms({0})",
    ("trim_array", 2): "list_slice({0}, 1, len({0}) - {1})",
    ("array_distinct", 1): _FIRST_PLACES.format(list="{0}", also=""),
    ("array_union", 2): _FIRST_PLACES.format(list="({0} || {1})", also=""),
    ("slice", 3): "list_slice(list_slice({0}, {1}, -1), 1, CASE WHEN -{1} > len({0}) THEN 0 ELSE {2} END)",
    ("repeat", 2): "CASE WHEN {1} IS NOT NULL THEN list_resize([{0}], "
    + at_most("{1}", "{1}", "repeat")
    + ", {0}) END",
    ("array_position", 2): "CAST(CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL "
    "THEN coalesce(list_position({0}, {1}), 0) END AS BIGINT)",
    ("array_intersect", 2): "CASE WHEN {1} IS NOT NULL THEN "
    + _FIRST_PLACES.format(list="{0}", also=" AND list_position({1}, item_) IS NOT NULL")
    + " END",
    ("array_except", 2): "CASE WHEN {1} IS NOT NULL THEN "
    + _FIRST_PLACES.format(list="{0}", also=" AND list_position({1}, item_) IS NULL")
    + " END",
    # A NULL in an array might have been the value that decides.
    ("array_max", 1): "CASE WHEN list_count({0}) = len({0}) THEN list_max({0}) END",
    ("array_min", 1): "CASE WHEN list_count({0}) = len({0}) THEN list_min({0}) END",
    ("contains", 2): "(list_contains({0}, {1}) OR CASE WHEN list_count({0}) = len({0}) THEN false END)",
    ("arrays_overlap", 2): "(list_has_any({0}, {1}) "
    "OR CASE WHEN list_count({0} || {1}) = len({0} || {1}) OR len({0}) * len({1}) = 0 THEN false END)",
    ("any_match", 2): _ANY.format(matches=_MATCHES),
    ("none_match", 2): f"(NOT {_ANY.format(matches=_MATCHES)})",
    ("all_match", 2): f"(NOT {_ANY.format(matches=f'list_transform({_MATCHES}, lambda match_: NOT match_)')})",
    ("zip", 2): "list_zip({0}, {1})",
}

# The aggregate, which FILTER and OVER may follow, and what is made of its result.
# Where Trino estimates, these are exact.
AGGREGATES = {
    ("every", 1): ("bool_and({0})", "{0}"),
    ("count_if", 1): ("count(CASE WHEN {0} THEN 1 END)", "{0}"),
    ("approx_distinct", 1): ("count(DISTINCT {0})", "{0}"),
    ("approx_distinct", 2): ("count(DISTINCT {0})", "{0}"),
    # Trino takes the upper of two middle values and DuckDB the lower, so the share is nudged up.
    ("approx_percentile", 2): ("quantile_disc({0}, {1} + 1e-12 * CAST({1} < 1 AS INTEGER))", "{0}"),
    ("map_agg", 2): (
        "list(({0}, {1}))",
        "list_transform([{0}], lambda pairs_: map_from_entries(list_filter(pairs_, "
        "lambda pair_, place_: pair_[1] IS NOT NULL "
        "AND list_position(list_transform(pairs_, lambda each_: each_[1]), pair_[1]) = place_)))[1]",
    ),
}

# Translated in code, since they depend on their arguments' types or text.
SPECIAL = frozenset(
    {"sequence", "skewness", "to_iso8601", "format_datetime", "parse_datetime", "date_format", "date_parse", "yow"}
    | {"from_iso8601_timestamp", "from_iso8601_timestamp_nanos", "from_unixtime", "timezone_hour", "timezone_minute"}
)

_OWN = {name for name, _ in (*TEMPLATES, *AGGREGATES, *JSON_TEMPLATES)} | SPECIAL

_JODA = {
    "yyyy": "%Y",
    "YYYY": "%Y",
    "y": "%Y",
    "yy": "%y",
    "YY": "%y",
    "xxxx": "%G",
    "ww": "%V",
    "DDD": "%j",
    "D": "%-j",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "dd": "%d",
    "d": "%-d",
    "EEEE": "%A",
    "EEE": "%a",
    "E": "%a",
    "e": "%u",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "m": "%-M",
    "ss": "%S",
    "s": "%-S",
    "SSS": "%g",
    "SSSSSS": "%f",
    "a": "%p",
    "Z": "%z",
    "ZZ": "%z",
}
_MYSQL = {
    **{letter: f"%{letter}" for letter in "abdfHIjmpSYy%"},
    "c": "%-m",
    "e": "%-d",
    "h": "%I",
    "i": "%M",
    "k": "%-H",
    "l": "%-I",
    "M": "%B",
    "r": "%I:%M:%S %p",
    "s": "%S",
    "T": "%H:%M:%S",
    "v": "%V",
    "W": "%A",
    "x": "%G",
}


def with_own_calls(sql: str, words: frozenset[str]) -> str:
    """`sql` with the prefix before each call that this module translates. `words` are those that it contains."""
    if words.isdisjoint(_OWN):
        return sql
    tokens = [token for token in tokenize(sql) if token.kind != "comment"]
    edits = [
        (token.start, token.start, PREFIX)
        for index, token in enumerate(tokens)
        if token.kind == "word" and token.name in _OWN and keyword_at(tokens, index + 1) == "("
        # `AS e (x)`, `) e (x)` and `WITH e (x)` name a table and its columns.
        if keyword_at(tokens, index - 1) not in ("AS", ")", "WITH", "RECURSIVE", "FUNCTION", ".")
        if token.name != "e" or keyword_at(tokens, index + 2) == ")"
    ]
    return splice(sql, edits)


def strftime_pattern(pattern: str, *, joda: bool, own: Mapping[str, str] | None = None) -> str:
    """A pattern of `format_datetime` (Joda) or of `date_format` (MySQL) as DuckDB has it. `own` overrides fields."""

    def field(match: re.Match[str]) -> str:
        text = match[0]
        if text.startswith("'"):
            return text[1:-1].replace("%", "%%") or "'"
        known = {"%": "%%", **_JODA, **(own or {})}.get(text) if joda else _MYSQL.get(text[1])
        if known is None:
            raise QueryError(f"'{text}' in a date format is not supported on a data folder.", name="NOT_SUPPORTED")
        return known

    return re.sub(r"'[^']*'|([A-Za-z])\1*|%" if joda else "%.", field, pattern)
