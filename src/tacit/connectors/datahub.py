"""Reads and writes aspects on DataHub's GMS, through its SDK.

Aspects stay raw JSON from end to end: the SDK's classes would drop the fields that a newer server has.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import requests
from datahub.cli.cli_utils import fixup_gms_url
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
    Forbidden,
    ScrollPage,
    SearchFailed,
    SearchFilter,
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
# GraphQL's search can't map these types' URNs to entities, and so fails as soon as it finds one.
_NOT_IN_GRAPHQL = ("incident", "dataContract")
_JSON = {"Content-Type": "application/json", "Accept": "application/json"}


def gms_url(config: DataHubInstance) -> str:
    """The SDK corrects the addresses of DataHub Cloud, and every request must go where its own do."""
    return fixup_gms_url(config.url.rstrip("/").removesuffix("/api/graphql"))


class DataHubClient:
    """Makes each request once. Callers retry, since they can be stopped while they wait."""

    def __init__(self, config: DataHubInstance) -> None:
        self._token = config.token.get_secret_value() if config.token else ""
        self._timeout = config.timeout.total_seconds()
        self._url = gms_url(config)
        self._graph = DataHubGraph(
            DatahubClientConfig(
                server=self._url,
                token=self._token or None,
                timeout_sec=self._timeout,
                retry_max_times=0,
                retry_status_codes=[],
            )
        )

    def close(self) -> None:
        self._graph.close()

    def scroll(self, entity_type: str, any_of: Sequence[SearchFilter], size: int, cursor: str | None) -> ScrollPage:
        """A page of the search index, which leaves out soft-deleted entities and may lag behind."""
        if entity_type in _NOT_IN_GRAPHQL:
            # A server too old for that route may be one whose GraphQL does have the type.
            with suppress(DataHubRefused):
                return self._scroll_openapi(entity_type, size, cursor)
        rules = [
            {"field": rule.field, "condition": "EQUAL" if rule.values else "EXISTS", "values": list(rule.values)}
            for rule in any_of
        ]
        variables = {
            "types": [entity_type_to_graphql(entity_type)],
            "query": "*",
            "orFilters": [{"and": [rule]} for rule in rules] or None,
            "batchSize": size,
            "scrollId": cursor,
        }
        with self._translated():
            found = self._graph.execute_graphql(_SCROLL, variables)["scrollAcrossEntities"]
            urns = [result["entity"]["urn"] for result in found["searchResults"] if result["entity"]]
            return ScrollPage(urns, found["nextScrollId"], found.get("total") or 0)

    def _scroll_openapi(self, entity_type: str, size: int, cursor: str | None) -> ScrollPage:
        query = urlencode({"count": size, "skipCache": "true"} | ({"scrollId": cursor} if cursor else {}))
        with self._translated():
            found = self._send(f"/openapi/v3/entity/scroll?{query}", {"entities": [entity_type]}).json()
            urns = [entity["urn"] for entity in found.get("entities") or ()]
            return ScrollPage(urns, found.get("scrollId"), found.get("totalCount") or 0)

    def readable_aspects(
        self, entity_type: str, urns: Sequence[str], names: Sequence[str]
    ) -> dict[str, dict[str, Aspect]]:
        """As `aspects`, less the entities that the token may not read. DataHub refuses a whole batch for one."""
        try:
            return self.aspects(entity_type, urns, names)
        except Forbidden:
            halves = (urns[: len(urns) // 2], urns[len(urns) // 2 :]) if len(urns) > 1 else ()
            return {
                urn: found for half in halves for urn, found in self.readable_aspects(entity_type, half, names).items()
            }

    def aspects(
        self, entity_type: str, urns: Sequence[str], names: Sequence[str], *, versions: bool = False
    ) -> dict[str, dict[str, Aspect]]:
        """From the primary store. Every URN has an entry, which is empty if DataHub knows nothing of it."""
        request = [{"urn": urn, **{name: {} for name in names}} for urn in urns]
        found: dict[str, dict[str, Aspect]] = {urn: {} for urn in urns}
        path = f"/openapi/v3/entity/{entity_type}/batchGet" + ("?systemMetadata=true" if versions else "")
        with self._translated():
            for entity in self._send(path, request).json() if urns else ():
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
            self._send("/aspects?action=ingestProposal", body)

    def _send(self, path: str, body: object) -> requests.Response:
        response = self._graph.session.post(
            self._url + path, data=json.dumps(body), headers=_JSON, allow_redirects=False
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
            failure = Forbidden if status == 403 else DataHubDown
            return failure(f"DataHub did not accept the token (HTTP {status}).", hint=hint)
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
