"""Removes from the store the values of columns that are tagged or detected as personal."""

from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from tacit.catalog.model.facets import FACETS, PROFILE, ColumnProfile, Profile
from tacit.catalog.model.sensitivity import Sensitivity, screened
from tacit.catalog.model.types import Table
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import live, records

_SAMPLED = sa.select(live.c.urn, live.c.connection, live.c.profile).where(
    live.c.urn.in_(KEYS), live.c.profile.is_not(None)
)
_IMPORTED = sa.select(records.c.urn, records.c.source, records.c.source_urn, records.c.facets).where(
    records.c.urn.in_(KEYS), records.c.facets.contains('"profile":')
)


def forget_private_values(db: sa.Connection, tables: Mapping[str, Table], sensitivity: Sensitivity) -> None:
    """From what sampling found, and from the profiles that were imported."""
    private = {urn: (table, sensitivity.private_columns(table)) for table in tables.values() for urn in table.urns}
    for row in select_by(db, _SAMPLED, private):
        profile = PROFILE.decode(row.profile)
        if (kept := _without_private(profile, *private[row.urn])) != profile:
            ours = live.update().where(live.c.urn == row.urn, live.c.connection == row.connection)
            db.execute(ours.values(profile=PROFILE.encode(kept)))
    for row in select_by(db, _IMPORTED, private):
        facets = FACETS.decode(row.facets)
        cleaned = {
            aspect: replace(facet, profile=facet.profile and _without_private(facet.profile, *private[row.urn]))
            for aspect, facet in facets.items()
        }
        if cleaned != facets:
            ours = records.update().where(records.c.source == row.source, records.c.source_urn == row.source_urn)
            db.execute(ours.values(facets=FACETS.encode(cleaned)))


def _without_private(profile: Profile, table: Table, tagged: set[str]) -> Profile:
    types = {column.name.lower(): column.type for column in table.columns}
    columns = {name: screened(column, name, types.get(name, "")) for name, column in profile.columns.items()}
    # What was detected outlasts a tag, which may be taken off again.
    marks = {name: ColumnProfile(personal=columns[name].personal) for name in tagged & columns.keys()}
    return replace(
        profile,
        columns={name: each for name, each in (columns | marks).items() if each != ColumnProfile()},
        observations=tuple(each for each in profile.observations if not each.rests_on(tagged)),
    )
