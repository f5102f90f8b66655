"""Lists catalogs, schemas or tables, whichever level the names given turn out to be at."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from tacit.errors import NotFound, TacitError, ToolCall
from tacit.query.names import NameFinder
from tacit.text.nearest import nearest
from tacit.text.words import squash
from tacit.tools.base import Call

Found = tuple[dict[str, Any], list[str]]

_GLOB_OF_LIKE = {"%": "*", "_": "?", "\\%": "%", "\\_": "_", "[": "[[]"}


class Browser:
    def __init__(self, call: Call, finder: NameFinder, named_connection: str) -> None:
        self._call = call
        self._finder = finder
        self._directory = finder.directory
        self._on_connection = {"connection": call.connection} if named_connection else {}

    def names(self, parts: Sequence[str], pattern: str, *, is_schema: bool) -> Found:
        """The level and scope, and the names in it. `is_schema`: the one part was given as a schema."""
        if not parts:
            return self._across(pattern, None) if pattern else ({"level": "catalogs"}, self._directory.catalogs())
        if len(parts) == 1:
            return self._under_one_name(parts[0], pattern, is_schema)
        if len(parts) == 2 and (found := self._tables(parts[0], parts[1], pattern)):
            return found
        raise self._missing(parts, pattern)

    def _under_one_name(self, name: str, pattern: str, is_schema: bool) -> Found:
        default = self._directory.default_catalog
        if is_schema and default and (found := self._tables(default, name, pattern)):
            return found
        if (schemas := self._directory.schemas(name)) is not None:
            if is_schema:
                self._call.note_resolved(f"{name} is a catalog, not a schema")
            return self._across(pattern, name) if pattern else ({"level": "schemas", "catalog": name}, schemas)
        homes = self._finder.schemas_named(name)
        if len(homes) == 1 and (found := self._tables(*homes[0], pattern)):
            self._call.note_resolved(f"read {name} as the schema {'.'.join(homes[0])}")
            return found
        if not homes and squash(name) == squash(self._call.connection or ""):
            self._call.note_resolved(f"{name} is the connection, not a catalog")
            return self.names((), pattern, is_schema=False)
        raise self._missing([name], pattern)

    def _tables(self, catalog: str, schema: str, pattern: str) -> Found | None:
        names = self._directory.tables(catalog, schema)
        if names is None:
            return None
        scope = {"level": "tables", "catalog": catalog, "schema": schema}
        return (scope | {"pattern": pattern}, self._like(pattern, {n: n for n in names})) if pattern else (scope, names)

    def _across(self, pattern: str, catalog: str | None) -> Found:
        """With no schema to look in, the tables of every schema are searched, and named in full."""
        tables = {str(name): name.table for name in self._finder.all_tables if catalog in (None, name.catalog)}
        scope = {"level": "tables", **({"catalog": catalog} if catalog else {}), "pattern": pattern}
        if missed := [name for name in self._finder.incomplete_catalogs if catalog in (None, name)]:
            scope["incomplete"] = f"Not all of {', '.join(missed)} could be searched; give a catalog and a schema."
        return scope, self._like(pattern, tables)

    def _like(self, pattern: str, tables: dict[str, str]) -> list[str]:
        """`tables` maps each name as it is shown to its last part."""
        glob = re.sub(r"\\?[%_]|\[", lambda match: _GLOB_OF_LIKE[match[0]], pattern.lower())
        found = [shown for shown, short in tables.items() if fnmatchcase(short, glob) or fnmatchcase(shown, glob)]
        if found or "*" in glob:
            return found
        if found := [shown for shown in tables if fnmatchcase(shown, f"*{glob}*")]:
            self._call.note_resolved(f"read pattern {pattern} as %{pattern}%")
        return found

    def _missing(self, parts: Sequence[str], pattern: str) -> TacitError:
        what, tool = "Catalog" if len(parts) == 1 else "Schema", self._directory.connection.tool
        error = self._finder.not_found(NotFound, f"{what} '{'.'.join(parts)[:200]}'")
        kept = self._on_connection | ({"pattern": pattern} if pattern else {})
        if table := next((name for name in self._finder.all_tables if name[-len(parts) :] == tuple(parts)), None):
            error.hint = f"{table} is a table."
            error.retry = ToolCall(tool("describe_table"), {"table": table.sql, **self._on_connection})
            return error
        catalogs = self._directory.catalogs()
        close = parts[0] if parts[0] in catalogs else next(iter(nearest(parts[0], catalogs)), None)
        schemas = self._finder.nearest_schemas(parts)
        if schemas and (len(parts) > 1 or not close):
            error.hint = f"Did you mean {', '.join('.'.join(scope) for scope in schemas[:5])}?"
            error.retry = ToolCall(tool("browse"), {"catalog": schemas[0][0], "schema": schemas[0][1], **kept})
        else:
            inside = self._directory.schemas(close) if close == parts[0] else None
            error.hint = f"The {'schemas' if inside else 'catalogs'} are: {', '.join((inside or catalogs)[:30])}."
            error.retry = ToolCall(tool("browse"), ({"catalog": close} if close else {}) | kept)
        return error
