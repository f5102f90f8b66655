"""The checks that run on results, applied to a script that is not run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tacit.access.caller import Caller
from tacit.enrichment.inspector import Inspector
from tacit.enrichment.knowledge import ContextNotices
from tacit.errors import InvalidArguments
from tacit.query.statements import SqlService
from tacit.sql.dialect import Dialect


@dataclass(frozen=True)
class Linted:
    """One statement. `problems` say why it was not checked in full."""

    line: int
    warnings: Sequence[dict[str, Any]] = ()
    problems: Sequence[str] = ()


def lint_script(
    service: SqlService, inspector: Inspector, caller: Caller, connection: str | None, script: str
) -> Iterator[Linted]:
    created: set[str] = set()
    for line, sql in _statements(script, service.dialect_of(caller, connection)):
        notes = ContextNotices()
        try:
            inspection = inspector.inspect(caller, service.prepare(caller, sql, connection), notes, check=True)
        except InvalidArguments as error:
            yield Linted(line, problems=[str(error)])
            continue
        # A table that the script itself creates is no gap in the catalog.
        if sql[:6].upper() == "CREATE" and inspection.unknown:
            created.add(str(inspection.unknown[0]))
        unknown = [name for name in map(str, inspection.unknown) if name not in created]
        gaps = [f"The catalog has nothing on {', '.join(unknown)}."] if unknown else []
        yield Linted(line, inspection.checked.warnings, notes.sentences + gaps)


def _statements(script: str, dialect: Dialect) -> Iterator[tuple[int, str]]:
    """Each statement with the line it starts on."""
    tokens = [token for token in dialect.tokenize(script) if token.kind != "comment"]
    line, position = 1, 0
    for is_terminator, group in groupby(tokens, key=lambda token: token.text == ";"):
        if not is_terminator:
            statement = list(group)
            line += script.count("\n", position, statement[0].start)
            position = statement[0].start
            yield line, script[position : statement[-1].end]
