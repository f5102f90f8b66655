"""Removes from the store the values of columns that are tagged or detected as personal."""

import re
from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from tacit.catalog.model.facets import FACET, FACETS, PROFILE, ColumnProfile, Facet, Profile
from tacit.catalog.model.sensitivity import Sensitivity, personal_by_name, screened
from tacit.catalog.model.types import Table
from tacit.store.rows import KEYS, select_by
from tacit.store.tables.catalog import live, records

_SAMPLED = sa.select(live.c.urn, live.c.connection, live.c.profile).where(
    live.c.urn.in_(KEYS), live.c.profile.is_not(None)
)
_IMPORTED = sa.select(records.c.urn, records.c.source, records.c.source_urn, records.c.facets).where(
    records.c.urn.in_(KEYS), records.c.facets.contains('"profile":')
)
_CRAWLED = sa.select(live.c.urn, live.c.connection, live.c.facet).where(live.c.urn.in_(KEYS))
# A note on how a file was read quotes a cell as `repr` does.
_QUOTED = re.compile(r"""(?<=[ (])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?=[.,) ]|$)""")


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


def forget_quoted_cells(db: sa.Connection, tables: Mapping[str, Table], sensitivity: Sensitivity) -> list[str]:
    """From the notes on how a file was read, or why it can't be. Returns the tables whose notes changed."""
    private = {
        urn: sensitivity.private_columns(table) | {column.name.lower() for column in table.columns if column.personal}
        for urn, table in tables.items()
        if table.read_notes or "unreadable" in table.properties
    }
    changed = []
    for row in select_by(db, _CRAWLED, private):
        facet = FACET.decode(row.facet)
        if (kept := _without_quotes(facet, private[row.urn])) != facet:
            ours = live.update().where(live.c.urn == row.urn, live.c.connection == row.connection)
            db.execute(ours.values(facet=FACET.encode(kept)))
            changed.append(row.urn)
    return changed


def _without_quotes(facet: Facet, private: set[str]) -> Facet:
    if problem := facet.properties.get("unreadable"):
        # Such a table has no columns, but the first thing quoted is the one at fault.
        if (column := _QUOTED.search(problem)) and personal_by_name(column[0], "varchar"):
            problem = problem[: column.end()] + _QUOTED.sub("'…'", problem[column.end() :])
        return replace(facet, properties=facet.properties | {"unreadable": problem})
    # The table's own note quotes whole rows.
    names = {"", *private} if private else set()
    notes = {name: _QUOTED.sub("'…'", note) for name, note in facet.read_notes.items() if name.lower() in names}

    def reworded(description: str, name: str) -> str:
        return description.replace(facet.read_notes[name], notes[name]) if name in notes else description

    return replace(
        facet,
        description=reworded(facet.description, ""),
        fields=tuple(replace(field, description=reworded(field.description, field.name)) for field in facet.fields),
        read_notes=facet.read_notes | notes,
    )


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
