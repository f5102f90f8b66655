from contextlib import ExitStack, closing

import pytest

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.engine import EmbeddedEngine
from tacit.connectors.engine import QueryError, QueryRequest
from tacit.references import TableName


class Folder:
    """A data folder named `shop`, and an engine on it."""

    def __init__(self, base, **settings):
        self.path = base / "shop"
        self.cache = base / "cache"
        self.path.mkdir(parents=True, exist_ok=True)
        self.engine = EmbeddedEngine(self.path, self.cache, EmbeddedSection(**settings))

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, sql, **bounds):
        return self.engine.execute(QueryRequest(sql, **bounds))

    def rows(self, sql):
        return self.run(sql).rows

    def notes(self, table, schema="main"):
        """All that the table's and its columns' comments say."""
        info = self.engine.table(TableName("shop", schema, table))
        return " ".join(filter(None, [info.problem, info.comment, *(column.comment for column in info.columns)]))

    def listing(self):
        return {schema: self.engine.table_names("shop", schema) for schema in self.engine.schemas("shop")}

    def error(self, sql, **bounds):
        with pytest.raises(QueryError) as raised:
            self.run(sql, **bounds)
        return raised.value

    def close(self):
        self.engine.close()


@pytest.fixture
def open_folder(tmp_path):
    """Each call gives another engine on the same folder and cache, as another process would have."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Folder(tmp_path, **settings)))


@pytest.fixture
def folder(open_folder):
    return open_folder()


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    with closing(Folder(tmp_path_factory.mktemp("embedded"))) as made:
        yield made
