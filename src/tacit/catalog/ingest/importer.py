"""Imports a DataHub metadata file, a dbt manifest or an OSI model."""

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
from tacit.catalog.ingest.semantic_facets import SemanticFacets
from tacit.catalog.ingest.writer import Amendment, CatalogWriter, is_kept
from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.facets import Facet, Facets
from tacit.catalog.model.naming import Naming, UrnScheme
from tacit.catalog.model.semantics import SemanticLayer
from tacit.catalog.model.urns import kind_of
from tacit.errors import InvalidArguments
from tacit.store.jobs import Jobs
from tacit.store.rows import batches
from tacit.text.yaml_text import read_yaml_document
from tacit.textfile import read_text

if TYPE_CHECKING:
    from tacit.connectors.metadata_file import AspectChange, MetadataFile

FILE_SOURCE = "file"

Advance = Callable[[str, int, int], None]
"""Takes the name of a stage, how much of it is done and how much there is."""

_CHANGES_PER_WRITE = 500
_MAX_YAML_BYTES = 32 * 2**20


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
    layers: dict[str, SemanticLayer] = field(default_factory=dict)
    """The semantic layers, by source."""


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

        advance, schemas = advance or (lambda stage, done, total: None), schemas or {}
        if path.suffix.lower() in (".yaml", ".yml"):
            document = read_yaml_document(read_text(path, max_bytes=_MAX_YAML_BYTES), str(path))
            report = self._import_osi(document, self._scheme(connection), catalog, schemas, advance)
        elif (file := MetadataFile(path)).document is not None:
            load = self._import_osi if "semantic_model" in file.document else self._import_manifest
            report = load(file.document, self._scheme(connection), catalog, schemas, advance)
        elif connection or catalog or schemas:
            raise InvalidArguments(
                "--connection, --catalog and --schema apply only to a dbt manifest or an OSI model.",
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

    def _scheme(self, connection: str | None) -> UrnScheme:
        schemes = self._naming.schemes()
        scheme = next((scheme for scheme in schemes if connection in (None, scheme.connection)), None)
        if scheme is None:
            known = ", ".join(filter(None, (scheme.connection for scheme in schemes))) or "none"
            raise InvalidArguments(f"There is no connection {connection}.", hint=f"Connections: {known}.")
        return scheme

    def _import_manifest(
        self,
        manifest: dict[str, Any],
        scheme: UrnScheme,
        catalog: str | None,
        schemas: Mapping[str, str],
        advance: Advance,
    ) -> CatalogImportReport:
        try:
            project = DbtProject(manifest, scheme, catalog, schemas)
            tables, layer = project.tables(), project.semantic_layer()
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InvalidArguments(
                f"The manifest is not in the form that dbt writes ({type(error).__name__}: {error}).",
                hint="Write it again with `dbt parse`.",
            ) from error
        report = CatalogImportReport(f"dbt:{project.name}")
        self._write_project(report, tables, layer, advance)
        return report

    def _import_osi(
        self, document: Any, scheme: UrnScheme, catalog: str | None, schemas: Mapping[str, str], advance: Advance
    ) -> CatalogImportReport:
        from tacit.catalog.ingest.osi import read_osi

        report = CatalogImportReport("osi")
        for name, layer in read_osi(document, scheme, catalog, schemas).items():
            report.source = f"osi:{name}"
            self._write_project(report, {}, layer, advance)
        return report

    def _write_project(
        self, report: CatalogImportReport, tables: dict[str, Facets], layer: SemanticLayer, advance: Advance
    ) -> None:
        """Replaces all that `report.source` says."""
        semantics = SemanticFacets(layer)
        others, definitions = semantics.entities()
        tables = tables | {urn: tables.get(urn, {}) | facets for urn, facets in semantics.tables().items()}
        report.tables, report.others = report.tables + len(tables), report.others + len(others)
        report.layers[report.source] = layer
        report.definitions |= {urn: [] for urn in self._writer.urns(report.source, "glossaryTerm")} | definitions
        run, entities, done = self._writer.begin(report.source), tables | others, 0
        for batch in batches(entities.items()):
            report.changed += self._writer.write_facets(report.source, dict(batch), run=run)
            advance("Indexing", done := done + len(batch), len(entities))
        report.changed += self._writer.sweep(report.source, run)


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
