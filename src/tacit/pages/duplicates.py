"""Refuses a new page that nearly repeats an existing one."""

from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.config.pages import PagesSection
from tacit.index.documents import Source
from tacit.index.index import Index
from tacit.pages.model import DuplicatePage, PageDraft, SimilarPage
from tacit.pages.pages import Pages


@dataclass(frozen=True)
class DuplicateGuard:
    _settings: PagesSection
    _index: Index
    _catalog: Catalog
    _pages: Pages

    def refuse(self, caller: Caller, draft: PageDraft) -> None:
        """Raise `DuplicatePage` if the caller can see a page this similar."""
        text = f"{draft.summary}\n\n{draft.body}".strip()
        if self._settings.dedup_disabled or not text:
            return
        barred = self._catalog.access.barred(caller)
        matches = self._index.similar(caller, text, Source.PAGES, title=draft.title, barred=barred)
        scores = {m.document.reference: m.score for m in matches if m.score >= self._settings.dedup_threshold}
        if similar := self._pages.get_many(caller, scores):
            raise DuplicatePage(
                [SimilarPage(page.id, page.slug, page.title, round(scores[key], 3)) for key, page in similar.items()]
            )
