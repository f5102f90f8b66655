"""`tacit review`: the review queue, from a terminal."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from tacit.cli import review_view as view
from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, open_app

if TYPE_CHECKING:
    from tacit.access.caller import Caller
    from tacit.review.services import ReviewServices

commands = typer.Typer(help="Review what agents were taught: list, show, edit, approve, reject, apply and roll back.")

_SOURCE = "cli"
Id = Annotated[str, typer.Argument(help="An id, or enough of its start to be the only one.")]
Ids = Annotated[list[str], typer.Argument(help="Insight ids, or their starts.")]
Notes = Annotated[str, typer.Option("--notes", help="Your reason, kept with the decision.")]
State = Annotated[str, typer.Option(help="The state that show or --preview printed. Refuses if anything has changed.")]
Yaml = Annotated[str, typer.Option(help="As in a capture, written as JSON or YAML.", show_default=False)]
Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]


@dataclass(frozen=True)
class _Desk:
    review: ReviewServices
    caller: Caller

    def insight(self, start: str) -> str:
        return self.review.insights.completed(self.caller, start)


@commands.callback(invoke_without_command=True)
def review(
    context: typer.Context,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    context.obj = (home, config, data, db)
    if context.invoked_subcommand is None:
        list_insights(context)


def _at_a_desk(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a subcommand its desk, and the common flags, which may come before its name or after it."""

    def run(
        context: typer.Context,
        home: HomeOption = None,
        config: ConfigOption = None,
        data: DataOption = None,
        db: DbOption = None,
        **arguments: object,
    ) -> None:
        outer_home, outer_config, outer_data, outer_db = context.obj
        with open_app(home or outer_home, config or outer_config, data or outer_data, db or outer_db) as app:
            command(_Desk(app.review, app.core.personas.local), **arguments)

    context, *flags, _ = inspect.signature(run, eval_str=True).parameters.values()
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    vars(run)["__signature__"] = inspect.Signature([context, *own, *flags])
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run


@commands.command("list")
@_at_a_desk
def list_insights(
    desk: _Desk,
    status: Annotated[str, typer.Option(help="Statuses with commas between them, or `all`.")] = "pending,approved",
    table: Annotated[str, typer.Option(help="Only those filed on this table or URN.")] = "",
    limit: Limit = 50,
) -> None:
    """List what awaits review, oldest first."""
    from tacit.review.insights import InsightFilter

    wanted = InsightFilter(() if status == "all" else status.split(","), entity=table, oldest_first=True)
    view.queue(*desk.review.insights.browse(desk.caller, wanted, limit=limit))


@commands.command()
@_at_a_desk
def show(desk: _Desk, insight: Id) -> None:
    """Show an insight with its evidence, check, conflicts and history."""
    id_ = desk.insight(insight)
    view.insight(desk.review.insights.get(desk.caller, id_), desk.review.provenance.history(desk.caller, id_))


@commands.command()
@_at_a_desk
def edit(
    desk: _Desk,
    insight: Id,
    text: Annotated[str, typer.Option(help="Its new wording.")] = "",
    term: Annotated[str, typer.Option(help="The term that it defines.")] = "",
    definition: Yaml = "",
    check: Yaml = "",
    query: Yaml = "",
    suggested_actions: Yaml = "",
    table: Annotated[list[str] | None, typer.Option(help="File it on exactly these. Repeat for several.")] = None,
    supersedes: Annotated[str, typer.Option(help="An applied fact that it replaces.")] = "",
    keep: Annotated[list[str] | None, typer.Option(help="A part that still holds for the new wording.")] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A part to remove.")] = None,
    state: State = "",
) -> None:
    """Edit an insight. With new wording, a part that is neither given nor kept is withheld."""
    from tacit.text.output import without_empty
    from tacit.text.yaml_text import read_yaml
    from tacit.tools.memory import EditArguments

    parts = without_empty(definition=definition, check=check, query=query, suggested_actions=suggested_actions)
    given = without_empty(content=text, term=term, entity_urns=table, keep=keep, drop=drop)
    given |= {name: read_yaml(value) for name, value in parts.items()}
    given["supersedes"] = supersedes and desk.insight(supersedes)
    id_ = desk.insight(insight)
    desk.review.decisions.edit(desk.caller, id_, EditArguments.read(given), state=state, source=_SOURCE)
    view.insight(desk.review.insights.get(desk.caller, id_), desk.review.provenance.history(desk.caller, id_))


