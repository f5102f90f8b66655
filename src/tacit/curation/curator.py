"""One step of curation: take an agent's drafts, and mark its batch as read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.curation.drafts import Drafted, Drafts, Entries
from tacit.curation.progress import CurationProgress
from tacit.curation.sources import CurationSources, page_mark
from tacit.errors import Conflict, InvalidArguments, NotFound, Unauthorized
from tacit.pages.pages import Pages
from tacit.references import PAGE_PREFIX
from tacit.text.output import clip


@dataclass(frozen=True)
class AgentDraft:
    """Either a `definition`, or a table that is `deprecated` and perhaps its `replacement`."""

    source: str
    text: str
    definition: Entries | None = None
    deprecated: str = ""
    replacement: str = ""


@dataclass(frozen=True)
class Curator:
    _sources: CurationSources
    _progress: CurationProgress
    _drafts: Drafts
    _pages: Pages

    def take(
        self, caller: Caller, drafts: Sequence[AgentDraft], finished: str, session_id: str, step: Callable[[int], None]
    ) -> list[dict[str, Any]]:
        """What became of each draft. A refused one spoils no other, and its source stays unread."""
        if finished and not self._progress.has_batch(finished):
            raise NotFound(
                f"There is no batch {clip(finished, 40)}: it may have been handed out again. Nothing was saved.",
                hint="Send the drafts without finished, and then finish the batch that comes back.",
            )
        outcomes: list[dict[str, Any]] = []
        unread: list[str] = []
        for position, draft in enumerate(drafts):
            step(position)
            try:
                drafted = self._take(caller, draft, session_id)
            except (InvalidArguments, NotFound, Conflict, Unauthorized) as error:
                outcomes.append({"source": draft.source, "refused": clip(str(error), 600)})
                unread += [draft.source, *self._page_marks(caller, draft.source)]
            else:
                saved = {"id": drafted.fact_id, "effect": drafted.effect}
                outcomes.append({"source": draft.source, **(saved if drafted.fact_id else {"known_already": True})})
        if finished:
            self._progress.finish(finished, but=unread)
        return outcomes

    def _take(self, caller: Caller, draft: AgentDraft, session_id: str) -> Drafted:
        owner = self._progress.owner_of(draft.source)
        source = self._sources.find(caller, owner, draft.source) if owner else None
        if source is None:
            raise NotFound("No such source was handed out, or it has changed since.", hint="Give an id from a batch.")
        if bool(draft.definition) == bool(draft.deprecated) or (draft.replacement and not draft.deprecated):
            raise InvalidArguments("A draft needs either a definition, or deprecated with perhaps a replacement.")
        if draft.definition:
            return self._drafts.define(caller, source, draft.text, draft.definition, session_id)
        return self._drafts.deprecate(caller, source, draft.text, draft.deprecated, draft.replacement, session_id)

    def _page_marks(self, caller: Caller, source_id: str) -> list[str]:
        owner = self._progress.owner_of(source_id) or ""
        page = self._pages.find(caller, owner) if owner.startswith(PAGE_PREFIX) else None
        return [page_mark(page)] if page else []
