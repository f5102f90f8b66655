"""Imports a DataHub metadata file or a dbt manifest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tacit.catalog.ingest.aspects import MalformedAspect, is_mapped, read_aspect
from tacit.catalog.ingest.dbt import DbtProject
from tacit.catalog.ingest.indexer import RELABEL
from tacit.catalog.ingest.patches import patched
from tacit.catalog.ingest.writer import Amendment, CatalogWriter, is_kept
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.facets import Facet, Facets
from tacit.catalog.model.naming import Naming
from tacit.catalog.model.urns import kind_of
from tacit.errors import InvalidArguments
from tacit.store.jobs import Jobs
from tacit.store.rows import batches

if TYPE_CHECKING:
    from tacit.connectors.metadata_file import AspectChange, MetadataFile

FILE_SOURCE = "file"

Advance = Callable[[str, int, int], None]
"""Takes the name of a stage, how much of it is done and how much there is."""

_CHANGES_PER_WRITE = 500


@dataclass
class CatalogImportReport:
    source: str
    tables: int = 0
    others: int = 0
    """Glossary terms, tags, saved queries and the like."""
    changed: int = 0
    skipped: int = 0
    """Aspects that the catalog has no use for."""
    problems: list[str] = field(default_factory=list)
    definitions: dict[str, list[SqlDefinition]] = field(default_factory=dict)
    """A dbt project's metrics as SQL, by the URN of their glossary term. One that is gone has an empty list."""


@dataclass(frozen=True)
class Importer:
    _jobs: Jobs
    _naming: Naming
    _writer: CatalogWriter

    def run(
        self,
        path: Path,
        *,
        connection: str | None = None,
        catalog: str | None = None,
        schemas: Mapping[str, str] | None = None,
        advance: Advance | None = None,
    ) -> CatalogImportReport:
        """Returns once word search finds what it loaded. `connection`, `catalog` and `schemas` place dbt's tables."""
        from tacit.connectors.metadata_file import MetadataFile

        file, advance = MetadataFile(path), advance or (lambda stage, done, total: None)
        if file.manifest is not None:
            report = self._import_manifest(file.manifest, connection, catalog, schemas or {}, advance)
        elif connection or catalog or schemas:
            raise InvalidArguments(
                "--connection, --catalog and --schema apply only to a dbt manifest.",
                hint="A metadata file names its tables by URN; map names with the connection's catalog_mapping.",
            )
        else:
            report = self._import_changes(file, advance)
        self._jobs.drain(RELABEL)
        return report

    def _import_changes(self, file: MetadataFile, advance: Advance) -> CatalogImportReport:
        from tacit.connectors.metadata_file import Unreadable

        report, seen = CatalogImportReport(FILE_SOURCE), set[str]()
        for batch in batches(file.changes(), _CHANGES_PER_WRITE):
            amendments: dict[str, list[Amendment]] = defaultdict(list)
            for change in batch:
                if isinstance(change, Unreadable):
                    report.problems.append(f"Item {change.item} was left out: {change.reason}.")
                elif not kind_of(change.urn):
                    report.problems.append(f"Item {change.item} was left out: {change.urn[:200]!r} is not a URN.")
                elif not is_kept(change.urn) or (change.aspect and not is_mapped(change.aspect)):
                    report.skipped += 1
                else:
                    amendments[change.urn].append(partial(_amended, change, report.problems))
            self._writer.amend(FILE_SOURCE, amendments)
            seen.update(amendments)
            advance("Reading", batch[-1].item, file.count)
        for count in self._writer.settle(FILE_SOURCE):
            report.changed += count
            advance("Indexing", report.changed, len(seen))
        datasets = [urn for urn in seen if kind_of(urn) == "dataset"]
        report.tables, report.others = self._writer.count_tables(datasets), len(seen) - len(datasets)
        return report

    def _import_manifest(
        self,
        manifest: dict[str, Any],
        connection: str | None,
        catalog: str | None,
        schemas: Mapping[str, str],
        advance: Advance,
    ) -> CatalogImportReport:
        rules = self._naming.rules()
        rule = next((rule for rule in rules if connection in (None, rule.connection)), None)
        if rule is None:
            known = ", ".join(filter(None, (rule.connection for rule in rules))) or "none"
            raise InvalidArguments(f"There is no connection {connection}.", hint=f"Connections: {known}.")
        try:
            project = DbtProject(manifest, rule, catalog, schemas)
            tables, (terms, definitions) = project.tables(), project.metrics()
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InvalidArguments(
                f"The manifest is not in the form that dbt writes ({type(error).__name__}: {error}).",
                hint="Write it again with `dbt parse`.",
            ) from error
        report = CatalogImportReport(f"dbt:{project.name}", len(tables), len(terms))
        report.definitions = {urn: [] for urn in self._writer.urns(report.source, "glossaryTerm")} | definitions
        run, entities, done = self._writer.begin(report.source), tables | terms, 0
        for batch in batches(entities.items()):
            report.changed += self._writer.write_facets(report.source, dict(batch), run=run)
            advance("Indexing", done := done + len(batch), len(entities))
        report.changed += self._writer.sweep(report.source, run)
        return report


def _amended(change: AspectChange, problems: list[str], facets: Facets) -> Facets:
    if change.action == "delete":
        return {name: facet for name, facet in facets.items() if change.aspect not in ("", name)}
    try:
        if change.action == "patch":
            return facets | {change.aspect: patched(change.aspect, facets.get(change.aspect, Facet()), change.value)}
        return facets | {change.aspect: read_aspect(change.aspect, change.value) or Facet()}
    except MalformedAspect as error:
        problems.append(f"Item {change.item} ({change.aspect} of {change.urn}) was left out: {error}.")
        return facets
