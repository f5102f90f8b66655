import socket
from pathlib import Path

import pytest

from tacit.errors import ConfigError, InvalidArguments
from tacit.evals.sites import tuning
from tacit.evals.task_files import load_tasks
from tests.evals.support import tacit


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--study lifecycle --url http://127.0.0.1:1", "runs in a scratch home"),
        ("--tasks t.yaml --url http://127.0.0.1:1 --without warnings", "measured as it is"),
        ("--tasks t.yaml", "needs something to ask"),
        ("--data .", "needs --tasks"),
        ("--agent openai", "needs --model"),
        ("--agent anthropic --model m --max-cost 5", "needs --input-price"),
        ("--without everything", "'passages'"),
        ("--threshold 90", "less than or equal to 1"),
        ("--only nothing-like-this", "No task matches"),
        ("--study graph --sizes 3", "--sizes must be from"),
        ("report", "There is no run"),
        ("resume .", "holds no run"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_is_written(words, message):
    with pytest.raises(InvalidArguments, match=message):
        tacit("eval", *words.split())
    assert not list(Path().iterdir())


def test_the_company_is_written_out_with_tasks_that_load_again(company):
    assert "--tasks" in tacit("eval", "world", "juniper").output
    assert load_tasks(Path("juniper/tasks.yaml"))[-1] == [task for task in company.tasks if task.suite == "traps"][-1]
    with pytest.raises(InvalidArguments, match="not empty"):
        tacit("eval", "world", "juniper")


def test_a_study_takes_a_configurations_tuning_with_its_paths_and_never_its_store():
    Path("etc").mkdir()
    config = Path("etc/tacit.yaml")
    config.write_text(
        "home: real\ndatabase: {dsn: 'postgresql://db/real'}\nmemory: {embedding: {onnx: {folder: model}}}"
    )
    assert tuning(config) == {"memory": {"embedding": {"onnx": {"folder": str(Path("etc/model").resolve())}}}}


def test_the_demo_refuses_a_busy_port_and_a_folder_that_is_not_its_own():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(ConfigError, match=r"in use.*--port"):
        tacit("demo", "--home", "home", "--port", busy.getsockname()[1])
    Path("home/demo/state").mkdir(parents=True)
    with pytest.raises(ConfigError, match="not the demo's"):
        tacit("demo", "--home", "home", "--no-serve")
    assert Path("home/demo/state").exists()
