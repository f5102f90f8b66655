"""`tacit lint`: the warnings that results carry, for SQL files."""

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app
from tacit.errors import TacitError
from tacit.textfile import decode_text, read_text

if TYPE_CHECKING:
    from tacit.enrichment.lint import Linted

_MAX_FILE_BYTES = 5_000_000
_WARNED, _NOT_CHECKED = 1, 2


def lint(
    files: Annotated[list[Path], typer.Argument(help="SQL files, or - for standard input.")],
    connection: Annotated[str | None, typer.Option(help="The connection that the statements are for.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each finding.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Check SQL against what is known, without running it. Exit 1 on a warning, 2 if something went unchecked."""
    from tacit.enrichment.lint import lint_script

    results: list[Linted] = []
    try:
        scripts = {path: _read(path) for path in files}
        with open_app(home, config, data, db) as app:
            app.catalog.index_data_folder()
            caller = app.core.personas.local
            for path, script in scripts.items():
                for linted in lint_script(app.query.sql, app.enricher.inspector, caller, connection, script):
                    (_print_json if as_json else _print_text)(path, linted)
                    results.append(linted)
    except TacitError as error:
        errors.print(f"Error: {error}", style="red")
        raise typer.Exit(_NOT_CHECKED) from error
    warnings = sum(len(linted.warnings) for linted in results)
    unchecked = sum(bool(linted.problems) for linted in results)
    errors.print(f"Statements: {len(results)}. Warnings: {warnings}. Not fully checked: {unchecked}.")
    raise typer.Exit(_WARNED if warnings else _NOT_CHECKED if unchecked else 0)


def _read(path: Path) -> str:
    if str(path) == "-":
        return decode_text(sys.stdin.buffer.read(), "standard input")
    return read_text(path, max_bytes=_MAX_FILE_BYTES)


def _print_text(path: Path, linted: "Linted") -> None:
    for warning in linted.warnings:
        console.print(f"{path}:{linted.line}: {warning['code']}: {warning['message']}", style="yellow")
        console.print(f"  evidence: {warning['evidence']}")
        for key in ("definition", "corrected_sql"):
            if key in warning:
                console.print(f"  {key.replace('_sql', '')}:\n{textwrap.indent(warning[key], '    ')}")
    for problem in linted.problems:
        console.print(f"{path}:{linted.line}: unchecked: {problem}")


def _print_json(path: Path, linted: "Linted") -> None:
    for finding in [*linted.warnings, *({"code": "unchecked", "message": problem} for problem in linted.problems)]:
        print(json.dumps({"file": str(path), "line": linted.line, **finding}, ensure_ascii=False))
