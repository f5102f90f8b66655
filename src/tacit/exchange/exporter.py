"""Writes all shared knowledge to a folder. The same knowledge always gives the same files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.urns import default_name
from tacit.errors import InvalidArguments, TacitError
from tacit.exchange import files
from tacit.exchange.files import AppliedChange, AppliedFile, FactFile, KnowledgeManifest, PageProvenance, digest
from tacit.memory.model import Fact, Revision
from tacit.memory.records import IS_PUBLISHED, OLDEST, Records
from tacit.pages import front_matter
from tacit.pages.files import PageFile, write_folder
from tacit.pages.markdown import slugify
from tacit.pages.titles import title_of
from tacit.references import PAGE_PREFIX
from tacit.store.tables.facts import facts
from tacit.text.output import without_empty
from tacit.textfile import read_text

if TYPE_CHECKING:
    from tacit.claims.claims import Claims
    from tacit.definitions.registry import Definitions
    from tacit.pages.services import PageServices
    from tacit.placements.placements import Placements
    from tacit.retrieval.links import Links
    from tacit.review.changesets import ChangesetRecords
    from tacit.store.engine import Store

IMPORTED = "imported"
"""The event that lists the facts which an imported one replaced elsewhere."""

_MAX_NAME_CHARS = 50


@dataclass(frozen=True)
class ExportCounts:
    pages: int
    facts: int
    changes: int
    removed: int


@dataclass(frozen=True)
class KnowledgeExporter:
    """Reads as the system: it is for the local administrator's command alone."""

    _store: Store
    _facts: Records
    _pages: PageServices
    _placements: Placements
    _changesets: ChangesetRecords
    _claims: Claims
    _definitions: Definitions
    _links: Links

    def export(self, folder: Path) -> ExportCounts:
        """Also removes the files of what this store has since retired or renamed. Any other file is left alone."""
        # No fact is decided meanwhile, so that these agree with each other.
        with self._store.write():
            self._store.lock("facts")
            fact_files, applied = self.fact_files(), self.applied_files()
        pages, conflicts = list(self._page_files()), self._definitions.conflicts(Caller.system())
        rivals = sorted({(each.definition.term, each.reference) for each in conflicts})
        manifest = {"format": 1, "rivals": [{"term": term, "reference": reference} for term, reference in rivals]}
        exported = {PAGE_PREFIX + page.id for page in pages}
        manifest["links"] = [decision for decision in self._links.decisions() if decision["page"] in exported]
        texts = {folder / files.MANIFEST: KnowledgeManifest.parse(manifest).to_text()}
        for id_, fact in fact_files.items():
            texts[folder / files.FACTS / _file_name(fact.term or title_of(fact.text), id_[:12])] = fact.to_text()
        for target, changes in applied.items():
            name = f"page {changes.page}" if changes.page else default_name(target)
            texts[folder / files.APPLIED / _file_name(name, digest(changes.page or target)[:6])] = changes.to_text()
        try:
            outdated = list(self._outdated(folder, texts)) if (folder / files.MANIFEST).exists() else []
            for path in outdated:
                path.unlink()
            for path, text in texts.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="\n")
        except OSError as error:
            raise InvalidArguments(
                f"Cannot write {error.filename or folder}: {error.strerror}.",
                hint="Choose a folder that you can write to.",
            ) from error
        write_folder(folder / files.PAGES, pages)
        changes_count = sum(len(each.changes) for each in applied.values())
        return ExportCounts(len(pages), len(fact_files), changes_count, sum(not path.exists() for path in outdated))

    def fact_files(self) -> dict[str, FactFile]:
        """By id."""
        applied = self._facts.find(IS_PUBLISHED, order=OLDEST)
        replaced = defaultdict(list)
        for old in self._facts.find(facts.c.superseded_by.is_not(None), facts.c.shared_revision.is_not(None)):
            replaced[old.superseded_by].append(old.id)

        def predecessors(id_: str) -> set[str]:
            elsewhere = (each.detail.get("replaces", ()) for each in self._facts.events(id_) if each.name == IMPORTED)
            return set(replaced[id_]).union(*elsewhere, *map(predecessors, replaced[id_]))

        return {f.id: _fact_file(f, f.published, sorted(predecessors(f.id))) for f in applied if f.published}

    def applied_files(self) -> dict[str, AppliedFile]:
        """By the target that their placements are stored under."""
        changesets = {changeset.id: changeset for changeset in self._changesets.find()}
        changes = defaultdict(list)
        for placement in self._placements.flattened():
            changeset = changesets[placement.changeset_id]
            change = {
                "id": placement.id,
                "kind": placement.kind,
                "part": placement.part,
                **without_empty(placement.value),
            }
            change["facts"] = {id_: digest(content) for id_, content in sorted(placement.facts.items())}
            change |= {"applied_by": changeset.applied_by, "applied_at": changeset.created_at}
            changes[placement.target].append(AppliedChange.parse(change | {"approved_by": changeset.approved_by}))
        pages = self._pages.records.by_key([target for target in changes if target.startswith(PAGE_PREFIX)])
        return {
            target: AppliedFile(page=pages[target].draft.slug, changes=placed)
            if target in pages
            else AppliedFile(target=target, changes=placed)
            for target, placed in changes.items()
            if target in pages or not target.startswith(PAGE_PREFIX)
        }

    def _page_files(self) -> Iterator[PageFile]:
        withheld = self._claims.withheld()
        for records in self._pages.records.all():
            for record, page in zip(records, self._pages.pages.compose(Caller.system(), records), strict=True):
                # A title follows its fact's corrections, but a failing check hides it only for a while.
                is_hidden = not withheld.isdisjoint([page.reference, *page.fact_references])
                provenance = PageProvenance.parse({name: getattr(record, name) for name in PageProvenance.model_fields})
                properties = {**record.properties, files.PAGE_PROVENANCE: provenance.to_json()}
                title = record.draft.title if is_hidden else page.title
                yield PageFile(replace(record.draft, title=title, properties=properties), record.id)

    def _outdated(self, folder: Path, written: dict[Path, str]) -> Iterator[Path]:
        """Files of an earlier export. One that this store does not know may be waiting to be imported."""
        others = (*files.yaml_files(folder / files.FACTS), *files.yaml_files(folder / files.APPLIED))
        for path in (*(path for path in others if path not in written), *(folder / files.PAGES).rglob("*.md")):
            with suppress(TacitError):
                if self._is_known(folder, path):
                    yield path

    def _is_known(self, folder: Path, path: Path) -> bool:
        if path.suffix == ".md":
            values, _ = front_matter.split(read_text(path))
            return bool(self._pages.records.by_id([str(values.get("id"))], deleted_too=True))
        if path.is_relative_to(folder / files.FACTS):
            return self._facts.get(fact_id_of(path, FactFile.read(path))) is not None
        return all(self._changesets.get(change.id.partition("-")[0]) for change in AppliedFile.read(path).changes)


