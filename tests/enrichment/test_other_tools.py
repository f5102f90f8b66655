"""Context on the results of S3 and API calls."""

import json
import uuid

import pytest

from tacit.enrichment.subject import OperationSubject
from tests.enrichment.ferries import aspect, import_catalog, import_pages, slugs, succeeds


@pytest.fixture(scope="module")
def server(serve_for_module, minio):
    return serve_for_module({"toolkits": {"s3": {"enabled": True, "instances": {"lake": minio.instance}}}})


def test_a_dataset_says_where_it_lies_and_its_objects_bring_it_and_its_rules(server, minio):
    bucket = f"context-{uuid.uuid4().hex}"
    minio.s3.create_bucket(Bucket=bucket)
    minio.s3.put_object(Bucket=bucket, Key="tides/2024.csv", Body=b"height\n412\n")
    urn = f"urn:li:dataset:(urn:li:dataPlatform:s3,{bucket}/tides,PROD)"
    counts = {"number_of_files": "1", "size_in_bytes": "11"}
    import_catalog(server, [aspect(urn, "datasetProperties", description="Heights in cm.", customProperties=counts)])
    succeeds(import_pages(server, datum=f"# Datum\n\nHeights in [tides]({urn}) are above the lowest tide only.\n"))

    place = server.ok("datahub_get_entity", urn=urn)["storage_context"][urn]
    listed = server.ok("s3_list_objects", bucket=bucket, prefix=place["prefix"], connection=place["connection"])

    assert (place["available"], place["object_count"], place["total_size"]) == (True, 1, 11)
    assert listed["semantic_context"]["matching_datasets"][0]["description"] == "Heights in cm."
    assert slugs(listed) == ["datum"]
    assert "semantic_context" not in server.ok("s3_list_objects", bucket=bucket, prefix="winds/")


def test_knowledge_filed_against_an_operation_rides_on_it_and_what_the_call_names_comes_first(server, tmp_path):
    paths = {f"/{name}": {"get": {"operationId": name, "responses": {}}} for name in ("healthz", "readyz")}
    spec = tmp_path / "status.json"
    spec.write_text(json.dumps({"openapi": "3.0.3", "info": {"title": "Status", "version": "1"}, "paths": paths}))
    succeeds(server.cli("import", "api", "status", spec, "--base-url", server.url))
    text = "Readiness only turns good once the folder is indexed."
    server.ok("memory_capture", type="operational_rule", content=text, entity_urns=["mcp:endpoint:(status,readyz)"])

    ready, healthy = (
        server.ok("api_invoke_endpoint", connection="status", operation_id=name) for name in ("readyz", "healthz")
    )

    assert [item["summary"] for item in ready["memory_context"]] == [text]
    assert "memory_context" not in healthy

    for harbour in ("Skerry", "Holm", "Voe", "Noss", "Wick", "Geo", "Ayre"):
        note = f"The harbour at {harbour} reports late."
        server.ok("memory_capture", type="episodic_event", content=note, entity_urns=["mcp:connection:(api,status)"])
    subject = OperationSubject(("mcp:connection:(api,status)",), "/harbours/skerry")

    (block,) = server.app.enricher.enrich(server.caller(), subject).blocks
    assert "Skerry" in block["memory_context"][0]["summary"]
