"""One loading of a table: where it goes, the settings for its file, and what is learned on the way."""

import glob
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

import duckdb

from tacit.config.embedded import EmbeddedSection, FileSection
from tacit.connectors.embedded.session import QueryDeadline
from tacit.connectors.embedded.source import TableSource, relative_name
from tacit.connectors.engine import DeclaredForeignKey
from tacit.sql.quoting import literal
from tacit.textfile import path_text

_MOST_EXAMPLES = 5


@dataclass
class LoadedFacts:
    """Notes say what was left out or assumed. Comments and keys are the file's own."""

    notes: list[str] = field(default_factory=list)
    column_notes: dict[str, str] = field(default_factory=dict)
    comment: str | None = None
    column_comments: dict[str, str] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    primary_key: tuple[str, ...] = ()
    foreign_keys: list[DeclaredForeignKey] = field(default_factory=list)


@dataclass(frozen=True)
class LoadJob:
    """A reader creates the table `target` through `db`, and may write to the folder `scratch`."""

    db: duckdb.DuckDBPyConnection
    source: TableSource
    target: str
    scratch: Path
    settings: EmbeddedSection
    options: FileSection
    stop: QueryDeadline
    facts: LoadedFacts = field(default_factory=LoadedFacts)

    def note(self, text: str) -> None:
        if text not in self.facts.notes:
            self.facts.notes.append(text)

    def note_parts(self) -> None:
        source = self.source
        if len(source.files) > 1:
            folder = source.path if source.path.is_dir() else source.path.parent
            names = [relative_name(file, folder) for file in source.files]
            self.note(f"Made of {len(names):,} files: {some_of(names)}.")

    def partitions(self, file: Path) -> dict[str, str]:
        """The columns that a part's folders give, as in `year=2025/part-0.csv`."""
        folders = file.relative_to(self.source.path).parts[:-1] if file.is_relative_to(self.source.path) else ()
        pairs = (path_text(folder).split("=", 1) for folder in folders if "=" in folder)
        return {key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}


def options_for(source: TableSource, settings: EmbeddedSection) -> FileSection:
    """Where several entries of `embedded.files` match, a later one's keys win."""
    given = [entry.model_dump(exclude_unset=True) for key, entry in settings.files.items() if matches(key, source)]
    return FileSection(**{key: value for entry in given for key, value in entry.items()})


def matches(pattern: str, source: TableSource) -> bool:
    name = source.name
    spellings = (source.file_name, path_text(source.path.name), str(name), f"{name.schema}.{name.table}", name.table)
    return any(text.lower() == pattern.lower() or fnmatchcase(text.lower(), pattern.lower()) for text in spellings)


def some_of(items: list[str], count: int | None = None) -> str:
    """The first few, and how many more there are of `count`."""
    shown = items[:_MOST_EXAMPLES]
    more = (count or len(items)) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def path_sql(path: Path) -> str:
    # DuckDB takes every path as a pattern.
    return literal(glob.escape(path_text(path)))
