import pytest

from tests.history.ferry import write_ferry


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    personas = {"clerk": {"schemas": {"deny": ["ferry.staff"]}}, "agent": {"columns": {"mask": ["*.channel"]}}}
    return serve_for_module(data=write_ferry(tmp_path_factory.mktemp("data")), personas=personas)
