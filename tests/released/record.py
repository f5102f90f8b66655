"""Makes the files in `fixtures/` with a released Tacit. They stand for what users hold, so never make them anew.

PYTHONPATH=RELEASE/src python -m tests.released.record

It needs `pg_dump` on the PATH, and Postgres and MinIO as `make services` provides them.
"""

import gzip
import json
import os
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tacit.clock import now, rfc3339
from tests.released.scenario import FIXTURES, config_in, declared_interface, new_lake, populate, read_back, result_keys
from tests.support import services
from tests.support.server import Server, postgres_database


def save(name, content):
    (FIXTURES / name).write_bytes(gzip.compress(content, mtime=0))


def record_store(name, folder, dsn=None):
    with closing(Server(folder, config_in(folder, dsn))) as server:
        facts = populate(server, folder) | {"until": rfc3339(now(), precise=True)}
        save(f"{name}.json.gz", json.dumps(facts | {"replies": read_back(server, facts["until"])}).encode())
        if dsn is None:
            assert server.cli("backup", FIXTURES / "backup.jsonl.gz").exit_code == 0
    if dsn:
        dump = subprocess.run(["pg_dump", "--inserts", "--no-owner", dsn], capture_output=True, check=True).stdout
        save("postgres.sql.gz", re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))
    else:
        with closing(sqlite3.connect(folder / "home/tacit.db")) as db:
            db.execute("VACUUM INTO ?", [str(folder / "copy.db")])
        save("tacit.db.gz", (folder / "copy.db").read_bytes())


def record_interface(folder, minio_url):
    lake, bucket = new_lake(minio_url)
    with closing(Server(folder, config_in(folder) | lake)) as server:
        populate(server, folder)
        lines = declared_interface(server) | result_keys(server, bucket)
    (FIXTURES / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work, services.running(services.Postgres), services.running(services.Minio):
        record_store("sqlite", Path(work, "sqlite"))
        with postgres_database(os.environ[services.Postgres.variable], migrated=False) as dsn:
            record_store("postgres", Path(work, "postgres"), dsn)
        record_interface(Path(work, "interface"), os.environ[services.Minio.variable])