def fact_id_of(path: Path, file: FactFile) -> str:
    """A file that was written by hand is known by its name."""
    return file.id or digest(path.stem) + digest(f"{path.stem}.")


def _fact_file(fact: Fact, revision: Revision, replaces: list[str]) -> FactFile:
    stated = revision.stated.to_json()
    filing = [
        link.to_json() | {"columns": [column for urn, column in revision.columns if urn == link.urn]}
        for link in revision.links
    ]
    provenance = {
        "taught_by": fact.author_email,
        "author_id": fact.author_id,
        "persona": fact.persona,
        "taught_at": fact.created_at,
        "calls": fact.calls,
        "worded_by": revision.created_by,
        "worded_at": revision.created_at,
        "approved_by": fact.reviewer_email,
        "approver_id": fact.reviewed_by,
        "approved_at": fact.reviewed_at,
        "applied_by": fact.applied_by,
        "applied_at": fact.applied_at,
        "self_applied": fact.self_applied,
        "changeset": fact.changeset_id,
    }
    return FactFile.parse(
        {
            **stated,
            **{
                name: getattr(fact, name)
                for name in ("id", "related_columns", "dimension", "category", "confidence", "source")
            },
            "text": revision.content,
            "kind": revision.kind,
            "term": revision.term,
            "term_is_stated": "term" in stated,
            "certainty": revision.certainty.name.lower(),
            "scope": revision.scope,
            "filed_on": filing,
            "never_filed_on": revision.unfiled,
            "type": fact.sink_class,
            "stale": fact.stale_reason,
            "replaces": replaces,
            "provenance": provenance,
        }
    )


def _file_name(title: str, unique: str) -> str:
    return f"{slugify(title)[:_MAX_NAME_CHARS].strip('-') or 'note'}-{unique}.yaml"
