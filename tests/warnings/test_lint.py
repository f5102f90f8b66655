import json

import pytest

from tests.enrichment import ferries

SCRIPT = """-- Monthly report; run by hand
SELECT count(*) FROM crossings;

SELECT ';é' AS note
FROM crossings WHERE outcome = 'Sailed';
"""


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    return ferries.start(serve_for_module, tmp_path_factory.mktemp("data"))


@pytest.fixture
def lint(server, tmp_path):
    def run(script, *flags, encoding="utf-8"):
        path = tmp_path / "report.sql"
        path.write_bytes(script.encode(encoding))
        return server.cli("lint", path, *flags)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_warning_names_its_line_and_fails_the_run(lint, encoding):
    result = lint(SCRIPT.replace("\n", "\r\n"), encoding=encoding)

    assert result.exit_code == 1
    assert "report.sql:4: unknown_value:" in result.stdout
    assert "outcome = 'sailed'" in result.stdout


def test_findings_can_be_read_by_a_program(lint):
    (finding,) = map(json.loads, lint(SCRIPT, "--json").stdout.splitlines())

    assert (finding["line"], finding["code"]) == (4, "unknown_value")


def test_a_clean_script_passes_and_is_not_run(lint, server):
    result = lint("CREATE TABLE scratch AS SELECT * FROM ports; SELECT * FROM scratch; DELETE FROM ports; USE a.b")

    assert (result.exit_code, result.stdout) == (0, "")
    assert server.ok("trino_query", sql="SELECT count(*) AS n FROM ports")["rows"] == [{"n": 2}]


@pytest.mark.parametrize("script", ["SELECT * FROM harbours", "SELECT (1 FROM ports", "SELEC 1", "SELECT " + "(" * 500])
def test_what_could_not_be_checked_does_not_pass(lint, script):
    result = lint(script)

    assert result.exit_code == 2
    assert "report.sql:1: unchecked:" in result.stdout


def test_a_missing_file_is_not_taken_for_a_warning(server):
    result = server.cli("lint", "absent.sql")

    assert result.exit_code == 2
    assert "Cannot read absent.sql" in result.stderr
