"""Tells the parts of one table from files that merely lie together."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path

from tacit.connectors.embedded.source import FileKind, Stamp, UnreadableFile, stamp_of
from tacit.references import plain_name, table_file_stem

_KINDS: dict[str, FileKind] = {
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz"), "json"),
    ".parquet": "parquet",
}
# As Spark, Hive, Trino, DuckDB, Snowflake, Redshift and BigQuery name them.
_PART = re.compile(r"part[-_.]?\d.*|data(?:_\d+)+|000[\d_]*(?:_part_\d+)?|[0-9a-f-]{32,}(?:-\d+)?", re.IGNORECASE)
_PARQUET_PART = re.compile(r"part[-_.].*|[\d_]+_\d+", re.IGNORECASE)
_NUMBERED = re.compile(
    r"(.+?)[-_. ]+\(?(?:(?:part|chunk)[-_ ]?\d+(?:[-_ ]?of[-_ ]?\d+)?|\d+[-_ ]?of[-_ ]?\d+|0000\d+)\)?", re.IGNORECASE
)
_AFTER_FOLDER = re.compile(r"(.+?)[-_. ]+(?:(?:part|chunk)[-_ ]?\d+|\d{1,3}|0\d+)", re.IGNORECASE)


def plain_kind(path: Path) -> FileKind | None:
    """The kind of a file that holds one table, or a part of one."""
    name = path.name.lower()
    found = next((kind for ending, kind in _KINDS.items() if name.endswith(ending)), None)
    return found if found and table_file_stem(name) else None


def folder_parts(folder: Path, files: list[Path], whole: Container[Path], *, is_top: bool) -> list[Path]:
    """The files that make this folder one table, if it is one. A folder at the top is a schema unless it plainly is."""
    if any(file in whole for file in files):
        return []
    # Exports keep their metadata in JSON files beside the parts.
    parts = [file for file in files if plain_kind(file) in ("csv", "parquet")]
    parts = parts or [file for file in files if plain_kind(file) and not file.name.startswith("_")]
    kinds = {plain_kind(file) for file in parts}
    if len(kinds) != 1:
        return []
    is_parquet = kinds == {"parquet"}
    shapes = {_shape(folder, file, is_parquet) for file in parts}
    if shapes == {""} or (_are_named_after(folder, parts) and _same_columns(parts)):
        return parts
    is_partitioned = all("=" in file.parts[len(folder.parts)] and file.parent != folder for file in parts)
    if not (is_partitioned or table_file_stem(folder.name) or (is_parquet and not is_top)):
        return []
    return parts if len({re.sub(r"\d+", "", shape) for shape in shapes}) == 1 or _same_columns(parts) else []


def numbered_parts(files: list[Path]) -> Iterator[tuple[str, FileKind, list[Path]]]:
    """Files such as `orders_part1.csv` and `orders_part2.csv` that have the same columns, with their common name."""
    groups: dict[tuple[str, FileKind], list[Path]] = {}
    for file in files:
        if (kind := plain_kind(file)) and (numbered := _NUMBERED.fullmatch(table_file_stem(file.name) or "")):
            groups.setdefault((numbered[1], kind), []).append(file)
    for (stem, kind), parts in groups.items():
        if len(parts) > 1 and (kind == "json" or _same_columns(parts)):
            yield stem, kind, parts


def _shape(folder: Path, file: Path, is_parquet: bool) -> str:
    """What is left of a file's path in the folder without its partitions and its number as a part."""
    *between, name = file.parts[len(folder.parts) :]
    stem = table_file_stem(name) or ""
    is_part = _PART.fullmatch(stem) or (is_parquet and _PARQUET_PART.fullmatch(stem))
    return "/".join([*(part for part in between if "=" not in part), "" if is_part else stem])


def _are_named_after(folder: Path, files: list[Path]) -> bool:
    """`orders/orders_1.csv` and `orders/orders_2.csv`, but not `orders/orders_2025.csv`."""
    numbered = [_AFTER_FOLDER.fullmatch(table_file_stem(file.name) or "") for file in files]
    stems = {plain_name(match[1]) if match else None for match in numbered}
    return len(files) > 1 and stems == {plain_name(folder.name)} and all(file.parent == folder for file in files)


def _same_columns(files: list[Path]) -> bool:
    found = {_columns(file, stamp_of(file)) for file in files}
    return len(found) == 1 and None not in found


@lru_cache(maxsize=65_536)
def _columns(file: Path, stamp: Stamp) -> frozenset[str] | None:
    from tacit.connectors.embedded.formats.loading import column_titles

    try:
        return frozenset(title.lower() for title in column_titles(file, plain_kind(file)))
    except UnreadableFile:
        return None
