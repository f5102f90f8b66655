"""Keeps embeddings from one benchmark store for the next, since making them is most of a run's time."""

import sqlite3
from contextlib import closing, contextmanager

from tacit.migrations.runner import migrate
from tacit.store.engine import Store
from tacit.store.tables.index import index_vectors


@contextmanager
def store_of(site):
    home = site.folder / "home"
    home.mkdir(exist_ok=True)
    with closing(Store.open(home, site.config.get("database", {}).get("dsn"))) as store:
        migrate(store)
        yield store


def add_vectors(store, rows):
    """Each row is a digest, a model and a vector."""
    if rows := [dict(zip(("digest", "model", "vector"), row, strict=True)) for row in rows]:
        with store.write() as db:
            db.execute(store.upsert(index_vectors).on_conflict_do_nothing(), rows)


@contextmanager
def carried_vectors(site, path):
    """Gives the site the vectors in the file, and adds its own to the file afterwards."""
    if path is None:
        yield
        return
    with closing(sqlite3.connect(path)) as file, store_of(site) as store:
        file.execute("CREATE TABLE IF NOT EXISTS vectors (digest, model, vector, PRIMARY KEY (digest, model))")
        add_vectors(store, file.execute("SELECT * FROM vectors"))
        yield
        with store.read() as db, file:
            file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", db.execute(index_vectors.select()))
