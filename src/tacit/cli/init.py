"""`tacit init`."""

import shlex
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from tacit.cli.common import console
from tacit.errors import InvalidArguments


def init(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("tacit.yaml")) -> None:
    """Write a commented config file to start from."""
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write((resources.files("tacit.config") / "example.yaml").read_text(encoding="utf-8"))
    except OSError as error:
        raise InvalidArguments(f"Cannot write {file}: {error.strerror}.", hint="Name a new file.") from error
    console.print(f"Wrote {file}. Edit it, then run: tacit doctor --config {shlex.quote(str(file))}")