@commands.command()
@_at_a_desk
def approve(desk: _Desk, insights: Ids, notes: Notes = "", state: State = "") -> None:
    """Approve insights. Others are given them only once they are applied."""
    for id_ in [desk.insight(start) for start in insights]:
        desk.review.decisions.approve(desk.caller, id_, notes, state=state, source=_SOURCE)
        console.print(f"Approved {id_}. Share it with: tacit review apply {id_[:8]}")


@commands.command()
@_at_a_desk
def reject(desk: _Desk, insights: Ids, notes: Notes = "", state: State = "") -> None:
    """Reject insights."""
    for id_ in [desk.insight(start) for start in insights]:
        desk.review.decisions.reject(desk.caller, id_, notes, state=state, source=_SOURCE)
        console.print(f"Rejected {id_}.")


@commands.command()
@_at_a_desk
def apply(
    desk: _Desk,
    insights: Annotated[list[str] | None, typer.Argument(help="Insight ids, or their starts.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Apply all that awaits review.")] = False,
    table: Annotated[str, typer.Option(help="Add it to this table's description.")] = "",
    page: Annotated[str, typer.Option(help="Add it to the page with this slug, which may be new.")] = "",
    replacing: Annotated[bool, typer.Option("--replace", help="Put it in place of the text that is there.")] = False,
    keep_both: Annotated[
        bool, typer.Option("--keep-both", help="Keep an applied definition that it conflicts with.")
    ] = False,
    override: Annotated[str, typer.Option(help="Your reason for applying a claim that fails its check.")] = "",
    preview: Annotated[bool, typer.Option("--preview", help="Show the change without making it.")] = False,
    notes: Notes = "",
    state: State = "",
) -> None:
    """Approve insights and share them: where you say, or else where each best fits."""
    from tacit.review.bulk import apply_each
    from tacit.review.promotion import OutdatedPreview, Promotion

    if table and page:
        raise typer.BadParameter("give --table or --page, not both")
    if every == bool(insights):
        raise typer.BadParameter("give ids or --all")

    def propose(id_: str) -> Promotion:
        promotion = desk.review.proposals.propose(desk.caller, id_, entity=table, slug=page)
        return replace(promotion, replace=replacing, keep_both=keep_both, override=override, review_notes=notes)

    ids = desk.review.insights.waiting_ids(desk.caller) if every else [desk.insight(start) for start in insights or ()]
    if every or len(ids) > 1:
        if preview or state or replacing:
            raise typer.BadParameter("--preview, --state and --replace take one insight")
        refusals = apply_each(desk.review, desk.caller, dict.fromkeys(ids, ""), propose, _SOURCE)
        view.applied_in_bulk(len(set(ids)), refusals)
        raise typer.Exit(1 if refusals else 0)
    promotion = propose(ids[0])
    if preview:
        view.preview(desk.review.promoter.preview(desk.caller, promotion))
        return
    try:
        view.applied(desk.review.promoter.apply(desk.caller, replace(promotion, state=state), source=_SOURCE))
    except OutdatedPreview as outdated:
        view.preview(outdated.current)
        raise


@commands.command()
@_at_a_desk
def retract(desk: _Desk, insights: Ids, notes: Notes = "", state: State = "") -> None:
    """Take facts out of search, context and every place they were promoted to."""
    ids = [desk.insight(start) for start in insights]
    places = desk.review.reversal.retract(desk.caller, ids, notes, state=state, source=_SOURCE)
    console.print(f"Retracted {', '.join(ids)}.", *(f"Removed from {place}" for place in places), sep="\n")


@commands.command()
@_at_a_desk
def changesets(desk: _Desk, limit: Limit = 20) -> None:
    """List what has been applied, newest first."""
    from tacit.review.changesets import ChangesetFilter

    view.changesets(*desk.review.changesets.browse(desk.caller, ChangesetFilter(), limit=limit))


@commands.command()
@_at_a_desk
def rollback(desk: _Desk, changeset: Id) -> None:
    """Undo a changeset. Its insights return to review."""
    id_ = desk.review.changesets.completed(desk.caller, changeset)
    undone = desk.review.reversal.rollback(desk.caller, id_, source=_SOURCE)
    console.print(f"Rolled back {id_}. Insights returned to review: {len(undone.returned)}.")
