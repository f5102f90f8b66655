"""`memory_capture` and `memory_manage`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationError, model_validator

from tacit.errors import InvalidArguments, MissingArgument, ToolCall
from tacit.memory.model import Fact, Kind, Status
from tacit.memory.stated import Part
from tacit.text.output import json_size, without_empty
from tacit.tools.base import Arguments, Call, Pageable, Result, tool

if TYPE_CHECKING:
    from tacit.config import Settings
    from tacit.memory.capture import Captured
    from tacit.memory.editing import FactEdit
    from tacit.memory.services import MemoryServices
    from tacit.review.neighbours import Neighbour, Neighbours

Category = Literal[
    "business_context", "correction", "data_quality", "usage_guidance", "relationship", "enhancement", "general"
]
Confidence = Literal["high", "medium", "low"]

MAX_LIMIT = 100
_MAX_ATTACHED = 30_000
# Whether a capture is private is known only from its arguments, so no capture's text is audited.
_PRIVATE = ("content", "term", "metadata", "check", "definition", "query", "suggested_actions", "related_columns")
_COMMANDS = {
    "list": "Your memories. Takes filter_*, limit and offset.",
    "update": (
        "Change any part of one by id. When content changes, its term, definition, check, query and suggested_actions "
        "are withheld unless sent again or listed in keep. An edit of reviewed knowledge awaits review again."
    ),
    "forget": "Archive one by id.",
    "history": "Every wording of one, what it replaced and what replaced it.",
    "submit": "Put a private memory before the reviewers.",
    "review_stale": "Those that name a dropped table or column.",
    "review_duplicates": "Pairs that may be one fact.",
    "consolidate": "Keep id, and supersede duplicate_id by it: one of yours, or an applied fact once id is applied.",
}


class _Bounded(Arguments):
    @model_validator(mode="after")
    def _within_bounds(self) -> _Bounded:
        for name, value in self:
            try:
                size = json_size(value) if isinstance(value, list | dict) else 0
            except (ValueError, RecursionError):
                raise ValueError(f"`{name}` is not plain JSON") from None
            if size > _MAX_ATTACHED:
                raise ValueError(f"`{name}` has {size:,} characters; the limit is {_MAX_ATTACHED:,}")
        return self


class CaptureArguments(_Bounded):
    type: Literal["business_knowledge", "schema_entity", "operational_rule", "personal_preference", "episodic_event"]
    content: str
    entity_urns: list[str] = Field([], max_length=10, description="URNs or table names")
    term: str = Field("", description="The term it defines")
    supersedes: str = Field("", description="Id it corrects")
    check: dict[str, Any] | None = Field(None, description="{sql, expect}: re-run to keep a figure true")
    definition: dict[str, Any] | None = Field(None, description="As SQL: {table, measure|segment|period, filter?}")
    category: Category = "business_context"
    confidence: Confidence = "medium"
    source: Literal["user", "agent_discovery", "enrichment_gap"] = "user"
    sources: list[str] = Field([], max_length=20, description="Call ids; a query among them is saved with it")
    related_columns: list[dict[str, Any]] = Field([], max_length=20)
    suggested_actions: list[dict[str, Any]] = Field([], max_length=5)
    thread_ids: list[str] = Field([], max_length=20)
    metadata: dict[str, Any] = {}  # noqa: RUF012


class EditArguments(_Bounded):
    """What can be changed in a fact, by tool, route or command."""

    content: str = ""
    term: str = ""
    definition: dict[str, Any] | list[dict[str, Any]] | None = None
    check: dict[str, Any] | None = None
    query: dict[str, Any] | None = Field(None, description="{question, sql}")
    suggested_actions: list[dict[str, Any]] = Field([], max_length=5)
    entity_urns: list[str] | None = Field(None, max_length=20)
    supersedes: str = ""
    keep: list[Part] = Field([], description="Parts that still hold for new content")
    drop: list[Part] = []  # noqa: RUF012
    category: Category | None = None
    confidence: Confidence | None = None

    @classmethod
    def read(cls, given: object) -> FactEdit:
        try:
            return cls.model_validate(given).to_edit()
        except ValidationError as error:
            problem = error.errors()[0]
            raise InvalidArguments(
                f"The edit's {next(iter(problem['loc']), 'content')} is not valid: {problem['msg']}.",
                hint=f"An edit takes {', '.join(cls.model_fields)}.",
            ) from None

    def to_edit(self) -> FactEdit:
        from tacit.memory.editing import FactEdit

        given = without_empty(self.model_dump(include=set(vars(FactEdit()))))
        return replace(FactEdit(**given), entity_urns=self.entity_urns)


class ManageArguments(EditArguments):
    command: (
        Literal["list", "update", "forget", "history", "submit", "review_stale", "review_duplicates", "consolidate"]
        | None
    ) = None
    id: str = ""
    duplicate_id: str = ""
    dimension: Literal["knowledge", "event", "entity", "relationship", "preference"] | None = None
    metadata: dict[str, Any] | None = None
    filter_dimension: str = ""
    filter_category: str = ""
    filter_status: str = "active"
    filter_entity_urn: str = ""
    limit: int = Field(20, ge=1)
    offset: int = Field(0, ge=0, le=10**9)


_PAGED = ("limit", "offset")
_TAKES = {
    None: (),
    "list": ("filter_dimension", "filter_category", "filter_status", "filter_entity_urn", *_PAGED),
    "update": ("id", *EditArguments.model_fields, "dimension", "metadata"),
    "review_stale": _PAGED,
    "review_duplicates": ("limit",),
    "consolidate": ("id", "duplicate_id"),
}


@dataclass(frozen=True)
class MemoryTools:
    _memory: MemoryServices
    _neighbours: Neighbours

    @staticmethod
    def enabled(settings: Settings) -> bool:
        return settings.memory.enabled

    @tool(
        "memory_capture",
        "memory",
        "Save one definition, rule or correction that the user taught you. It is yours at once. The first three "
        "types reach others after review; the last two stay private. "
        "Read `nearest` in the reply: where yours corrects one, make its `settle` call, or tell the user of the clash.",
        read_only=False,
        aliases={"text": "content", "fact": "content", "insight_text": "content", "tables": "entity_urns"},
        private=_PRIVATE,
        listed="enabled",
    )
    def capture(self, call: Call, args: CaptureArguments) -> Result:
        from tacit.memory.capture import Capture

        given = args.model_dump(exclude={"thread_ids"})
        given["metadata"] |= without_empty({"thread_ids": args.thread_ids})
        captured = self._memory.capturer.capture(call.caller, Capture(**given, session_id=call.session_id))
        nearest = self._neighbours.of(call.caller, captured.fact, captured.shared, reviewing=False)
        return Result(_captured(captured, nearest), served=[each.reference for each in nearest])

    @tool(
        "memory_manage",
        "memory",
        "List, correct, forget or submit for review your own memories. Without a command it explains each.",
        read_only=False,
        aliases={"action": "command", "memory_id": "id", "reference": "id", "status": "filter_status"},
        private=_PRIVATE,
        listed="enabled",
    )
    def manage(self, call: Call, args: ManageArguments) -> Result:
        refuse_unused("memory_manage", args, "command", _TAKES.get(args.command, ("id",)))
        for name in ("id", "duplicate_id"):
            if name in _TAKES.get(args.command, ("id",)) and not getattr(args, name).strip():
                raise MissingArgument(
                    f"{args.command} needs {name}.", retry=ToolCall("memory_manage", {"command": "list"})
                )
        match args.command:
            case None:
                return Result({"commands": _COMMANDS})
            case "list" | "review_stale":
                return self._list(call, args)
            case "review_duplicates":
                return self._duplicates(call, args)
            case "history":
                return Result(self._memory.mine.history(call.caller, args.id))
        return Result(self._change(call, args))

    def _change(self, call: Call, args: ManageArguments) -> dict[str, Any]:
        mine, caller = self._memory.mine, call.caller
        if args.command == "consolidate":
            kept, dropped = mine.consolidate(caller, args.id, args.duplicate_id)
            if dropped.is_live:
                return {"id": kept.id, "message": f"It replaces {dropped.id} for everyone once a reviewer applies it."}
            return {
                "id": kept.id,
                "superseded": dropped.id,
                "message": "Consolidated. The duplicate's history is kept.",
            }
        if args.command == "submit":
            return {"id": mine.submit(caller, args.id).id, "message": "It is now before the reviewers."}
        if args.command == "forget":
            fact = mine.forget(caller, args.id)
            return {"id": fact.id, "message": "Your edit is withdrawn." if fact.is_live else "Archived."}
        fact = mine.update(caller, args.id, args.to_edit())
        reference = fact.latest_key
        view, unconfirmed = self._memory.facts.get_many(caller, [reference]).get(reference), fact.latest.unconfirmed
        said = ["Updated."]
        if fact.has_pending_edit:
            said.append("Others are given the applied wording until a reviewer applies this one.")
        if view and view.withheld:
            said.append("Its check fails, so its text is withheld. If the check is what is wrong, send a new one.")
        if unconfirmed.parts:
            said.append(
                f"Written for the old text, and withheld: {', '.join(unconfirmed.parts)}. "
                "Update each, or list it in keep if it still holds, or in drop."
            )
        return {"id": fact.id, "message": " ".join(said), **without_empty(unconfirmed=unconfirmed.to_json())}

    def _list(self, call: Call, args: ManageArguments) -> Result:
        stale, limit = args.command == "review_stale", min(args.limit, MAX_LIMIT)
        found, total = self._memory.mine.browse(
            call.caller,
            status="stale" if stale else args.filter_status,
            dimension=args.filter_dimension,
            category=args.filter_category,
            entity=args.filter_entity_urn,
            limit=limit,
            offset=args.offset,
        )
        records = [memory.to_json() for memory in found]
        note = {"message": "These name a table or column that is gone. Update or forget each."} if stale else {}

        def first(count: int) -> dict[str, Any]:
            more = {"next_offset": args.offset + count} if args.offset + count < total else {}
            return {"records": records[:count], "total": total, "limit": limit, "offset": args.offset, **more, **note}

        return paged(len(records), first, [memory.view.reference for memory in found if not memory.view.withheld])

    def _duplicates(self, call: Call, args: ManageArguments) -> Result:
        found = self._memory.mine.duplicates(call.caller)
        pairs = [
            {"older": older.to_json(), "newer": newer.to_json(), "score": score}
            for older, newer, score in found[: min(args.limit, MAX_LIMIT)]
        ]
        message = "Where a pair is one fact, consolidate it: id is kept." if found else "No likely duplicates."

        def first(count: int) -> dict[str, Any]:
            more = without_empty({"more_pairs": count < len(found)})
            return {"pairs": pairs[:count], "total": len(found), **more, "message": message}

        return paged(len(pairs), first, [])


def paged(count: int, first: Callable[[int], dict[str, Any]], served: list[str]) -> Result:
    return Result(first(count), pageable=Pageable(count, first), served=served)


def refuse_unused(name: str, args: Arguments, selector: str, takes: tuple[str, ...]) -> None:
    """An argument that the chosen command would ignore is an error, unless it only restates the default."""
    sent = without_empty(args.model_dump(exclude_defaults=True))
    if unused := [key for key in sent if key not in (selector, *takes)]:
        chosen = sent.get(selector)
        raise InvalidArguments(
            f"{chosen or f'A call with no {selector}'} does not take {', '.join(unused)}.",
            hint=f"It takes {', '.join(takes)}." if takes else f"Say which {selector} you mean.",
            retry=ToolCall(name, {key: value for key, value in sent.items() if key not in unused}) if chosen else None,
        )


def _settle(fact: Fact, other: Fact | None) -> ToolCall | None:
    """The call by which the new fact replaces another. Only an insight can replace what is applied."""
    if other is None or fact.status is Status.APPLIED or (other.published and not fact.is_insight):
        return None
    return ToolCall("memory_manage", {"command": "consolidate", "id": fact.id, "duplicate_id": other.id})


def _captured(captured: Captured, nearest: Sequence[Neighbour]) -> dict[str, Any]:
    fact, revision = captured.fact, captured.fact.latest
    superseded = [old.id for old in captured.superseded]
    settle = next(filter(None, (_settle(fact, each.fact) for each in nearest)), None)
    optional = {
        "term": revision.kind is Kind.DEFINITION and revision.term,
        "entity_urns": [link.urn for link in revision.links if not link.inferred],
        "inferred_urns": [link.urn for link in revision.links if link.inferred],
        "merged": captured.merged,
        "superseded": superseded and superseded[0],
        "superseded_ids": superseded,
        "kept_beside": [doubt.id for doubt in captured.doubts],
        "conflicts_with": not captured.shared.restates and [old.id for old in captured.shared.retires],
        "similar_existing": [{"id": id_, "score": score} for id_, score in captured.similar],
        "nearest": [each.to_json(_settle(fact, each.fact)) for each in nearest],
        "settle": settle and settle.to_json(),
        "query": revision.stated.query and revision.stated.query.to_json(),
        "check": captured.standing and captured.standing.for_review(),
        "suggested_check": captured.offered_check,
    }
    return {
        "id": fact.id,
        "sink_class": fact.sink_class,
        "status": "active",
        "message": " ".join([*_outcome(captured, nearest), *captured.notes]),
        **without_empty(optional),
    }


def _outcome(captured: Captured, nearest: Sequence[Neighbour]) -> list[str]:
    fact, said = captured.fact, []
    if captured.merged:
        said.append("You had already saved this; it was merged.")
    else:
        said.append("Saved. Others get it once a reviewer applies it." if fact.is_insight else "Saved, for you alone.")
    if captured.superseded:
        said.append(f"It supersedes {_ids(captured.superseded)}, whose history is kept.")
    if nearest:
        said.append("What is in nearest still stands. If this corrects one of them, make that one's settle call.")
    if fact.latest.stated.query and fact.is_insight:
        said.append("The cited query and its question go to review with it.")
    if retires := captured.shared.retires:
        differs = f"It conflicts with applied {_ids(retires)}, which others are given until this is applied."
        said.append(f"Applied {_ids(retires)} already says this." if captured.shared.restates else differs)
    if captured.standing and captured.standing.refuted:
        said.append("Its check fails, so its text is withheld. Correct text and check with memory_manage update.")
    elif captured.standing and captured.standing.reason:
        said.append(f"Its check could not run: {captured.standing.reason.rstrip('.')}. Correct it with an update.")
    if captured.offered_check:
        said.append("To have its figure kept true, add expect to suggested_check and send that as check in an update.")
    return said


def _ids(found: Sequence[Fact]) -> str:
    return ", ".join(fact.id for fact in found)
