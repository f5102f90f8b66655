"""Names of things: tables, DataHub URNs and `mcp:` references."""

import re
import unicodedata
from typing import NamedTuple

PAGE_PREFIX = "mcp:knowledge_page:"
INSIGHT_PREFIX = "mcp:insight:"
MEMORY_PREFIX = "mcp:memory:"
FACT_PREFIXES = (INSIGHT_PREFIX, MEMORY_PREFIX)
CALL_PREFIX = "mcp:call:"
CONNECTION_PREFIX = "mcp:connection:"
ENDPOINT_PREFIX = "mcp:endpoint:"
DATASET_PREFIX = "urn:li:dataset:"

TABLE_FILE = re.compile(
    r"\.(?:[ct]sv(?:\.gz|\.zip)?|(?:(?:snappy|zstd|gz|gzip)\.)?parquet|(?:jsonl?|ndjson)(?:\.gz)?|xls[xmb]?|ods)(?!\.?\w)",
    re.IGNORECASE,
)
"""The extension of a file that a data folder serves as a table."""

_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),(.+),\s*([A-Za-z_]+)\)", re.DOTALL)
_URN = re.compile(r"urn:li:([A-Za-z]+):(.+)", re.DOTALL)
_MCP = re.compile(r"mcp:([a-z_]+):(.+)", re.DOTALL)
_PLAIN_IDENTIFIER = re.compile(r"[a-z_][a-z0-9_]*")
# What names a table or column only in quotes: Trino's reserved words, then those that sqlglot and Postgres add.
_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """alter and as between by case cast constraint create cross cube current_catalog current_date current_path
        current_role current_schema current_time current_timestamp current_user deallocate delete describe distinct
        drop else end escape except execute exists extract false for from full group grouping having in inner insert
        intersect into is join json_array json_exists json_object json_query json_table json_value left like listagg
        localtime localtimestamp natural normalize not null on or order outer prepare recursive right rollup select
        skip table then trim true uescape union unnest using values when where with
        all any connect_by_root fetch glob grant ilike lateral match_recognize notnull partitioned_by regexp returning
        revoke rlike rollback tablesample uncache xor
        analyse analyze array asc asymmetric authorization binary both check collate collation column concurrently
        default deferrable desc do foreign freeze initially isnull leading limit offset only overlaps placing primary
        references session_user similar some symmetric system_user to trailing unique user variadic verbose window""",
    )
)


def quote_identifier(name: str) -> str:
    """The name as SQL, quoted only where an engine needs that."""
    if _PLAIN_IDENTIFIER.fullmatch(name) and name not in _RESERVED:
        return name
    return '"' + name.replace('"', '""') + '"'


def plain_name(name: str) -> str:
    """The name of the table or schema that a file or folder makes: `Q3 Sales (final)` is `q3_sales_final`."""
    folded = unicodedata.normalize("NFC", name).lower()
    kept = "".join(char if char == "_" or unicodedata.category(char)[0] in "LMN" else " " for char in folded)
    return "_".join(kept.split()) or "unnamed"


def table_file_stem(name: str) -> str | None:
    """A file's name less its extension; None unless that is a table's."""
    return next((name[: found.start()] for found in TABLE_FILE.finditer(name) if found.end() == len(name)), None)


class TableName(NamedTuple):
    """A fully qualified table. Its parts are in lower case, however the engine spells them."""

    catalog: str
    schema: str
    table: str

    def __str__(self) -> str:
        return ".".join(self)

    @property
    def sql(self) -> str:
        return ".".join(quote_identifier(part) for part in self)


class DatasetUrn(NamedTuple):
    platform: str
    name: str
    env: str = "PROD"

    def __str__(self) -> str:
        return f"urn:li:dataset:(urn:li:dataPlatform:{self.platform},{self.name},{self.env})"


def parse_dataset_urn(text: str) -> DatasetUrn | None:
    """The name lies between the first and the last comma, and may hold commas itself."""
    match = _DATASET.fullmatch(text.strip())
    return DatasetUrn(match[1].strip(), match[2].strip(), match[3]) if match else None


class Reference(NamedTuple):
    type: str
    id: str


def parse_urn(text: str) -> Reference | None:
    match = _URN.fullmatch(text.strip())
    return Reference(match[1], match[2]) if match else None


def parse_mcp_reference(text: str) -> Reference | None:
    match = _MCP.fullmatch(text.strip())
    return Reference(match[1], match[2]) if match else None


def entity_urn(kind: str, name: str) -> str:
    """`entity_urn("tag", "pii")` is `urn:li:tag:pii`."""
    return f"urn:li:{kind}:{name}"


def mcp_reference(type_: str, id_: str) -> str:
    return f"mcp:{type_}:{id_}"


def reference_parts(reference: str) -> tuple[str, str]:
    """The two halves of `mcp:connection:(kind,name)` or `mcp:endpoint:(name,operation)`."""
    parsed = parse_mcp_reference(reference)
    first, _, second = (parsed.id if parsed else "").removeprefix("(").removesuffix(")").partition(",")
    return first.strip(), second.strip()


def connection_reference(kind: str, name: str) -> str:
    return mcp_reference("connection", f"({kind},{name})")
