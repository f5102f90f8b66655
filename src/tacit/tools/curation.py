"""`memory_curate`: hands an agent the next things to read, and takes its drafts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import Field

from tacit.curation import guide
from tacit.errors import Unauthorized
from tacit.text.output import json_size, without_empty
from tacit.tools.base import Arguments, Call, Prompt, Result, tool

if TYPE_CHECKING:
    from tacit.config import Settings
    from tacit.curation.services import CurationServices

CURATE = Prompt(
    "curate", "memory_curate", "Draft rules from the wiki, past queries and data, for review.", guide.OPENING
)

_MAX_DRAFTS = 60
_MAX_BATCH_CHARS = 45_000
_KEYS_CHARS = 500


class DraftArguments(Arguments):
    source: str = Field(max_length=40)
    text: str
    definition: dict[str, Any] | list[dict[str, Any]] | None = None
    deprecated: str = ""
    replacement: str = ""


class CurateArguments(Arguments):
    drafts: list[DraftArguments] = Field([], max_length=_MAX_DRAFTS)
    finished: str = Field("", description="The batch that you have read")
    limit: int = Field(40, ge=1, description="Pages per batch")
    restart: bool = False


@dataclass(frozen=True)
class CurationTools:
    _curation: CurationServices

    @staticmethod
    def enabled(settings: Settings) -> bool:
        return settings.memory.enabled

    @tool(
        CURATE.tool,
        "memory",
        "When asked to curate: draft rules from the wiki, past queries and data. With no arguments it gives the "
        "method and a batch to read.",
        read_only=False,
        aliases={"batch": "finished", "done": "finished"},
        private=("drafts",),
        listed="enabled",
    )
    def curate(self, call: Call, args: CurateArguments) -> Result:
        from tacit.curation.curator import AgentDraft

        if not call.caller.allows_tool("memory_capture"):
            raise Unauthorized("Your persona may not save drafts.", hint="Curating also needs memory_capture.")

        def step(done: int) -> None:
            call.cancellation.check()
            call.progress(done, len(args.drafts), "Validating and measuring drafts")

        drafts = [AgentDraft(**draft.model_dump()) for draft in args.drafts]
        outcomes = self._curation.curator.take(call.caller, drafts, args.finished, call.session_id, step)
        if args.restart:
            self._curation.progress.start_again()
        is_start = not (drafts or args.finished)
        data = without_empty(method=guide.METHOD if is_start else "", drafts=outcomes)
        room = min(call.budget - json_size(data) - _KEYS_CHARS, _MAX_BATCH_CHARS)
        batch = self._curation.batches.next(call.caller, limit=args.limit, room=room)
        if not batch.data:
            return Result(without_empty(drafts=outcomes, done=guide.DONE))
        return Result(data | batch.data, served=batch.served)
