"""The `tacit` command. A subcommand's module loads only when it is asked for, which keeps start-up quick."""

import gc
import importlib
import io
import logging
import sys
from typing import Annotated

import typer

from tacit import __version__
from tacit.cli.common import errors
from tacit.errors import TacitError

# Each command's module and attribute. The attribute is a function, or a Typer group.
COMMANDS = {
    "demo": "demo:demo",
    "serve": "serve:serve",
    "connect": "connect:connect",
    "call": "call:call",
    "import pages": "pages:import_pages",
    "import catalog": "import_catalog:import_catalog",
    "import queries": "import_queries:import_queries",
    "import api": "import_api:import_api",
    "import knowledge": "knowledge:import_knowledge",
    "export knowledge": "knowledge:export_knowledge",
    "export pages": "pages:export_pages",
    "sync": "sync:sync",
    "review": "review:commands",
    "check": "check:check",
    "lint": "lint:lint",
    "eval": "eval:commands",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "keys": "keys:commands",
    "backup": "backup:backup",
    "restore": "backup:restore",
}
_GROUPS = {
    "import": "Load pages, knowledge, a catalog, past queries or an API.",
    "export": "Write out what Tacit holds.",
}
# At the default of 700 the garbage collector walks the modules being loaded, or a result's rows, many times over.
NEW_OBJECTS_PER_COLLECTION = 20_000


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tacit {__version__}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tacit gives AI agents the facts they need to answer data questions correctly."""


def build_cli(words: list[str]) -> typer.Typer:
    """The commands that `words` can lead to: all of them, unless they begin with one."""
    cli = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    groups: dict[str, typer.Typer] = {}
    named = [name for name in COMMANDS if name.split() == words[: len(name.split())]]
    for name in named or COMMANDS:
        module, attribute = COMMANDS[name].split(":")
        command = getattr(importlib.import_module(f"tacit.cli.{module}"), attribute)
        group, _, last = name.rpartition(" ")
        if group and group not in groups:
            groups[group] = typer.Typer(help=_GROUPS[group], no_args_is_help=True)
            cli.add_typer(groups[group], name=group)
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=last)
        else:
            groups.get(group, cli).command(last)(command)
    return cli


def main() -> None:
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a character gets an escape for it, not a crash.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    try:
        build_cli(sys.argv[1:])(prog_name="tacit")
    except TacitError as error:
        errors.print(f"Error: {error.message}", style="red")
        if error.hint:
            errors.print(error.hint)
        sys.exit(1)
    except OSError as error:
        if error.filename is None:
            raise
        errors.print(f"Error: Cannot use {error.filename}: {error.strerror}.", style="red")
        errors.print("Check that its folder can be written and has room. Every command may write to the home folder.")
        sys.exit(1)
