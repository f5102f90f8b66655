"""The functions and views of Postgres that a read-only transaction allows, and that are still not for every caller."""

import re
from collections.abc import Collection, Iterator

from tacit.sql.tokens import Token, keyword_at

_HARMLESS = re.compile(
    r"pg_(typeof|sleep(_for|_until)?|size_(pretty|bytes)|column_size|collation_for|input_is_valid|backend_pid)"
)
# Any other function named pg_* is taken to administer the server, so that a new one is refused.
_DESCRIBES_OBJECTS = re.compile(
    r"pg_(get_(\w*def|expr|function_\w+|serial_sequence|userbyid|keywords)|\w+_size|\w+_is_visible|has_role"
    r"|partition_\w+|is_in_recovery|postmaster_start_time|encoding_to_char)"
    r"|to_reg\w+|has_\w+_privilege|(col|obj|shobj)_description|format_type|oidvectortypes|row_security_active"
    r"|current_(setting|query|schemas)|(record|array|domain|enum|range|multirange)_in|_pg_\w+"
    r"|reg(class|type|proc|procedure|namespace|role|oper|operator)(in|out)?"
)
_UNSAFE = {
    "reads or writes files or large objects": (
        r"lo_(import|export|open|get|put|creat|create|unlink|from_bytea|truncate(64)?)|loread|lowrite"
        r"|get_raw_page|bt_(metap|(multi_)?page_(items|stats))|read_(csv|parquet|json|text|blob)"
    ),
    "reaches another server": (
        r"dblink(_\w+)?|postgres_fdw_\w+|http(_(get|post|put|patch|delete|head))?|(table_import_from|query_export_to)_s3"
    ),
    "runs SQL that is given as text": (
        r"(query|cursor|table|schema|database)_to_xml\w*|ts_(stat|rewrite)|crosstab\d?|connectby|xpath_table"
    ),
    "changes the session or the database": (
        r"set_config|setseed|nextval|setval|brin_(de)?summarize_\w+|gin_clean_pending_list|heap_force_\w+"
        r"|autoprewarm_\w+"
    ),
    "administers the server, its files or its sessions": r"pg_\w+|pgstat(tuple|index)\w*|pgrowlocks",
}
_UNSAFE_PATTERNS = {cause: re.compile(pattern) for cause, pattern in _UNSAFE.items()}

SECRET_VIEWS = frozenset(
    {"pg_authid", "pg_shadow", "pg_user_mapping", "pg_user_mappings", "user_mapping_options", "_pg_user_mappings"}
    | {"pg_subscription", "pg_hba_file_rules", "pg_ident_file_mappings", "pg_file_settings", "pg_largeobject"}
)
"""They show passwords, or the server's files."""

SESSION_VIEWS = frozenset({"pg_stat_activity", "pg_stat_statements", "pg_stat_monitor"})
"""They show other people's queries."""


def called_names(tokens: list[Token], table_ends: Collection[int]) -> Iterator[str]:
    """Every name that may be a function's: Postgres also reads `x.f` as `f(x)`. `table_ends` are where tables' end."""
    for position, token in enumerate(tokens):
        if (name := token.name) and token.end not in table_ends:
            following = keyword_at(tokens, position + 1)
            if following == "(" or (keyword_at(tokens, position - 1) == "." and not _is_qualifier(tokens, position)):
                yield name


def _is_qualifier(tokens: list[Token], position: int) -> bool:
    """As `t` in `schema.t.column`, but not `f` in `(x).f.g`."""
    if keyword_at(tokens, position + 1) != ".":
        return False
    while keyword_at(tokens, position - 1) == ".":
        position -= 2
    return position >= 0 and tokens[position].name is not None


def why_unsafe(function: str) -> str | None:
    if _HARMLESS.fullmatch(function) or describes_objects(function):
        return None
    return next((cause for cause, pattern in _UNSAFE_PATTERNS.items() if pattern.fullmatch(function)), None)


def describes_objects(function: str) -> bool:
    """Whether it can tell of any table, or of the statement as it was rewritten."""
    return bool(_DESCRIBES_OBJECTS.fullmatch(function)) and not _HARMLESS.fullmatch(function)
