import json

import pytest

from tacit.errors import InvalidArguments
from tacit.evals.task_files import load_tasks
from tacit.evals.tasks import task_hash

YAML = """\
facts:
  pence: [whole pence, divide by 100]
tasks:
  - id: 007
    prompt: Café takings?
    trap_classes: pence
    expected_sql: SELECT SUM(paid) / 100.00 FROM shop.main.bills
    grading: {kind: numeric, value: 12.5, abs_tolerance: 0.01}
  - id: country
    prompt: Which country?
    needs: [ISO codes, {id: year, patterns: ['20\\d\\d']}]
    grading: {kind: entity, aliases: [NO, 1.10]}
"""
LINE = {"id": "a", "prompt": "How many?", "grading": {"kind": "numeric", "value": 3}}


def load(folder, text, name="tasks.yaml", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return load_tasks(folder / name)


def test_yaml_values_stay_as_typed_and_facts_are_found_by_name(tmp_path):
    takings, country = load(tmp_path, YAML)
    assert (takings.id, takings.grading.value, country.grading.aliases) == ("007", 12.5, ("NO", "1.10"))
    assert takings.needs[0].found_in("In WHOLE\npence: divide by 100.")
    assert takings.needs[0].found_in("In **whole** `pence`: divide by *100*.")
    assert not takings.needs[0].found_in("In whole pence: divide by 1000.")
    assert takings.naive_sql == takings.expected_sql
    assert [fact.found_in("iso codes of 2024") for fact in country.needs] == [True, True]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_tasks(tmp_path, encoding):
    windows = load(tmp_path, YAML.replace("\n", "\r\n"), encoding=encoding)
    assert task_hash(windows) == task_hash(load(tmp_path, YAML))


def test_a_task_with_no_facts_needs_its_tables_and_is_not_handed_the_query(tmp_path):
    line = LINE | {"expected_sql": "WITH b AS (SELECT * FROM shop.main.bills) SELECT COUNT(*) FROM b"}
    (task,) = load(tmp_path, f"\n{json.dumps(line)}\n\n", "tasks.jsonl")
    assert ([fact.id for fact in task.needs], task.naive_sql) == (["shop.main.bills"], "")


def test_facts_may_come_from_a_file_of_their_own(tmp_path):
    (tmp_path / "tasks.jsonl").write_text(json.dumps(LINE | {"trap_classes": ["pence"]}))
    (tmp_path / "facts.yaml").write_text("pence: whole pence")
    (task,) = load_tasks(tmp_path / "tasks.jsonl", tmp_path / "facts.yaml")
    assert [fact.id for fact in task.needs] == ["pence"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", json.dumps(LINE) + "\n{oops", "line 2 is not JSON"),
        ("t.jsonl", json.dumps(LINE | {"promt": "x"}), "line 1: promt"),
        ("t.jsonl", json.dumps(LINE | {"grading": {"kind": "numeric"}}), "needs a value"),
        ("t.jsonl", json.dumps(LINE | {"needs": [{"id": "x", "patterns": ["("]}]}), "not a regular expression"),
        ("t.jsonl", json.dumps(LINE | {"needs": [""]}), "a fact is a phrase"),
        ("t.jsonl", f"{json.dumps(LINE)}\n{json.dumps(LINE)}", "more than once"),
        ("t.yaml", "- id: a\n  id: b", "line 2 is not valid YAML: the key id is given twice"),
        ("t.yaml", "- id: a\n\tprompt: b", "line 2 is not valid YAML"),
        ("t.yaml", "just words", "must be a list"),
        ("t.yaml", "", "holds no tasks"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(InvalidArguments, match=message):
        load(tmp_path, text, name)
