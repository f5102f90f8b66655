"""Knowledge as text files: export, import into a new home, and validation for a team's CI."""

import json
import re
import shutil
from difflib import unified_diff

import pytest

from tacit.retrieval.links import Links, PassageLink
from tests.memory.gym import CHANGESETS, MEMBERS, VISITS, Gym
from tests.support.server import PORTAL_API

QUERY = "SELECT member_id, sum(minutes) FROM gym.main.visits GROUP BY 1"
COUNT = "SELECT count(*) FROM gym.main.members"
TAKINGS = (
    "---\ndefinitions:\n- {{term: takings, table: gym.main.visits, measure: 'sum({})'}}\n---\nWhat the desk takes."
)
QUESTIONS = ("pilot club", "long visits", "Who trains for longest?", "How many members?", "takings", "refunds")
STATEMENTS = (
    "SELECT sum(minutes) AS takings FROM gym.main.visits",
    "SELECT sum(fee) AS takings FROM gym.main.visits WHERE status <> 'walked_out'",
    "SELECT count(*) AS long_visits FROM gym.main.visits",
    COUNT,
)
TIME = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+Z")
VARYING = ("call_reference", "session_id", "stats", "last_held_at")


def teach_everything(gym):
    def apply(text, *tables, **more):
        return gym.review("apply", gym.teach(text, *tables, **more))

    for slug, column in (("takings", "fee"), ("a-rival", "minutes")):
        page = {"slug": slug, "title": slug.title(), "body": TAKINGS.format(column), "force_new": True}
        gym.http.post(f"{PORTAL_API}/knowledge-pages", json=page).raise_for_status()
    link = PassageLink(gym.page("takings")["reference"], "a-passage", MEMBERS, 0, "dismissed")
    Links(gym.server.app.core.store).decide(link, "steward")
    apply("The pilot club is Leeds.")
    apply("Correction: the pilot club is York.\n\n  Größe: 含税, 'no' \r\n# really", user="colleague")
    apply("A long visit means an hour or more.", definition={"table": "visits", "segment": "minutes >= 60"})
    apply("Always leave out those who left early.", definition={"table": "visits", "always": "status <> 'walked_out'"})
    apply(
        "Plans have short codes.",
        definition={"table": "members", "column": "plan", "codes": {"NO": "none", "007": "spy"}},
    )
    apply("There are 4 members.", MEMBERS, check={"sql": COUNT, "expect": 4})
    gym.review(
        "apply", gym.teach("There are 77 gold members.", MEMBERS, check={"sql": COUNT, "expect": 77}), override="Late."
    )
    call = gym.ok("trino_query", sql=QUERY, purpose=QUESTIONS[2], user="analyst")["call_reference"]["reference"]
    apply("This is the verified query.", sources=[call])
    edited, _ = gym.share("Refunds are paid within 48 hours.")
    gym.manage("update", id=edited, content="Refunds are a secret, unreviewed edit.")
    gym.review(
        "apply", entity_urn=MEMBERS, changes=[{"change_type": "add_tag", "target": "column:plan", "detail": "tier"}]
    )
    gym.review("retract", gym.share("Lockers are a secret, retracted matter.")[0])
    gym.teach("I keep a secret preference.", type="personal_preference")
    gym.teach("Towels are a secret, pending matter.")


@pytest.fixture(scope="module")
def homes(serve_for_module, tmp_path_factory):
    """A home that was taught, its export, and a new home that imported it."""
    taught, fresh = (Gym(serve_for_module, tmp_path_factory.mktemp("home")) for _ in range(2))
    teach_everything(taught)
    folder = tmp_path_factory.mktemp("knowledge")
    run(taught, "export", folder)
    run(fresh, "import", folder)
    return taught, folder, fresh


@pytest.fixture
def copy(homes, tmp_path):
    return shutil.copytree(homes[1], tmp_path / "copy")


def run(gym, verb, folder, *flags, exit_code=0):
    result = gym.server.cli(verb, "knowledge", folder, *flags)
    assert result.exit_code == exit_code, result.output or result.exception
    gym.server.settle()
    return result.output


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in folder.rglob("*") if path.is_file()}


