"""Trino functions that sqlglot does not carry over to DuckDB, by name and number of arguments.

A name that neither sqlglot nor this table knows is refused, which keeps DuckDB's own introspection out of reach.
"""

SAME_IN_DUCKDB = frozenset(
    {"map_concat", "map_entries", "map_from_entries", "map_keys", "map_values", "millisecond", "histogram", "flatten"}
    | {"bit_count", "geometric_mean", "regr_slope", "regr_intercept", "to_base", "translate", "gcd", "lcm", "row"}
)

TEMPLATES = {
    ("nan", 0): "CAST('NaN' AS DOUBLE)",
    ("infinity", 0): "CAST('Infinity' AS DOUBLE)",
    ("e", 0): "exp(1)",
    ("is_finite", 1): "isfinite({0})",
    ("is_infinite", 1): "isinf({0})",
    ("to_base64", 1): "to_base64({0})",
    ("from_base64", 1): "from_base64({0})",
    ("array_union", 2): "list_distinct(list_concat({0}, {1}))",
    ("arrays_overlap", 2): "list_has_any({0}, {1})",
    ("any_match", 2): "(len(list_filter({0}, {1})) > 0)",
    ("none_match", 2): "(len(list_filter({0}, {1})) = 0)",
    ("all_match", 2): "(len(list_filter({0}, {1})) = len({0}))",
    ("zip", 2): "list_zip({0}, {1})",
    ("trim_array", 2): "list_slice({0}, 1, len({0}) - {1})",
    ("json_array_length", 1): "CAST(json_array_length({0}) AS BIGINT)",
    ("json_array_contains", 2): "json_contains({0}, to_json({1}))",
    ("regexp_count", 2): "len(regexp_extract_all({0}, {1}))",
    ("hamming_distance", 2): "hamming({0}, {1})",
    ("normalize", 1): "nfc_normalize({0})",
    ("url_encode", 1): "replace(url_encode({0}), '%20', '+')",
    ("url_decode", 1): "url_decode(replace({0}, '+', ' '))",
    ("url_extract_protocol", 1): "regexp_extract({0}, '^([A-Za-z][\\w+.-]*):', 1)",
    ("url_extract_host", 1): "regexp_extract({0}, '^[^/?#]*//(?:[^/?#@]*@)?([^/?#:]*)', 1)",
    ("url_extract_path", 1): "regexp_extract({0}, '^(?:[^/?#]*//[^/?#]*)?([^?#]*)', 1)",
    ("url_extract_query", 1): "regexp_extract({0}, '\\?([^#]*)', 1)",
    ("url_extract_fragment", 1): "regexp_extract({0}, '#(.*)', 1)",
    (
        "url_extract_parameter",
        2,
    ): "url_decode(regexp_extract_all({0}, '[?&]' || regexp_escape({1}) || '=([^&#]*)', 1)[1])",
    ("to_milliseconds", 1): "epoch_ms({0})",
}

# Aggregates, as one call that FILTER and OVER can follow, and what is made of its result.
AGGREGATES = {
    ("map_agg", 2): "map_from_entries(list((({0}), ({1}))) FILTER (WHERE {0} IS NOT NULL))",
    ("every", 1): "bool_and({0})",
}
