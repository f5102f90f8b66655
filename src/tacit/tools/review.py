"""`apply_knowledge`: review, promotion and their undoing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import AliasChoices, Field

from tacit.errors import InvalidArguments, MissingArgument, ToolCall
from tacit.memory.model import AWAITING_REVIEW
from tacit.text.output import without_empty
from tacit.tools.base import Arguments, Call, Result, tool
from tacit.tools.memory import MAX_LIMIT, EditArguments, paged, refuse_unused

if TYPE_CHECKING:
    from tacit.config import Settings
    from tacit.review.insights import Insight
    from tacit.review.promotion import Applied, Promotion
    from tacit.review.services import ReviewServices

_SOURCE = "mcp"


class ChangeArguments(Arguments):
    change_type: str = Field(
        validation_alias=AliasChoices("change_type", "action_type"),
        description="update_description, add_tag, remove_tag, add_glossary_term, add_documentation, "
        "add_curated_query, set_deprecation, flag_quality_issue…",
    )
    target: str = Field("", description="Empty, column:<name> or a URL")
    detail: str = ""
    query_sql: str = ""
    query_description: str = ""
    replace: bool = False


class PageArguments(Arguments):
    slug: str = ""
    title: str = ""
    body: str
    summary: str = ""
    section: str = ""
    tags: list[str] = []  # noqa: RUF012
    references: list[str] = Field([], max_length=50)
    force_new: bool = False
    replace: bool = False


class ApplyArguments(Arguments):
    action: Literal[
        "bulk_review",
        "review",
        "synthesize",
        "approve",
        "reject",
        "edit",
        "refile",
        "preview",
        "apply",
        "retract",
        "list_changesets",
        "rollback",
        "bulk_untag",
    ]
    insight_ids: list[str] = Field([], max_length=MAX_LIMIT)
    entity_urn: str = ""
    entity_urns: list[str] = Field([], max_length=20, description="For refile")
    sink: Literal["datahub", "knowledge_page"] | None = None
    changes: list[ChangeArguments] = Field([], max_length=20)
    page: PageArguments | None = None
    replace: bool = False
    keep_both: bool = False
    override: str = Field("", description="Why to apply despite a failing check")
    preview: bool = False
    state: str = Field("", max_length=2000, description="From the insight or preview that you read")
    edit: dict[str, Any] | None = Field(None, description="Fields as in memory_manage update")
    review_notes: str = Field("", max_length=4000)
    changeset_id: str = ""
    tag_urn: str = Field("", max_length=600)
    itemize: bool = False
    limit: int = Field(20, ge=1)
    offset: int = Field(0, ge=0, le=10**9)
    confirm: bool = False


_PROMOTION = (
    *("insight_ids", "entity_urn", "sink", "changes", "page"),
    *("replace", "keep_both", "override", "preview", "review_notes", "state"),
)
# What each action needs, and what else it takes.
_ACTIONS = {
    "bulk_review": ((), ("itemize", "limit", "offset")),
    "review": (("entity_urn",), ("limit", "offset")),
    "synthesize": (("entity_urn",), ("insight_ids",)),
    "approve": (("insight_ids",), ("review_notes", "state")),
    "reject": (("insight_ids",), ("review_notes", "state")),
    "edit": (("insight_ids", "edit"), ("state",)),
    "refile": (("insight_ids", "entity_urns"), ("state",)),
    "preview": ((), _PROMOTION),
    "apply": ((), _PROMOTION),
    "retract": (("insight_ids",), ("review_notes", "state")),
    "list_changesets": (("entity_urn",), ("limit", "offset")),
    "rollback": (("changeset_id",), ("review_notes",)),
    "bulk_untag": (("tag_urn",), ()),
}
_CONFIRMED = ("apply", "retract", "rollback", "bulk_untag")
_QUEUE = ToolCall("apply_knowledge", {"action": "bulk_review", "itemize": True})


@dataclass(frozen=True)
class ReviewTools:
    _review: ReviewServices

    @staticmethod
    def enabled(settings: Settings) -> bool:
        return settings.knowledge.enabled and settings.knowledge.apply.enabled

    @tool(
        "apply_knowledge",
        "knowledge",
        "Review captured insights and share them. apply adds changes to entity_urn, or text to a page, keeping what "
        "is there unless replace; with insight_ids alone it picks their places. preview shows the exact change: "
        "send its state with apply. "
        "rollback undoes a changeset; retract takes a fact out everywhere.",
        read_only=False,
        aliases={
            "id": "insight_ids",
            "ids": "insight_ids",
            "urn": "entity_urn",
            "dry_run": "preview",
            "reason": "review_notes",
        },
        listed="enabled",
    )
    def apply_knowledge(self, call: Call, args: ApplyArguments) -> Result:
        needs, takes = _ACTIONS[args.action]
        if missing := [name for name in needs if not getattr(args, name)]:
            lists_them = args.action == "review" or "insight_ids" in missing
            raise MissingArgument(f"{args.action} needs {' and '.join(missing)}.", retry=_QUEUE if lists_them else None)
        refuse_unused("apply_knowledge", args, "action", (*needs, *takes, "confirm"))
        if self._review.needs_confirmation and args.action in _CONFIRMED and not (args.confirm or args.preview):
            preview = (
                self._promote(call, args.model_copy(update={"preview": True})).data if args.action == "apply" else {}
            )
            return Result(
                {
                    **preview,
                    "confirmation_required": True,
                    "message": "Nothing changed. Send it again with confirm and any state.",
                }
            )
        actions: dict[str, Callable[[Call, ApplyArguments], Result]] = {
            "bulk_review": self._bulk_review,
            "review": self._review_entity,
            "synthesize": self._synthesize,
            "edit": self._edit,
            "preview": self._promote,
            "apply": self._promote,
            "retract": self._retract,
            "list_changesets": self._list_changesets,
            "rollback": self._rollback,
            "bulk_untag": self._bulk_untag,
        }
        return actions.get(args.action, self._decide)(call, args)

    def _bulk_review(self, call: Call, args: ApplyArguments) -> Result:
        insights = self._review.insights
        attention = {
            "stale_insights": [
                {"id": fact.id, "stale": fact.stale_reason} for fact in insights.stale(call.caller)[:20]
            ],
            "term_conflicts": [each.to_json() for each in self._review.neighbours.rival_definitions(call.caller)[:20]],
            "broken_queries": [
                {"entity_urn": query.target, "changeset_id": query.changeset_id, "problem": query.problem}
                for query in self._review.queries.broken(call.caller)[:20]
            ],
            "pages_needing_review": [
                {"id": page.id, "slug": page.slug, "why": list(page.flags) or ["Its check fails."]}
                for page in self._review.pages.needing_review(call.caller)[:20]
            ],
        }
        summary = insights.summary(call.caller) | without_empty(attention)
        if not args.itemize:
            return Result({**summary, "note": "Set itemize to read them, or use review with an entity_urn."})
        found, total = insights.browse(call.caller, limit=min(args.limit, MAX_LIMIT), offset=args.offset, recheck=True)
        note = "Oldest first, approved ones included. Check each, then apply or reject it."
        return _listing({**summary, "note": note}, found, total, args.offset)

    def _review_entity(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.review.insights import InsightFilter

        urn, image = self._review.proposals.current(call.caller, args.entity_urn)
        wanted, limit = InsightFilter(AWAITING_REVIEW, entity=urn, oldest_first=True), min(args.limit, MAX_LIMIT)
        found, total = self._review.insights.browse(call.caller, wanted, limit=limit, offset=args.offset, recheck=True)
        return _listing({"entity_urn": urn, "current_metadata": image}, found, total, args.offset)

    def _synthesize(self, call: Call, args: ApplyArguments) -> Result:
        return Result(self._review.proposals.synthesize(call.caller, args.entity_urn, args.insight_ids))

    def _decide(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.review.decisions import in_bulk

        decisions, caller = self._review.decisions, call.caller

        def decide(id_: str) -> None:
            if args.action == "refile":
                decisions.refile(caller, id_, args.entity_urns, state=args.state, source=_SOURCE)
            else:
                step = decisions.approve if args.action == "approve" else decisions.reject
                step(caller, id_, args.review_notes, state=args.state, source=_SOURCE)

        refusals, total = in_bulk(args.insight_ids, decide), len(set(args.insight_ids))
        errors = without_empty({"errors": [str(error) for error in refusals.values()]})
        return Result({"action": args.action, "updated": total - len(refusals), "total": total, **errors})

    def _edit(self, call: Call, args: ApplyArguments) -> Result:
        if len(set(args.insight_ids)) != 1:
            raise InvalidArguments("edit takes one insight.", hint="Send a call for each.")
        edit = EditArguments.read(args.edit)
        fact = self._review.decisions.edit(call.caller, args.insight_ids[0], edit, state=args.state, source=_SOURCE)
        edited = [each.to_json() for each in self._review.insights.describe(call.caller, [fact])]
        return Result({"action": "edit", "updated": 1, "total": 1, "insights": edited})

    def _promote(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.pages.model import DuplicatePage
        from tacit.review.proposals import SeveralPlaces

        try:
            promotion = self._promotion(call, args)
        except SeveralPlaces:
            if args.preview or args.action == "preview" or args.state or args.replace:
                raise
            return self._apply_each(call, args)
        try:
            if args.preview or args.action == "preview":
                preview = self._review.promoter.preview(call.caller, replace(promotion, state=""))
                return Result({**preview.as_preview(), "message": "Nothing was changed. Send state with the apply."})
            return Result(_applied(self._review.promoter.apply(call.caller, promotion, source=_SOURCE)))
        except DuplicatePage as duplicate:
            return Result(duplicate.to_json())

    def _apply_each(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.review.bulk import apply_each

        def propose(id_: str) -> Promotion:
            return self._promotion(call, args.model_copy(update={"insight_ids": [id_]}))

        states = dict.fromkeys(args.insight_ids, "")
        refusals = apply_each(self._review, call.caller, states, propose, _SOURCE)
        errors = without_empty(errors=[f"{id_}: {error}" for id_, error in refusals.items()])
        counts = {"insights_marked_applied": len(states) - len(refusals), "total": len(states)}
        return Result({**counts, **errors, "message": "Each went where it best fits, as a changeset of its own."})

    def _promotion(self, call: Call, args: ApplyArguments) -> Promotion:
        from tacit.review.changes import Change
        from tacit.review.promotion import Promotion
        from tacit.review.sinks import PageText

        if args.sink == "knowledge_page" and args.page is None:
            raise MissingArgument("sink knowledge_page needs page.", hint="Give page: {slug, title, body}.")
        if args.sink == "datahub" and args.page:
            raise InvalidArguments("sink datahub takes changes, not a page.", hint='Use sink="knowledge_page".')
        if args.changes and not args.entity_urn:
            raise MissingArgument("changes need entity_urn.", hint="Give the table's URN or name.")
        if args.page or args.changes:
            page = PageText(**args.page.model_dump(exclude={"replace"})) if args.page else None
            changes = [Change(**change.model_dump()) for change in args.changes]
            promotion = Promotion(args.insight_ids, args.entity_urn, changes, page)
        elif args.insight_ids:
            promotion = self._review.proposals.propose_all(call.caller, args.insight_ids, args.entity_urn)
        else:
            raise MissingArgument(f"{args.action} needs insight_ids, changes or a page.", retry=_QUEUE)
        replacing = args.replace or bool(args.page and args.page.replace)
        return replace(
            promotion,
            replace=replacing,
            keep_both=args.keep_both,
            override=args.override,
            review_notes=args.review_notes,
            state=args.state,
        )

    def _retract(self, call: Call, args: ApplyArguments) -> Result:
        places = self._review.reversal.retract(
            call.caller, args.insight_ids, args.review_notes, state=args.state, source=_SOURCE
        )
        total = len(set(args.insight_ids))
        return Result(
            {"action": "retract", "updated": total, "total": total, **without_empty({"removed_from": places})}
        )

    def _list_changesets(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.review.changesets import ChangesetFilter

        changesets, limit = self._review.changesets, min(args.limit, MAX_LIMIT)
        found, total = changesets.browse(call.caller, ChangesetFilter(args.entity_urn), limit=limit, offset=args.offset)
        deliveries = changesets.deliveries(found)
        listed = [changeset.brief(deliveries.get(changeset.id)) for changeset in found]

        def first(count: int) -> dict[str, Any]:
            more = {"next_offset": args.offset + count} if args.offset + count < total else {}
            return {"entity_urn": args.entity_urn, "total": total, "changesets": listed[:count], **more}

        return paged(len(listed), first, [])

    def _rollback(self, call: Call, args: ApplyArguments) -> Result:
        return Result(self._review.reversal.rollback(call.caller, args.changeset_id, source=_SOURCE).to_json())

    def _bulk_untag(self, call: Call, args: ApplyArguments) -> Result:
        from tacit.review.changesets import datahub_json

        changeset, delivery = self._review.reversal.bulk_untag(call.caller, args.tag_urn.strip(), source=_SOURCE)
        affected = changeset.previous_value["affected_urns"]
        return Result(
            {
                "changeset_id": changeset.id,
                "tag_urn": changeset.target_urn,
                "entities_untagged": len(affected),
                "affected_urns_sample": affected[:20],
                "revertible": False,
                **datahub_json(delivery),
            }
        )


def _listing(head: dict[str, Any], found: list[Insight], total: int, offset: int) -> Result:
    insights = [insight.to_json() for insight in found]

    def first(count: int) -> dict[str, Any]:
        more = {"next_offset": offset + count} if offset + count < total else {}
        return {**head, "insights": insights[:count], "returned": count, "offset": offset, **more}

    return paged(len(insights), first, [])


def _applied(applied: Applied) -> dict[str, Any]:
    from tacit.review.changesets import PAGE_TARGET, datahub_json

    changeset = applied.changeset
    if changeset.page_id:
        action = "created" if changeset.change_type == "create_page" else "updated"
        slug = changeset.target_urn.removeprefix(PAGE_TARGET)
        placed: dict[str, Any] = {
            "page_id": changeset.page_id,
            "slug": slug,
            "action": action,
            "references_attached": 0,
        }
    else:
        placed = {
            "entity_urn": changeset.target_urn,
            "changes_applied": sum(key.startswith("change_") for key in changeset.new_value),
            "resulting_state": changeset.new_value["after"],
        }
    optional = {"self_applied": changeset.self_applied, "override": changeset.override}
    done = "This had already been applied; nothing more was changed." if applied.repeated else "Applied."
    if applied.doubts:
        done += " It may contradict kept_beside, which still stands; if it replaces that, make the settle call."
    if applied.rivals:
        done += " Its term is also defined elsewhere (also_defined_by): make the two agree."
    if applied.unconfirmed:
        done += " The parts in unconfirmed are withheld until an edit keeps or replaces them."
    return {
        "changeset_id": changeset.id,
        **placed,
        "insights_marked_applied": len(changeset.applied),
        "revertible": True,
        **applied.reply,
        **without_empty(optional),
        **applied.warnings(),
        **datahub_json(applied.delivery),
        "message": f"{done} rollback with this changeset_id undoes it.",
    }
