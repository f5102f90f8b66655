"""Stores the metrics that an import of the catalog brought."""

from tacit.access.caller import Caller
from tacit.catalog.ingest.importer import CatalogImportReport
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments
from tacit.metrics.layers import SemanticLayers


def store_metrics(layers: SemanticLayers, definitions: Definitions, report: CatalogImportReport) -> list[str]:
    """Returns a note on each metric that can't be computed, or whose SQL the engine refused. It remains a term."""
    notes = []
    for source, layer in report.layers.items():
        layers.put(source, layer)
        notes += [
            f"The metric {each.name} is a glossary term only: {each.problem}." for each in layer.metrics if each.problem
        ]
    for urn, given in report.definitions.items():
        try:
            checked = definitions.validate(Caller.system(), given)
        except InvalidArguments as error:
            notes.append(f"The metric {given[0].term} does not run here: {error.message}")
            checked = []
        definitions.put(urn, checked)
    rivals = (each for each in definitions.conflicts(Caller.system()) if each.reference in report.definitions)
    return notes + [f"The metric {each.definition.term}: {each.conflict}" for each in rivals]
