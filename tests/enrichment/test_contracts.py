"""A table's data contract and structured properties, as DataHub's own classes write them."""

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as aspects

from tests.enrichment import ferries
from tests.enrichment.ferries import CROSSINGS, PORTS, urn

CONTRACT, FRESH, FILLED = "urn:li:dataContract:crossings", "urn:li:assertion:fresh", "urn:li:assertion:filled"


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    config = {"enrichment": {"session_dedup": {"mode": "summary"}}}
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"), config)


def tell(server, *pairs):
    proposals = [MetadataChangeProposalWrapper(entityUrn=entity, aspect=aspect) for entity, aspect in pairs]
    ferries.import_catalog(server, [proposal.to_obj(simplified_structure=True) for proposal in proposals])


def run_of(assertion, outcome):
    result = aspects.AssertionResultClass(outcome)
    return assertion, aspects.AssertionRunEventClass(1, "run", urn(CROSSINGS), "COMPLETE", assertion, result=result)


def test_a_contract_follows_its_assertions_and_is_repeated_only_while_it_fails(server):
    def first_and_repeat():
        handle = server.ok("platform_info")["session_id"]
        first, repeat = (server.ok("trino_query", sql=f"SELECT 1 FROM {CROSSINGS}", session_id=handle) for _ in "12")
        return first["semantic_context"]["data_contract"], repeat["compact_context"].get("data_contract")

    terms = aspects.DataContractPropertiesClass(
        urn(CROSSINGS),
        freshness=[aspects.FreshnessContractClass(FRESH)],
        dataQuality=[aspects.DataQualityContractClass(FILLED)],
    )
    tell(server, (CONTRACT, terms), (CONTRACT, aspects.DataContractStatusClass("PENDING")), run_of(FRESH, "SUCCESS"))
    assert first_and_repeat()[0]["status"] == "PENDING"

    tell(server, (FILLED, aspects.AssertionRunSummaryClass(assertionStatus="PASSING")))
    first, repeat = first_and_repeat()
    assert (first["status"], repeat) == ("PASSING", None)

    tell(server, run_of(FILLED, "FAILURE"))
    failing = {
        "status": "FAILING",
        "assertion_results": [
            {"assertion_urn": FILLED, "type": "DATA_QUALITY", "status": "FAILING"},
            {"assertion_urn": FRESH, "type": "FRESHNESS", "status": "PASSING"},
        ],
    }
    joined = server.ok("trino_query", sql=f"SELECT 1 FROM {PORTS}, {CROSSINGS}")
    assert first_and_repeat() == (failing, failing)
    assert joined["additional_tables"][0]["data_contract"] == failing
    assert "data_contract" not in joined["semantic_context"]


def test_a_structured_property_has_its_display_name(server):
    name = "urn:li:structuredProperty:harbour.kept"
    definition = aspects.StructuredPropertyDefinitionClass(
        "harbour.kept", "urn:li:dataType:datahub.string", ["urn:li:entityType:datahub.dataset"], displayName="Kept for"
    )
    assigned = aspects.StructuredPropertiesClass([aspects.StructuredPropertyValueAssignmentClass(name, ["a year"])])
    tell(server, (name, definition), (urn(PORTS), assigned))

    assert server.ok("trino_query", sql=f"SELECT 1 FROM {PORTS}")["semantic_context"]["structured_properties"] == [
        {"qualified_name": "harbour.kept", "display_name": "Kept for", "values": ["a year"]}
    ]
