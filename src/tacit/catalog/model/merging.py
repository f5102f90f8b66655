"""Merges what several sources say about one entity, so that none erases another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from tacit.catalog.model.facets import ColumnProfile, Facet, FieldNote, Profile
from tacit.catalog.model.types import ColumnValues, ValueRange

T = TypeVar("T")
Measure = TypeVar("Measure", ColumnValues, ValueRange)

_PRECEDENCE = ("datahub", "file", "dbt")


def precedence(source: str) -> tuple[int, str]:
    """Sorts the most trusted source first."""
    kind = source.partition(":")[0]
    return _PRECEDENCE.index(kind) if kind in _PRECEDENCE else len(_PRECEDENCE), source


def merge(sources: Sequence[Sequence[Facet]]) -> Facet:
    """Sources come most trusted first. Lists add up; of single values the first one stands."""
    facets = [facet for source in sources for facet in source]
    if len(facets) == 1:
        return facets[0]
    texts = [[(facet.description, facet.edited) for facet in source] for source in sources]
    return Facet(
        name=_first((facet.name for facet in facets), ""),
        description=_description(texts),
        properties={key: value for facet in reversed(facets) for key, value in facet.properties.items()},
        structured_properties={k: v for facet in reversed(facets) for k, v in facet.structured_properties.items()},
        fields=_fields(sources),
        primary_key=_first((facet.primary_key for facet in facets), ()),
        foreign_keys=union(facet.foreign_keys for facet in facets),
        sub_types=union(facet.sub_types for facet in facets),
        owners=union(facet.owners for facet in facets),
        tags=union(facet.tags for facet in facets),
        terms=union(facet.terms for facet in facets),
        domain=_first((facet.domain for facet in facets), ""),
        links=union(facet.links for facet in facets),
        deprecation=_first((facet.deprecation for facet in facets), None),
        upstreams=union(facet.upstreams for facet in facets),
        column_lineage=union(facet.column_lineage for facet in facets),
        profile=merge_profiles(facet.profile for facet in facets),
        modified_at=_first((facet.modified_at for facet in facets), None),
        synonyms=union(facet.synonyms for facet in facets),
        parent=_first((facet.parent for facet in facets), ""),
        table_urns=union(facet.table_urns for facet in facets),
        statement=_first((facet.statement for facet in facets), ""),
        category=_first((facet.category for facet in facets), ""),
        state=_first((facet.state for facet in facets), ""),
        email=_first((facet.email for facet in facets), ""),
        assertions=_first((facet.assertions for facet in facets), {}),
        siblings=union(facet.siblings for facet in facets),
        instance=_first((facet.instance for facet in facets), ""),
    )


def merge_profiles(profiles: Iterable[Profile | None]) -> Profile | None:
    """Of each measure, the first that is complete, or else the first."""
    given = [profile for profile in profiles if profile]
    if len(given) <= 1:
        return given[0] if given else None
    columns = {}
    for name in union(profile.columns for profile in given):
        known = [profile.columns[name] for profile in given if name in profile.columns]
        columns[name] = ColumnProfile(
            values=_most_complete(c.values for c in known),
            range=_most_complete(c.range for c in known),
            number_range=_most_complete(c.number_range for c in known),
            unique=next((c.unique for c in known if c.unique is not None), None),
            personal=_first((c.personal for c in known), ""),
        )
    return Profile(next((p.row_count for p in given if p.row_count is not None), None), columns, given[0].observations)


def union(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _most_complete(measures: Iterable[Measure | None]) -> Measure | None:
    return max((each for each in measures if each), key=lambda each: each.complete, default=None)


def _first(values: Iterable[T], default: T) -> T:
    return next(filter(None, values), default)


def _description(sources: Sequence[Sequence[tuple[str, bool]]]) -> str:
    """An edit replaces its own source's text, wherever else that text turns up. Other sources add theirs."""
    edits = [text for source in sources for text, edited in source if edited and text]
    kept = list(dict.fromkeys(edits))
    superseded = {text for source in sources if any(t and e for t, e in source) for text, _ in source}
    for source in sources:
        for text, _ in source:
            if text and text not in superseded and not any(text in earlier for earlier in kept):
                kept.append(text)
    return "\n\n".join(kept)


def _fields(sources: Sequence[Sequence[Facet]]) -> tuple[FieldNote, ...]:
    listed = [(place, facet) for place, source in enumerate(sources) for facet in source if facet.fields]
    if len(listed) <= 1:
        return listed[0][1].fields if listed else ()
    notes: dict[str, list[tuple[int, bool, FieldNote]]] = {}
    # A schema gives the order; a note on a column that it lacks comes after.
    for place, facet in sorted(listed, key=lambda item: item[1].edited):
        for field in facet.fields:
            notes.setdefault(field.name.lower(), []).append((place, facet.edited, field))
    return tuple(_field(same, len(sources)) for same in notes.values())


def _field(notes: list[tuple[int, bool, FieldNote]], source_count: int) -> FieldNote:
    fields = [field for _, _, field in notes]
    if len(fields) == 1:
        return fields[0]
    texts = [[(f.description, edited) for at, edited, f in notes if at == place] for place in range(source_count)]
    return replace(
        fields[0],
        type=_first((field.type for field in fields), ""),
        description=_description(texts),
        nullable=all(field.nullable for field in fields),
        field_path=_first((field.field_path for field in fields), ""),
        tags=union(field.tags for field in fields),
        terms=union(field.terms for field in fields),
        properties={key: value for field in reversed(fields) for key, value in field.properties.items()},
    )
