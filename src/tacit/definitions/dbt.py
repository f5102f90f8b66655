"""Stores the SQL of dbt metrics as executable definitions."""

from collections.abc import Mapping

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.definitions.registry import Definitions
from tacit.errors import InvalidArguments


def store_definitions(definitions: Definitions, metrics: Mapping[str, list[SqlDefinition]]) -> list[str]:
    """Returns a note on each metric whose SQL the engine refused. Such a metric remains a glossary term."""
    notes = []
    for urn, given in metrics.items():
        try:
            checked = definitions.validate(Caller.system(), given)
        except InvalidArguments as error:
            notes.append(f"The metric {given[0].term} is a glossary term only: {error.message}")
            checked = []
        definitions.put(urn, checked)
    return notes
