"""`tacit eval` and its subcommands."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors
from tacit.errors import InvalidArguments
from tacit.evals.plan import AgentName, Plan, StudyName

commands = typer.Typer()

_LISTS = ("profiles", "sizes", "only", "without")


def _panel(title: str) -> Callable[..., Any]:
    return lambda help, **more: typer.Option(help=help, rich_help_panel=title, **more)


_study, _own, _agent = _panel("Study"), _panel("Your own questions"), _panel("Agent")

RunFolder = Annotated[Path, typer.Argument(help="The folder of a saved run.")]
KeyOption = Annotated[str | None, _own("The key that attempts use, with --url.", envvar="TACIT_API_KEY")]
AdminKeyOption = Annotated[str | None, _own("A key that may read the audit log.", envvar="TACIT_ADMIN_KEY")]
MaxCostOption = Annotated[float | None, _agent("Stop when the run has cost this many dollars.")]


@commands.callback(invoke_without_command=True)
def evaluate(
    context: typer.Context,
    study: Annotated[StudyName | None, _study("Default: ablation.")] = None,
    seed: Annotated[int | None, _study("Seeds the world and the bootstrap. Default: 1.")] = None,
    repeats: Annotated[int | None, typer.Option("--repeats", "-k", help="Tries at each task. Default: 1.")] = None,
    profiles: Annotated[list[str] | None, _study("For the ablation. Default: a0,a1,a2,a3.")] = None,
    sizes: Annotated[list[str] | None, _study("Pages in the graph study's wikis. Default: 50,500,5000.")] = None,
    only: Annotated[list[str] | None, _study("Ids, suites or traps of the tasks to ask; globs allowed.")] = None,
    without: Annotated[
        list[str] | None, _study("Switch off: passages, deep-fetch, suggested-edges, warnings, withholding.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Exit with 1 if the score is under this, from 0 to 1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: a new one in ./tacit-eval.")] = None,
    tasks: Annotated[Path | None, _own("Questions, in YAML or JSON Lines.")] = None,
    facts: Annotated[Path | None, _own("YAML that gives the phrases of each named fact or trap.")] = None,
    catalog: Annotated[Path | None, _own("A catalog file to load into a scratch home.")] = None,
    pages: Annotated[Path | None, _own("Pages to load into a scratch home.")] = None,
    url: Annotated[str | None, _own("Ask a server that is already running.")] = None,
    key: KeyOption = None,
    admin_key: AdminKeyOption = None,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    agent: Annotated[AgentName | None, _agent("Default: delivery, which needs no model.")] = None,
    model: Annotated[str | None, _agent("The model's name.")] = None,
    base_url: Annotated[str | None, _agent("Another endpoint for the anthropic or openai agent.")] = None,
    recording: Annotated[Path | None, _agent("The calls to replay, such as a run's transcripts.jsonl.")] = None,
    port: Annotated[int | None, _agent("Where the external agent's exam is served. Default: a free port.")] = None,
    budget: Annotated[int | None, _agent("Tool calls for each attempt. Default: the task's own.")] = None,
    max_cost: MaxCostOption = None,
    input_price: Annotated[float | None, _agent("Dollars for a million input tokens.")] = None,
    output_price: Annotated[float | None, _agent("Dollars for a million output tokens.")] = None,
) -> None:
    """Measure what the layer delivers, or how well an agent answers with it."""
    given = {name: value for name, value in locals().items() if name in Plan.model_fields and value is not None}
    if context.invoked_subcommand:
        if given.keys() - {"config"} or out:
            raise InvalidArguments(f"Options go after `{context.invoked_subcommand}`, which takes only its own.")
        return
    from tacit.cli.eval_view import conduct
    from tacit.evals.harness import Keys, open_harness

    plan = _plan(given)
    if plan.home and not plan.tasks:
        errors.print(f"Studies run in a scratch home, so {plan.home} is left as it is.")
    with open_harness(plan, Keys(key, admin_key)) as harness:
        conduct(harness, harness.start(out))


def _plan(given: dict[str, Any]) -> Plan:
    from pydantic import ValidationError

    from tacit.evals.task_files import describe

    for name, value in given.items():
        if name in _LISTS:
            given[name] = [part.strip() for item in value for part in str(item).split(",") if part.strip()]
        elif isinstance(value, Path):
            given[name] = value.expanduser().resolve()
    try:
        return Plan.model_validate(given)
    except ValidationError as error:
        raise InvalidArguments(f"{describe(error)}.", hint="See `tacit eval --help`.") from error


@commands.command()
def resume(
    folder: RunFolder, max_cost: MaxCostOption = None, key: KeyOption = None, admin_key: AdminKeyOption = None
) -> None:
    """Make the attempts that a run lost or never reached."""
    from tacit.cli.eval_view import conduct
    from tacit.evals.harness import Keys, open_harness
    from tacit.evals.runs import Run

    run = Run.load(folder)
    plan = _plan(run.manifest.plan.model_dump() | ({} if max_cost is None else {"max_cost": max_cost}))
    with open_harness(plan, Keys(key, admin_key)) as harness:
        harness.check_continues(run)
        run.amend(plan=plan)
        conduct(harness, run)


@commands.command()
def report(
    folder: Annotated[Path | None, typer.Argument(help="Default: the latest run in ./tacit-eval.")] = None,
) -> None:
    """Rebuild a run's tables and HTML page from its saved files."""
    from tacit.cli.eval_view import publish
    from tacit.evals.runs import Run, latest_run

    publish(Run.load(folder or latest_run()))


@commands.command()
def compare(before: RunFolder, after: RunFolder) -> None:
    """Paired differences between two runs of one agent, such as with and without a switch."""
    from tacit.cli.eval_view import show
    from tacit.evals.report.tables import comparison
    from tacit.evals.runs import Run

    show(comparison(Run.load(before), Run.load(after)))


@commands.command()
def world(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same company.")] = 1,
) -> None:
    """Write out the generated company: its data, catalog, pages and tasks."""
    from tacit.evals.task_files import write_tasks
    from tacit.evals.worlds.company import generate_company

    company = generate_company(seed)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InvalidArguments(f"{folder} is not empty.", hint="Name a new folder.")
        files = company.write(folder)
        write_tasks([task for task in company.tasks if task.suite != "taught"], folder / "tasks.yaml")
    except OSError as error:
        raise InvalidArguments(f"Cannot write to {folder}: {error.strerror}.", hint="Name another folder.") from error
    flags = {"--tasks": folder / "tasks.yaml", "--data": files.data, "--catalog": files.catalog, "--pages": files.pages}
    console.print("Measure it as you would your own:")
    console.print(shlex.join(["tacit", "eval", *(str(word) for flag in flags.items() for word in flag)]))
