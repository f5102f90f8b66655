"""`world` runs against the DataHub at TACIT_TEST_DATAHUB if that is set; `faulty` always has the stand-in."""

import os
import uuid
from contextlib import closing

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata import schema_classes as models

from tests.datahub.standin import TOKEN, StandIn
from tests.support.server import merged
from tests.support.services import wait_until

STAMP = models.AuditStampClass(1_700_000_000_000, "urn:li:corpuser:datahub")
REQUIRED = ("auditStamp", "actor")


def schema(fields, **more):
    """`fields` maps each path to its ingested description."""
    kind = models.SchemaFieldDataTypeClass(models.StringTypeClass())
    columns = [models.SchemaFieldClass(path, kind, "varchar", description=text) for path, text in fields.items()]
    return models.SchemaMetadataClass(
        "s", "urn:li:dataPlatform:trino", 0, "", models.OtherSchemaClass(""), columns, **more
    )


def tags(*names):
    return models.GlobalTagsClass([models.TagAssociationClass(f"urn:li:tag:{name}") for name in names])


class World:
    """A DataHub, and a Tacit over a folder with `ferry.tickets`. Its catalog's name is new, so tests can share both."""

    def __init__(self, serve, folder, url, token, hub=None, config=None):
        self.hub = hub
        self.catalog = f"port_{uuid.uuid4().hex[:8]}"
        self.data = folder / self.catalog
        self.graph = DataHubGraph(DatahubClientConfig(server=url, token=token, retry_max_times=0))
        self._made = set()
        (self.data / "ferry").mkdir(parents=True)
        self.add_file("tickets")
        base = {
            "toolkits": {
                "datahub": {"enabled": True, "instances": {"hub": {"url": f"{url}/api/graphql", "token": token}}}
            },
            "knowledge": {"catalog_index": {"enabled": False}},
            "datahub_sync": {"write_wait": "20s"},
        }
        self.server = serve(merged(base, config or {}), data=self.data)

    def add_file(self, table):
        (self.data / "ferry" / f"{table}.csv").write_text("ticket_id,amount,deck\n1,1250,upper\n2,990,lower\n")

    def urn(self, table="tickets", platform="trino", env="PROD"):
        return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{self.catalog}.ferry.{table},{env})"

    def put(self, urn, *aspects):
        """As an ingestion or a person in DataHub would."""
        self._made.add(urn)
        for aspect in aspects:
            self.graph.emit_mcp(MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect))
        return urn

    def table(self, name="tickets", *aspects):
        """Puts a documented table into DataHub, and syncs."""
        described = models.DatasetPropertiesClass(description="One row for each crossing sold.")
        urn = self.put(self.urn(name), described, schema({"ticket_id": None, "amount": "amt", "deck": None}), *aspects)
        self.sync()
        return urn

    def aspects(self, urn):
        """What DataHub holds, leaving out what it makes by itself and aspects that say nothing."""
        found = self.graph.get_entity_raw(urn)["aspects"]
        own = ("browsePathsV2", "browsePaths", "dataPlatformInstance", "incidentsSummary")
        values = {
            name: aspect["value"] for name, aspect in found.items() if not name.endswith("Key") and name not in own
        }
        return {name: value for name, value in values.items() if any(v for k, v in value.items() if k not in REQUIRED)}

    def sync(self):
        if self.hub is None:
            wait_until(self._is_indexed, "DataHub's search index")
        done = self.server.app.datahub.sync.run()
        self.server.app.core.jobs.drain("datahub.write")
        return done

    def entity(self, urn):
        return self.server.ok("datahub_get_entity", urn=urn)

    def notes(self, urn):
        fields = self.server.ok("datahub_get_schema", urn=urn)["fields"]
        return {field["field_path"]: field.get("description") for field in fields}

    def apply(self, urn, *changes, **more):
        """Each change is its type, target and detail."""
        listed = [
            dict(zip(("change_type", "target", "detail", "query_sql"), change, strict=False)) for change in changes
        ]
        return self.server.ok("apply_knowledge", user="steward", action="apply", entity_urn=urn, changes=listed, **more)

    def roll_back(self, applied):
        return self.server.ok(
            "apply_knowledge", user="steward", action="rollback", changeset_id=applied["changeset_id"]
        )

    def state(self, urn):
        """Where the newest changeset on `urn` stands with DataHub."""
        listed = self.server.ok("apply_knowledge", user="steward", action="list_changesets", entity_urn=urn)
        return listed["changesets"][0]["datahub"]["state"]

    def close(self):
        for urn in self._made if self.hub is None else ():
            self.graph.hard_delete_entity(urn)
        self.graph.close()

    def _is_indexed(self):
        kinds = sorted({urn.split(":")[2] for urn in self._made})
        return not kinds or self._made <= set(
            self.graph.get_urns_by_filter(entity_types=kinds, status=None, skip_cache=True)
        )


@pytest.fixture(scope="module")
def world(serve_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    if url := os.environ.get("TACIT_TEST_DATAHUB"):
        with closing(World(serve_for_module, folder, url, os.environ.get("TACIT_TEST_DATAHUB_TOKEN"))) as made:
            yield made
    else:
        with closing(StandIn()) as hub, closing(World(serve_for_module, folder, hub.url, TOKEN, hub)) as made:
            yield made


@pytest.fixture
def faulty(serve, tmp_path, monkeypatch):
    """Makes a world of its own, with this config, whose `hub` is the stand-in."""
    monkeypatch.setattr("tacit.datahub.server._BACKOFF_SECONDS", (0, 0, 0))
    with closing(StandIn()) as hub:
        yield lambda config=None, token=TOKEN: World(serve, tmp_path, hub.url, token, hub, config)
