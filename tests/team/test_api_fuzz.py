"""Schemathesis, seeded, against the server's own OpenAPI description."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings

from tests.support.shop import write_shop
from tests.support.sizes import examples


@pytest.mark.timeout(600)
def test_no_request_to_any_route_gets_a_500(serve, tmp_path):
    server = serve(data=write_shop(tmp_path))
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    headers, failures, tried = {"Authorization": f"Bearer {server.key()}"}, [], set()
    for result in schema.get_all_operations():
        operation = result.ok()

        @settings(max_examples=examples(12), phases=[Phase.generate])
        @given(operation.as_strategy())
        def send(case):
            # A generated connection must never name a host that the server would then call.
            if "connection-instances" in case.path and isinstance(case.body, dict):
                case.body["config"] = {}
            case.headers = {}
            response = case.call(headers=headers)
            tried.add((case.method, case.path))
            assert response.status_code != 401
            if response.status_code >= 500 and response.status_code != 503:
                failures.append((case.method, case.path, case.path_parameters, case.query, case.body))

        send()
    assert failures == []
    assert len(tried) > 50
