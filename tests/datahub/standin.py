"""A stand-in for DataHub's GMS, on loopback. README.md says what each reply was checked against."""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from datahub.emitter.serialization_helper import post_json_transform
from datahub.ingestion.graph.client import entity_type_to_graphql
from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS, MetadataChangeProposalClass
from datahub.metadata.urns import Urn
from datahub.utilities.urns.error import InvalidUrnError

TOKEN = "token-of-the-stand-in"


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class StandIn:
    """Faults are switched on by attribute.

    - `fault(method, path, body)` may return a status to answer with, "hang", or "lose" to act and then not reply.
    - `lag` is for how many seconds a read still shows what a write replaced.
    - `largest_page` clamps a search, and `index_is_empty` is a search index that is being rebuilt.
    - `unknown_types` maps the entity types that this server lacks to the kind of error that they get.
    - `unreadable` holds URNs that the token's user may not read. That user is an editor, who may delete nothing.
    - `checks_versions` off is a server that ignores conditional writes.
    """

    def __init__(self):
        self.fault = lambda method, path, body: None
        self.lag = 0
        self.largest_page = 1000
        self.index_is_empty = False
        self.unknown_types = {}
        self.unreadable = set()
        self.checks_versions = True
        self.writes = []
        self.requests = []
        self.hanging = threading.Event()
        self._history = defaultdict(dict)
        self._cursors = {}
        self._lock = threading.RLock()
        self._released = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"hub": self}))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.recover()
        self._http.shutdown()
        self._http.server_close()

    def fail_with(self, fault):
        self._released.clear()
        self.fault = lambda method, path, body: fault

    def recover(self):
        self.fault = lambda method, path, body: None
        self._released.set()

    def expire_cursors(self):
        self._cursors.clear()

    def store(self, urn, name, value):
        """Puts an aspect in place unchecked, as a newer server might hold it. None deletes it."""
        with self._lock:
            self._history[urn].setdefault(name, []).append((time.monotonic(), value))

    def aspects_of(self, urn, lag=0):
        """Each aspect's value and version."""
        found = {}
        for name, states in self._history.get(urn, {}).items():
            shown = [value for written, value in states if not lag or written <= time.monotonic() - lag]
            if shown and shown[-1] is not None:
                found[name] = (shown[-1], str(len(shown)))
        return found

    def listed(self, types, groups):
        """The URNs that the search index has for these types, that pass all the rules of any group."""
        return [urn for urn in sorted(self._history) if _matches(urn, self.aspects_of(urn), types, groups)]

    def answer(self, method, path, query, body):
        with self._lock:
            match method, path.split("/")[1:]:
                case "GET", ["config"]:
                    return {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v1.3.0"}}}
                case "POST", ["api", "graphql"]:
                    return self._scroll(body["query"], body["variables"])
                case "POST", ["aspects"] if query.get("action") == ["ingestProposal"]:
                    return self._ingest(body["proposal"])
                case "GET", ["entitiesV2", urn]:
                    return self._entity(unquote(urn))
                case "POST", ["openapi", "v3", "entity", _, "batchGet"]:
                    return self._batch(body, with_versions=query.get("systemMetadata") == ["true"])
                case "POST", ["openapi", "v3", "entity", "scroll"]:
                    return self._scroll_openapi(
                        body["entities"], int(query["count"][0]), query.get("scrollId", [""])[0]
                    )
                case "DELETE", _:
                    raise Refusal(403, "The user is unauthorized to DELETE entities.")
        raise Refusal(404, f"No route for {method} {path}")

    def _scroll(self, query, variables):
        assert "scrollAcrossEntities" in query
        cursor = variables.get("scrollId")
        fault = "SERVER_ERROR" if cursor and cursor not in self._cursors else None
        if fault := fault or self.unknown_types.get(variables["types"][0]):
            error = {"message": "An unknown error occurred.", "extensions": {"type": fault}}
            return {"errors": [error], "data": {"scrollAcrossEntities": None}}
        urns, following, total = self._page(
            variables["types"], variables.get("orFilters"), variables["batchSize"], cursor
        )
        if urns and variables["types"][0] in ("INCIDENT", "DATA_CONTRACT"):
            error = {"message": "'entity' was declared as a non null type.", "extensions": {"classification": "Null"}}
            return {"errors": [error], "data": {"scrollAcrossEntities": None}}
        results = [{"entity": {"urn": urn}} for urn in urns]
        return {"data": {"scrollAcrossEntities": {"nextScrollId": following, "total": total, "searchResults": results}}}

    def _scroll_openapi(self, kinds, size, cursor):
        types = list(map(entity_type_to_graphql, kinds))
        if types[0] in self.unknown_types:
            raise Refusal(400, f"Failed to find entity with name {kinds[0]} in EntityRegistry")
        urns, following, _ = self._page(types, None, size, cursor)
        return {"entities": [{"urn": urn} for urn in urns]} | ({"scrollId": following} if following else {})

    def _page(self, types, groups, size, cursor):
        urns, start = (
            self._cursors[cursor] if cursor else ([] if self.index_is_empty else self.listed(types, groups), 0)
        )
        end = start + min(size, self.largest_page)
        following = f"cursor-{time.monotonic_ns()}" if start < end < len(urns) else None
        self._cursors[following] = (urns, end)
        return urns[start:end], following, len(urns)

    def _entity(self, urn):
        """A well-formed URN of nothing is answered with its key, as if it existed."""
        aspects = {name: value for name, (value, _) in self.aspects_of(urn).items()} | _key_aspect(urn)
        return {"urn": urn, "aspects": {name: {"name": name, "value": value} for name, value in aspects.items()}}

    def _batch(self, requests, with_versions):
        if any(request["urn"] in self.unreadable for request in requests):
            raise Refusal(403, "The user is unauthorized to READ entities.")
        entities = []
        for request in requests:
            aspects = self.aspects_of(request["urn"], self.lag)
            entity = {"urn": request["urn"]} | {
                name: {"value": key} for name, key in _key_aspect(request["urn"]).items()
            }
            for name in aspects.keys() & request.keys():
                value, version = aspects[name]
                entity[name] = {"value": value} | ({"systemMetadata": {"version": version}} if with_versions else {})
            entities.append(entity)
        return entities

    def _ingest(self, proposal):
        urn, name, text = proposal["entityUrn"], proposal["aspectName"], proposal["aspect"]["value"]
        if proposal.keys() - set(MetadataChangeProposalClass.RECORD_SCHEMA.fields_dict) or not text.isascii():
            raise Refusal(400, "Parameters of method 'ingestProposal' failed validation")
        if _key_class(urn).ASPECT_INFO["keyForEntity"] != proposal["entityType"] or proposal["changeType"] != "UPSERT":
            raise Refusal(400, "Wrong entity type or change type")
        if name not in _key_class(urn).ASPECT_INFO["entityAspects"]:
            raise Refusal(422, f"Unknown aspect {name} for entity {proposal['entityType']}")
        value = json.loads(text)
        try:
            is_valid = ASPECT_NAME_MAP[name].from_obj(post_json_transform(value)).validate()
        except Exception:
            is_valid = False
        if not is_valid:
            raise Refusal(422, f"Failed to validate record with class {name}")
        expected = proposal.get("headers", {}).get("If-Version-Match")
        actual = self.aspects_of(urn).get(name, (None, "-1"))[1]
        if self.checks_versions and expected not in (None, actual):
            raise Refusal(422, f"Expected version {expected}, actual version {actual}")
        self.store(urn, name, value)
        self.writes.append((urn, name))
        return {"value": urn}


def _key_class(urn):
    try:
        return KEY_ASPECTS[Urn.from_string(urn).entity_type]
    except (InvalidUrnError, KeyError) as error:
        raise Refusal(400, f"Invalid urn: {urn}") from error


def _key_aspect(urn):
    return {_key_class(urn).ASPECT_NAME: {}}


def _matches(urn, aspects, types, groups):
    values = {name: value for name, (value, _) in aspects.items()}
    if not values or values.get("status", {}).get("removed") or entity_type_to_graphql(urn.split(":")[2]) not in types:
        return False
    fields = {
        "platform.keyword": urn.partition("(")[2].partition(",")[0],
        "source": values.get("queryProperties", {}).get("source"),
        "removed": "false",
    }
    for assigned in values.get("structuredProperties", {}).get("properties", ()):
        fields[assigned["propertyUrn"].replace("urn:li:structuredProperty:", "structuredProperties.")] = True

    def passes(rule):
        found = (
            rule["field"] in fields if rule.get("condition") == "EXISTS" else fields[rule["field"]] in rule["values"]
        )
        return found != rule.get("negated", False)

    return not groups or any(all(map(passes, group["and"])) for group in groups)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    hub: StandIn

    def handle_request(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        body, address = json.loads(raw) if raw else None, urlsplit(self.path)
        self.hub.requests.append(address.path)
        fault = self.hub.fault(self.command, self.path, body)
        try:
            if isinstance(fault, int):
                raise Refusal(fault, f"Failed with {self.headers.get('Authorization')}")
            if self.headers.get("Authorization") != f"Bearer {TOKEN}":
                raise Refusal(401, "Unauthorized to perform this action.")
            if fault == "hang":
                self.hub.hanging.set()
                self.hub._released.wait()
            else:
                status, reply = 200, self.hub.answer(self.command, address.path, parse_qs(address.query), body)
        except Refusal as refusal:
            status, reply = refusal.status, {"message": str(refusal), "status": refusal.status}
        if fault in ("hang", "lose"):
            self.close_connection = True
            return
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = handle_request

    def log_message(self, *_):
        pass
