"""Whatever the release accepted or returned still is. `fixtures/interface.txt` has a line for each."""

from tests.released.scenario import FIXTURES, config_in, declared_interface, new_lake, populate, result_keys

RELEASED = set((FIXTURES / "interface.txt").read_text().splitlines())


def test_every_tool_argument_result_key_route_flag_and_config_key_remains(serve, tmp_path, minio):
    lake, bucket = new_lake(minio.url)
    server = serve(config_in(tmp_path) | lake)
    populate(server, tmp_path)
    today = declared_interface(server) | result_keys(server, bucket)

    assert sorted(line for line in RELEASED - today if " requires " not in line) == []
    newly_required = (line for line in today - RELEASED if " requires " in line)
    assert [line for line in newly_required if line.partition(" requires ")[0] in RELEASED] == []


def test_the_record_has_a_result_of_every_tool():
    tools, answered = ({line.split()[1] for line in RELEASED if line.startswith(kind)} for kind in ("tool", "result"))
    assert tools == answered
