import pytest

from tacit.evals.task_files import write_tasks
from tacit.evals.worlds.company import generate_company
from tests.evals.support import evaluate


@pytest.fixture(scope="session")
def company():
    return generate_company()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TACIT_EMBEDDING_PROVIDER", "none")
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TACIT_API_KEY", "TACIT_ADMIN_KEY", "TACIT_CONFIG"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="module")
def server(serve_for_module, company, tmp_path_factory):
    """The company on a running server, with the search gate on. `tasks` is its task file."""
    folder = tmp_path_factory.mktemp("company")
    files = company.write(folder)
    started = serve_for_module({"workflow": {"require_search": True}}, data=files.data)
    for kind, path in (("catalog", files.catalog), ("pages", files.pages)):
        loaded = started.cli("import", kind, path)
        assert loaded.exit_code == 0, loaded.output
    started.tasks = folder / "tasks.yaml"
    write_tasks([task for task in company.tasks if task.suite != "taught"], started.tasks)
    return started


@pytest.fixture
def ask(server):
    """Runs `tacit eval` against the running server."""

    def run(*words, user="analyst", **options):
        keys = ("--key", server.key(user), "--admin-key", server.key("admin"))
        return evaluate("--tasks", server.tasks, "--url", server.url, *keys, *words, **options)

    return run
