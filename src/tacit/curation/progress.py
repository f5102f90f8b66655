"""Which sources have been handed out and read. A team shares one record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.catalog.model.facets import digest_of
from tacit.clock import now
from tacit.store.engine import Store
from tacit.store.tables.curation import sources


@dataclass(frozen=True)
class CurationProgress:
    _store: Store

    def read_ids(self) -> set[str]:
        with self._store.read() as db:
            return set(db.scalars(sa.select(sources.c.id).where(sources.c.read_at.is_not(None))))

    def owner_of(self, source_id: str) -> str | None:
        with self._store.read() as db:
            return db.scalars(sa.select(sources.c.owner).where(sources.c.id == source_id)).one_or_none()

    def hand_out(self, owners: Mapping[str, str]) -> str:
        """Takes each source's owner by its id, and gives the name of the new batch."""
        # The same sources make the same batch, so asking twice loses nothing.
        batch = "b" + digest_of(*sorted(owners))[:8]
        insert = self._store.upsert(sources)
        upsert = insert.on_conflict_do_update(index_elements=["id"], set_={"batch": insert.excluded.batch})
        with self._store.write() as db:
            db.execute(upsert, [{"id": id_, "owner": owner, "batch": batch} for id_, owner in owners.items()])
        return batch

    def has_batch(self, batch: str) -> bool:
        with self._store.read() as db:
            return db.scalar(sa.select(sources.c.id).where(sources.c.batch == batch).limit(1)) is not None

    def finish(self, batch: str, but: Collection[str]) -> None:
        """Marks a batch as read, apart from some of its sources."""
        with self._store.write() as db:
            db.execute(sources.update().where(sources.c.batch == batch, sources.c.id.not_in(but)).values(read_at=now()))

    def mark_read(self, source_id: str, owner: str) -> None:
        """For a source that no agent needs to see. Starting again does not bring it back."""
        row = {"id": source_id, "owner": owner, "batch": "", "read_at": now()}
        with self._store.write() as db:
            db.execute(sources.delete().where(sources.c.id == source_id))
            db.execute(sources.insert(), row)

    def start_again(self) -> None:
        with self._store.write() as db:
            db.execute(sources.update().where(sources.c.batch != "").values(read_at=None))
