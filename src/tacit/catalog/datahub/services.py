"""Assembles DataHub sync and write-back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tacit.catalog.datahub.writeback import WriteBack

if TYPE_CHECKING:
    from tacit.catalog.services import CatalogServices
    from tacit.core import Core
    from tacit.query.services import QueryServices


@dataclass(frozen=True)
class DataHubServices:
    writeback: WriteBack


def build_datahub(core: Core, query: QueryServices, catalog: CatalogServices) -> DataHubServices:
    return DataHubServices(WriteBack())