def change(folder, pattern, old, new):
    (path,) = folder.glob(pattern)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def answers(gym):
    def steady(value):
        if isinstance(value, dict):
            return {key: steady(each) for key, each in value.items() if key not in VARYING}
        if isinstance(value, list):
            return [steady(each) for each in value]
        return TIME.sub("", value) if isinstance(value, str) else value

    searches = [gym.ok("search", intent=question, user="admin") for question in QUESTIONS]
    return steady([*searches, *(gym.ok("trino_query", sql=sql, user="admin") for sql in STATEMENTS)])


def test_a_new_home_exports_the_same_files_and_gives_the_same_searches_and_warnings(homes, tmp_path):
    taught, folder, fresh = homes
    run(fresh, "export", tmp_path)
    assert contents(tmp_path) == contents(folder)
    assert "secret" not in json.dumps(contents(folder)) and "Leeds" not in json.dumps(contents(folder))

    assert "a-passage" in contents(folder)["knowledge.yaml"]

    expected = answers(taught)
    lines = (json.dumps(each, indent=1).splitlines() for each in (expected, answers(fresh)))
    if differences := list(unified_diff(*lines, n=2)):
        pytest.fail("\n".join(line[:300] for line in differences))
    assert all(text in json.dumps(expected) for text in (QUERY, "definition_mismatch", "Withheld", "walked_out"))


def test_importing_again_changes_nothing_in_either_home(homes):
    taught, folder, fresh = homes
    for gym in (taught, fresh):
        assert run(gym, "import", folder).count(": 0 created, 0 updated") == 3


def test_check_reports_each_problem_and_loads_nothing(homes, copy, tmp_path):
    fresh = homes[2]
    assert "Its check fails: 4 was observed" in run(fresh, "import", copy, "--check", exit_code=1)
    change(copy, "facts/*gold*", "expect: 77", "expect: 4")
    assert "Problems: 0" in run(fresh, "import", copy, "--check")

    change(copy, "facts/long-visit*", "minutes >=", "minuts >=")
    change(copy, "facts/this-is*", "sum(minutes)", "sum(nope)")
    change(copy, "applied/*members*", "column: plan", "column: plann")
    change(copy, "knowledge.yaml", "term: takings", "term: other")
    (copy / "facts/lost.yaml").write_text(
        f"text: Never count twice.\nfiled_on:\n- urn: {VISITS.replace('visits', 'gone')}"
    )
    (copy / "facts/twice.yaml").write_text("text: The pilot club is Hull.")
    (copy / "facts/typo.yaml").write_text("text: Never count twice.\nfiled: []")
    (copy / "facts/broken.yaml").write_text("text: a: b")
    output = run(fresh, "import", copy, "--check", exit_code=1)
    for named in (
        "minuts",
        "nope",
        "plann",
        "'takings'",
        "gym.main.gone",
        "'pilot club'",
        "typo.yaml: filed",
        "Line 1",
    ):
        assert named in output
    run(fresh, "export", tmp_path / "after")
    assert contents(tmp_path / "after") == contents(homes[1])


def test_edits_in_the_files_are_loaded_and_later_decisions_are_not_undone(homes, copy):
    fresh = homes[2]
    change(copy, "facts/refunds*", "48 hours", "72 hours")
    (copy / "facts/towels.yaml").write_text(
        "text: A wet visit means one that used a towel.\nfiled_on:\n- urn: visits\n"
    )
    assert "Facts: 1 created, 1 updated" in run(fresh, "import", copy)
    assert "Facts: 0 created, 0 updated" in run(fresh, "import", copy)
    assert "72 hours" in fresh.entity(VISITS)["description"] and not fresh.sees("48 hours", "refunds")
    assert fresh.sees("used a towel", "wet visits")

    (on_page,) = fresh.http.get(CHANGESETS, params={"entity_urn": "kp:long-visit"}).json()["data"]
    fresh.review("rollback", changeset_id=on_page["id"])
    assert "is pending here" in run(fresh, "import", copy, exit_code=1)
    assert not fresh.sees("an hour or more", "long visits")

    (copy / "facts/new.yaml").write_text("text: Not imported yet, so not to be removed.")
    run(fresh, "export", copy)
    assert not list(copy.glob("facts/long-visit*")) and (copy / "facts/new.yaml").exists()
