"""Reads and writes aspects on DataHub's GMS, through its SDK.

Aspects stay raw JSON from end to end: the SDK's classes would drop the fields that a newer server has.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import requests
from datahub.configuration.common import GraphError, OperationalError
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.ingestion.graph.client import DataHubGraph, entity_type_to_graphql
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata.schema_classes import ChangeTypeClass, GenericAspectClass, MetadataChangeProposalClass

from tacit.config.toolkits import DataHubInstance
from tacit.connectors.datahub_model import (
    ABSENT,
    Aspect,
    DataHubDown,
    DataHubRefused,
    ScrollPage,
    SearchFailed,
    WriteConflict,
)

_SCROLL = """query scrollUrns(
  $types: [EntityType!], $query: String!, $orFilters: [AndFilterInput!], $batchSize: Int!, $scrollId: String
) {
  scrollAcrossEntities(input: {
    types: $types, query: $query, orFilters: $orFilters, count: $batchSize, scrollId: $scrollId,
    searchFlags: {skipHighlighting: true, skipAggregates: true, skipCache: true}
  }) { nextScrollId total searchResults { entity { urn } } }
}"""
_JSON = {"Content-Type": "application/json", "Accept": "application/json"}


class DataHubClient:
    """Makes each request once. Callers retry, since they can be stopped while they wait."""

    def __init__(self, config: DataHubInstance) -> None:
        self._token = config.token.get_secret_value() if config.token else ""
        self._timeout = config.timeout.total_seconds()
        self._graph = DataHubGraph(
            DatahubClientConfig(
                server=config.gms_url,
                token=self._token or None,
                timeout_sec=self._timeout,
                retry_max_times=0,
                retry_status_codes=[],
            )
        )
        self._url = config.gms_url

    def close(self) -> None:
        self._graph.close()

    def scroll(
        self, entity_type: str, filters: Mapping[str, Sequence[str]], size: int, cursor: str | None
    ) -> ScrollPage:
        """A page of the search index, which leaves out soft-deleted entities and may lag behind."""
        rules = [{"field": name, "condition": "EQUAL", "values": list(values)} for name, values in filters.items()]
        variables = {
            "types": [entity_type_to_graphql(entity_type)],
            "query": "*",
            "orFilters": [{"and": rules}] if rules else None,
            "batchSize": size,
            "scrollId": cursor,
        }
        with self._translated():
            found = self._graph.execute_graphql(_SCROLL, variables)["scrollAcrossEntities"]
            urns = [result["entity"]["urn"] for result in found["searchResults"] if result["entity"]]
            return ScrollPage(urns, found["nextScrollId"], found.get("total") or 0)

    def aspects(
        self, entity_type: str, urns: Sequence[str], names: Sequence[str], *, versions: bool = False
    ) -> dict[str, dict[str, Aspect]]:
        """From the primary store. Every URN has an entry, which is empty if DataHub knows nothing of it."""
        request = [{"urn": urn, **{name: {} for name in names}} for urn in urns]
        found: dict[str, dict[str, Aspect]] = {urn: {} for urn in urns}
        path = f"/openapi/v3/entity/{entity_type}/batchGet" + ("?systemMetadata=true" if versions else "")
        with self._translated():
            for entity in self._send("POST", path, request).json() if urns else ():
                given = {name: entity[name] for name in names if entity.get(name) is not None}
                found[entity["urn"]] = {
                    name: Aspect(dict(reply["value"]), (reply.get("systemMetadata") or {}).get("version"))
                    for name, reply in given.items()
                }
        return found

    def write(self, entity_type: str, urn: str, name: str, value: Mapping[str, Any], *, over: Aspect | None) -> None:
        """Replaces an aspect, provided that it is still `over`; raises `WriteConflict` if it is not."""
        version = over.version if over else ABSENT
        proposal = MetadataChangeProposalClass(
            entityType=entity_type,
            entityUrn=urn,
            changeType=ChangeTypeClass.UPSERT,
            aspectName=name,
            # The field holds bytes, in which GMS takes only ASCII: json.dumps escapes the rest.
            aspect=GenericAspectClass(json.dumps(value).encode(), "application/json"),
            headers={"If-Version-Match": str(version)} if version else None,
        )
        # The SDK's own emit_mcp would escape a URN that is not ASCII twice, and so write to another entity.
        with self._translated():
            body = {"proposal": pre_json_transform(proposal.to_obj()), "async": "false"}
            self._send("POST", "/aspects?action=ingestProposal", body)

    def delete(self, entity_type: str, urn: str, aspect: str | None = None) -> None:
        """Deletes one aspect, or the whole entity."""
        with self._translated():
            self._send(
                "DELETE", f"/openapi/v3/entity/{entity_type}/{quote(urn, safe='')}" + f"/{aspect}" * bool(aspect)
            )

    def _send(self, method: str, path: str, body: object = None) -> requests.Response:
        data = None if body is None else json.dumps(body)
        response = self._graph.session.request(
            method, self._url + path, data=data, headers=_JSON, allow_redirects=False
        )
        if not 200 <= response.status_code < 300:
            raise requests.HTTPError(response=response)
        return response

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, requests.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, OperationalError) else error
            raise self._refusal(getattr(cause, "response", None)) from None
        except GraphError as error:
            # GraphQL reports the server's own faults with status 200.
            failure = SearchFailed if "SERVER_ERROR" in str(error) else DataHubRefused
            raise failure(f"DataHub could not search: {self._safe(str(error))}") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            # A reply of unknown shape must not be taken for an empty one, which a write would then replace.
            hint = "Check that url names DataHub's GMS, of version 0.14 or later."
            raise DataHubDown(f"DataHub's reply has an unknown shape ({type(error).__name__}).", hint=hint) from None
        except requests.RequestException as error:
            timed_out = isinstance(error, requests.Timeout) or "timed out" in str(error)
            cause_text = f"did not answer within {self._timeout:g} s" if timed_out else "can't be reached"
            raise DataHubDown(f"DataHub {cause_text}.", hint="Check that it is running, and its url.") from None

    def _refusal(self, response: requests.Response | None) -> Exception:
        if response is None:
            return DataHubDown("DataHub failed without saying why.")
        status, detail = response.status_code, self._safe(_message(response))
        if status in (401, 403):
            hint = "Set a live token whose user may read and edit these entities."
            return DataHubDown(f"DataHub did not accept the token (HTTP {status}).", hint=hint)
        if status in (409, 412) or "Expected version" in response.text:
            return WriteConflict("The aspect was changed in DataHub meanwhile.")
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("Retry-After", "")
            return DataHubDown(
                f"DataHub failed (HTTP {status}). {detail}".strip(), retry_after=float(wait) if wait.isdigit() else 0
            )
        return DataHubRefused(f"DataHub refused the request (HTTP {status}). {detail}".strip())

    def _safe(self, text: str) -> str:
        return " ".join((text.replace(self._token, "***") if self._token else text).split())[:300]


def _message(response: requests.Response) -> str:
    try:
        body = response.json()
    except ValueError:
        return ""
    return str(body.get("message") or body.get("error") or "") if isinstance(body, dict) else ""
