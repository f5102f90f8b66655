"""What a search is asked, and what it answers. Tools import this, so it stays light."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tacit.index.documents import Source

CONNECTIONS = "connections"
SOURCES = (*map(str, Source), CONNECTIONS)
# Other servers with this interface have these. Asking for one is no mistake, and finds nothing.
EMPTY_SOURCES = ("feedback", "assets", "resources", "prompts", "scripts", "calls", "sessions")

MAX_LIMIT = 50
DEFAULT_PAGE, MAX_PAGE = 50, 100
MAX_INTENT = 4000
MAX_URNS = 20

_OTHER_NAMES = {
    Source.CATALOG: ("table", "dataset", "datahub", "trino", "schema", "column"),
    Source.PAGES: ("page", "knowledge", "wiki", "doc"),
    Source.GOVERNANCE: ("glossary", "glossary_term", "term", "tag", "domain"),
    Source.CONTEXT_DOCUMENTS: ("document",),
    Source.MEMORY: ("memories",),
    Source.QUERIES: ("query", "saved_queries"),
    Source.PAST_QUERIES: ("history", "past_query", "example"),
    Source.ENDPOINTS: ("api", "operation"),
}
_BY_NAME = {
    **{name.removesuffix("s"): str(source) for source, names in _OTHER_NAMES.items() for name in names},
    **{source.removesuffix("s"): source for source in (*SOURCES, *EMPTY_SOURCES)},
}


def source_named(name: str) -> str | None:
    """The source that a name plainly means: `tables` is `catalog`."""
    return _BY_NAME.get(name.strip().lower().replace("-", "_").replace(" ", "_").removesuffix("s"))


@dataclass(frozen=True)
class SearchRequest:
    """No `sources` means all of them. `budget` is the most characters that it may take; `limit` 0 adds no bound."""

    intent: str = ""
    context: str = ""
    entity_urns: Sequence[str] = ()
    status: str = ""
    sources: Sequence[str] = ()
    limit: int = 0
    budget: int = 60_000


@dataclass(frozen=True)
class Brief:
    """`data` is the tool's result. The rest is for the audit row."""

    data: dict[str, Any]
    served: Sequence[str] = ()
    undefined: Sequence[str] = ()
    resolved: Sequence[str] = ()
    """How near misses were read."""
    passages: Sequence[str] = ()
    """The keys of the passages that it holds."""
