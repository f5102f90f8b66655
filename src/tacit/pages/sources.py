"""Decides which page each imported file is, so that a file keeps its slug and never takes another file's."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

import sqlalchemy as sa

from tacit.pages.files import PageFile, PageSource
from tacit.pages.markdown import MAX_SLUG, words
from tacit.pages.model import PageDraft
from tacit.pages.records import LIVE, PageRecord, PageRecords
from tacit.store.engine import Store
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.pages import page_sources, pages

_SOURCES = sa.select(page_sources, pages.c.slug).join(pages).where(LIVE).order_by(pages.c.updated_at)
_BY_PATH = _SOURCES.where(page_sources.c.path.in_(KEYS))
_BY_EXPORT_ID = _SOURCES.where(page_sources.c.export_id.in_(KEYS))
_BY_SLUG = _SOURCES.where(pages.c.slug.in_(KEYS))


@dataclass(frozen=True)
class PageSources:
    store: Store
    records: PageRecords

    def with_slugs(self, files: Mapping[str, PageFile], reserved: Iterable[str]) -> dict[str, PageFile]:
        """The files, each under its page's slug, or a free one if it is new. `reserved` slugs go to none of them."""
        sources = {place: file.source for place, file in files.items() if file.source}
        slugs = _Slugs(set(reserved))
        for place in sources:
            if files[place].names_its_slug:
                slugs.give(place, files[place].draft.slug)
        stored = self.records.by_slug(slug for source in sources.values() for slug in source.possible_slugs)
        with self.store.read() as db:
            by_path = {row.path: row.slug for row in select_by(db, _BY_PATH, (s.path for s in sources.values()))}
            export_ids = (source.export_id for source in sources.values() if source.export_id)
            by_id = {row.export_id: row.slug for row in select_by(db, _BY_EXPORT_ID, export_ids)}
            earlier = {row.slug: row for row in select_by(db, _BY_SLUG, stored)}
        for place, source in sources.items():
            slugs.give(place, by_path.get(source.path) or by_id.get(source.export_id))

        def namesakes(place: str) -> list[PageRecord]:
            return [stored[slug] for slug in sources[place].possible_slugs if slug in stored]

        def is_unchanged(place: str, page: PageRecord) -> bool:
            return (files[place].draft.title, files[place].draft.body) == (page.draft.title, page.draft.body)

        # A second checkout of one wiki has mostly the same pages. Another wiki shares only a name or two.
        is_copy = 2 * sum(any(is_unchanged(place, page) for page in namesakes(place)) for place in sources) > len(files)

        def is_moved(place: str, page: PageRecord) -> bool:
            before = earlier.get(page.draft.slug)
            if before and before.export_id and sources[place].export_id:
                return False
            return is_copy or (not (before and _exists(before.path)) and _is_alike(files[place].draft, page.draft))

        tests: list[Callable[[str, PageRecord], bool]] = [lambda *pair: is_copy and is_unchanged(*pair), is_moved]
        for test in tests:
            for place in sources:
                for page in namesakes(place):
                    if place not in slugs.given and test(place, page):
                        slugs.give(place, page.draft.slug)
        ours = set(slugs.given.values())
        # Links tell files of one name apart by their folders, so a wiki that shares a name goes in a folder of its own.
        shares_a_name = any(source.slugs[0] in stored and source.slugs[0] not in ours for source in sources.values())
        names = Counter(source.slugs[0] for source in sources.values())
        for place, source in sources.items():
            if place not in slugs.given:
                slugs.give(place, self._free_slug(source, names[source.slugs[0]] > 1, slugs.taken, stored))
        return {place: _placed(files[place], sources[place], slugs.given[place], shares_a_name) for place in sources}

    def remember(self, files: Iterable[PageFile]) -> None:
        """Note where the pages of these slugs came from. Our own export is a copy, and no page's source."""
        sources = {file.draft.slug: file.source for file in files if file.source and not file.id.startswith("kp_")}
        if not sources:
            return
        insert = self.store.upsert(page_sources)
        changes = {name: insert.excluded[name] for name in ("path", "export_id")}
        with self.store.write() as db:
            rows = [
                {"page_id": row.id, "path": sources[row.slug].path, "export_id": sources[row.slug].export_id}
                for row in select_by(db, sa.select(pages.c.id, pages.c.slug).where(pages.c.slug.in_(KEYS)), sources)
            ]
            if rows:
                db.execute(insert.on_conflict_do_update(index_elements=["page_id"], set_=changes), rows)

    def _free_slug(self, source: PageSource, is_shared: bool, taken: set[str], stored: Mapping[str, object]) -> str:
        wanted = source.slugs[is_shared:]
        # The wiki's own name tells it from another wiki, not from a file beside it.
        wanted = wanted if wanted[0] in stored and wanted[0] not in taken else wanted[:1]
        numbered = (f"{wanted[-1][: MAX_SLUG - 8]}-{number}" for number in count(2))
        unused = (slug for slug in chain(wanted, numbered) if slug not in taken and slug not in stored)
        return next(slug for slug in unused if slug in wanted or not self.records.by_slug([slug]))


class _Slugs:
    def __init__(self, reserved: set[str]) -> None:
        self.taken = reserved
        self.given: dict[str, str] = {}

    def give(self, place: str, slug: str | None) -> None:
        """Does nothing if the file has a slug, or another file has this one."""
        if slug and place not in self.given and slug not in self.taken:
            self.given[place] = slug
            self.taken.add(slug)


def _placed(file: PageFile, source: PageSource, slug: str, in_own_folder: bool) -> PageFile:
    name = f"{source.wiki}/{source.file}" if in_own_folder else source.file
    notes = file.notes
    if file.names_its_slug and slug != file.draft.slug:
        notes += (f"Its slug is {slug!r}, because another file has {file.draft.slug!r}.",)
    return replace(file, draft=replace(file.draft, slug=slug, file="" if name == f"{slug}.md" else name), notes=notes)


def _exists(path: str) -> bool:
    """A file in a zip file exists while that does."""
    try:
        return any(place.is_file() for place in (Path(path), *Path(path).parents))
    except OSError:
        return True


def _is_alike(one: PageDraft, other: PageDraft) -> bool:
    ours, theirs = set(words(one.body)), set(words(other.body))
    return one.title == other.title or 2 * len(ours & theirs) > len(ours | theirs)
