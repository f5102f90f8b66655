"""Siblings: datasets that are one table, such as a Trino table, the Hive table beneath it and its dbt model."""

from collections.abc import Collection

from tacit.catalog.model.facets import Facet
from tacit.catalog.model.urns import storage_of
from tacit.references import DatasetUrn, parse_dataset_urn

DBT = "dbt"


def siblings_of(urn: str, facets: Collection[Facet]) -> set[str]:
    """The canonical URNs that a dataset's own aspects give as the same table."""
    dataset = parse_dataset_urn(urn)
    if dataset is None:
        return set()
    found = {sibling for facet in facets for sibling in facet.siblings}
    is_source = any(name.lower() == "source" for facet in facets for name in facet.sub_types)
    for facet in facets:
        found.update(upstream for upstream in facet.upstreams if _is_dbt_twin(dataset, upstream, is_source))
        # S3 ingestion writes `instance.bucket/path`, and only the instance tells where the bucket's name starts.
        if facet.instance and storage_of(dataset) and dataset.name.lower().startswith(f"{facet.instance.lower()}."):
            found.add(str(dataset._replace(name=dataset.name[len(facet.instance) + 1 :])))
    return found - {urn}


def are_namesakes(urn: str, other: str) -> bool:
    """Whether two datasets have the same schema and table name."""
    first, second = parse_dataset_urn(urn), parse_dataset_urn(other)
    return bool(first and second and first.name.split(".")[-2:] == second.name.split(".")[-2:])


def _is_dbt_twin(dataset: DatasetUrn, upstream: str, is_source: bool) -> bool:
    """DataHub's server pairs these as it ingests them, so a metadata file does not say that they are siblings.

    A dbt source is downstream of its table, and a table is downstream of its dbt model.
    """
    is_from_dbt = f":dataPlatform:{DBT}," in upstream
    fits = is_source and not is_from_dbt if dataset.platform == DBT else is_from_dbt
    return fits and are_namesakes(str(dataset), upstream)
