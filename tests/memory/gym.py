"""A small gym chain to teach facts about, and the calls that its people make."""

import json

import pytest

from tests.support.server import ADMIN, USERS

INSIGHTS = f"{ADMIN}/knowledge/insights"
CHANGESETS = f"{ADMIN}/knowledge/changesets"


def urn(table):
    return f"urn:li:dataset:(urn:li:dataPlatform:trino,gym.main.{table},PROD)"


MEMBERS, VISITS, DAILY, PAYROLL = map(urn, ("members", "visits", "visits_by_day", "payroll"))
VISITS_NOTE = "One row per check-in. Fees are in pence."
FILES = {
    "members": "member_id,home_club,plan,status\n1,Leeds,gold,open\n2,York,silver,open\n"
    "3,Leeds,gold,frozen\n4,York,gold,open\n",
    "visits": "visit_id,member_id,fee,minutes,status\n1,1,450,60,done\n2,1,450,45,done\n3,2,300,30,walked_out\n",
    "visits_by_day": "day,visit_count\n2031-05-01,2\n2031-05-02,1\n",
    "payroll": "staff_id,salary\n1,30000\n",
}
ASPECTS = [
    (VISITS, "datasetProperties", {"description": VISITS_NOTE}),
    (VISITS, "globalTags", {"tags": [{"tag": "urn:li:tag:core"}]}),
    (DAILY, "datasetProperties", {"description": "Daily counts, derived from gym.main.visits."}),
]


class Gym:
    """A server on the gym's files. `analyst` teaches, `steward` reviews, and `colleague` looks on."""

    def __init__(self, serve, folder, config=None, **options):
        self.data = folder / "gym"
        self.data.mkdir()
        for name, text in FILES.items():
            self.write(name, text)
        self.server = serve(config, data=self.data, **options)
        self.ok, self.fails = self.server.ok, self.server.fails
        proposals = [
            {
                "entityUrn": at,
                "entityType": "dataset",
                "aspectName": name,
                "changeType": "UPSERT",
                "aspect": {"json": value},
            }
            for at, name, value in ASPECTS
        ]
        (folder / "catalog.json").write_text(json.dumps(proposals))
        self.server.app.catalog.importer.run(folder / "catalog.json")
        self.server.settle()

    @property
    def http(self):
        return self.server.client().http

    def reset(self):
        """Undoes what a test taught and applied, so that the next can use the same server."""
        for changeset in self.http.get(CHANGESETS, params={"rolled_back": "false", "per_page": 100}).json()["data"]:
            self.http.post(f"{CHANGESETS}/{changeset['id']}/rollback").raise_for_status()
        mine = self.server.app.memory.mine
        for caller in map(self.server.caller, USERS):
            for memory in mine.browse(caller, limit=1000)[0]:
                mine.forget(caller, memory.fact.id)

    def write(self, table, text):
        (self.data / f"{table}.csv").write_text(text)

    def recrawl(self):
        self.server.app.catalog.index_data_folder()
        self.server.settle()

    def capture(self, content, *tables, user="analyst", type="business_knowledge", **more):
        return self.ok("memory_capture", type=type, content=content, entity_urns=list(tables), user=user, **more)

    def teach(self, content, *tables, **more):
        return self.capture(content, *tables, **more)["id"]

    def manage(self, command, user="analyst", **more):
        return self.ok("memory_manage", command=command, user=user, **more)

    def remembered(self, user="analyst", **more):
        return [record["content"] for record in self.manage("list", user, limit=100, **more)["records"]]

    def review(self, action, *ids, user="steward", **more):
        return self.ok("apply_knowledge", action=action, insight_ids=list(ids), user=user, **more)

    def refused(self, action, *ids, user="steward", **more):
        return self.fails("apply_knowledge", action=action, insight_ids=list(ids), user=user, **more)

    def describe(self, table, text, *ids, target="", **more):
        """Applies a description, and returns the changeset's id."""
        return self.review("apply", *ids, entity_urn=table, changes=[described(text, target)], **more)["changeset_id"]

    def share(self, content, table=VISITS, **more):
        """Teaches a fact and applies it to its table. Returns the ids of the fact and the changeset."""
        id_ = self.teach(content, table, **more)
        return id_, self.describe(table, content, id_)

    def insight(self, id_):
        return self.http.get(f"{INSIGHTS}/{id_}").json()

    def entity(self, table):
        return self.ok("datahub_get_entity", urn=table, user="colleague")

    def page(self, slug, user="colleague"):
        return self.ok("fetch", reference=f"mcp:knowledge_page:{slug}", user=user).get("document")

    def seen(self, question, table=VISITS, user="colleague"):
        """All that one user is given: by text, by entity, in the catalog and with a query's rows."""
        results = [
            self.ok("search", intent=question, user=user),
            self.ok("search", entity_urns=[table], user=user),
            self.ok("datahub_get_entity", urn=table, user=user),
            self.ok("trino_query", sql=f"SELECT * FROM {table.split(',')[1]}", user=user),
        ]
        return [json.dumps(result, ensure_ascii=False) for result in results]

    def sees(self, text, question, table=VISITS, user="colleague"):
        return any(text in result for result in self.seen(question, table, user))


def described(text, target=""):
    return {"change_type": "update_description", "target": target, "detail": text}


@pytest.fixture(scope="module")
def shared_gym(serve_for_module, tmp_path_factory):
    barred = {"clerk": {"tables": {"deny": ["gym.main.payroll"]}}}
    return Gym(serve_for_module, tmp_path_factory.mktemp("gym"), personas=barred)


@pytest.fixture
def gym(shared_gym):
    yield shared_gym
    shared_gym.reset()
