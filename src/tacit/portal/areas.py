"""The portal's sections. Each is open to the personas that may use the tools behind it."""

from collections.abc import Callable
from dataclasses import dataclass

from tacit.access.caller import Caller


@dataclass(frozen=True)
class Area:
    name: str
    title: str
    key: str
    """Follows `g` to go there."""
    admits: Callable[[Caller], bool]


def _any_of(*tools: str) -> Callable[[Caller], bool]:
    # A profile limits what agents are given, not what people may read.
    return lambda caller: any(map(caller.as_profile("a3").allows_tool, tools))


def reads_pages(caller: Caller) -> bool:
    return caller.can_write_pages or _any_of("search", "fetch")(caller)


def teaches(caller: Caller) -> bool:
    return _any_of("memory_capture")(caller)


_AREAS = (
    Area("review", "Review", "r", lambda caller: caller.can_review),
    Area("changesets", "Changesets", "h", lambda caller: caller.can_review),
    Area("pages", "Pages", "p", reads_pages),
    Area("graph", "Graph", "g", reads_pages),
    Area(
        "catalog", "Catalog", "c", _any_of("search", "datahub_get_entity", "trino_describe_table", "sql_describe_table")
    ),
    Area("playground", "Playground", "y", _any_of("search", "trino_query", "sql_query")),
    Area("activity", "Activity", "a", lambda _: True),
    Area("memory", "My memory", "m", _any_of("memory_manage")),
)


def areas_of(caller: Caller) -> list[Area]:
    return [area for area in _AREAS if area.admits(caller)]
