"""Finding what a reference stands for, however loosely it is written."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.audit.log import AuditLog
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.semantics import METRIC_PREFIXES
from tacit.catalog.model.types import Entity, Table
from tacit.definitions.registry import Definitions
from tacit.fetch import documents as documents
from tacit.fetch.documents import Found, signpost
from tacit.history.history import History
from tacit.memory.facts import Facts
from tacit.metrics.service import MetricService
from tacit.pages.model import Page
from tacit.pages.services import PageServices
from tacit.query.services import QueryServices
from tacit.references import DATASET_PREFIX, FACT_PREFIXES, PAGE_PREFIX, parse_urn, reference_parts
from tacit.retrieval.linked_passages import LinkedPassages
from tacit.review.provenance import Provenance
from tacit.text.terms import same_term

_CITING_PAGES = 10
_WRAPPED = re.compile(r"\[\[([^|#\]]+).*\]\]|\[[^\]]*\]\((.+)\)|<(.+)>|([\"'`])((?:(?!\4).)+)\4")
_PREFIXED = re.compile(r"(?:mcp:)?([A-Za-z_-]+):(?://)?(.+)")
_FACT_ID = re.compile(r"[0-9a-f]{32}")
_KINDS = {
    **dict.fromkeys(("knowledgepage", "knowledgepages", "page", "pages", "kp", "knowledge"), "page"),
    **dict.fromkeys(("memory", "memories", "insight", "insights"), "fact"),
    **dict.fromkeys(("dataset", "table", "catalog"), "table"),
    **dict.fromkeys(("glossaryterm", "term", "definition"), "term"),
    **dict.fromkeys(("endpoint", "operation"), "operation"),
    "call": "call",
    "pastquery": "past_query",
    "connection": "connection",
}


@dataclass(frozen=True)
class Missing:
    """Hidden things are missing in the same words as things that never were."""

    reference: str
    message: str
    nearest: Sequence[dict[str, str]] = ()


class ReferenceLookup:
    def __init__(
        self,
        audit: AuditLog,
        query: QueryServices,
        catalog: Catalog,
        definitions: Definitions,
        history: History,
        facts: Facts,
        pages: PageServices,
        provenance: Provenance,
        linked: LinkedPassages,
        metrics: MetricService,
    ) -> None:
        self._audit = audit
        self._query = query
        self._catalog = catalog
        self._definitions = definitions
        self._history = history
        self._facts = facts
        self._pages = pages
        self._provenance = provenance
        self._linked = linked
        self._metrics = metrics
        # In the order in which a bare name is tried.
        self._readers: dict[str, Callable[[Caller, str], Found | None]] = {
            "fact": self._fact,
            "table": self._table,
            "page": self._page,
            "term": self._term,
            "connection": self._connection,
            "operation": self._operation,
            "call": self._call,
            "past_query": self._past_query,
        }

    def pages(self, caller: Caller, keys: Sequence[str], *, asked_for: bool) -> dict[str, Found]:
        """Those of the keys that are exactly a page's id, slug or reference."""
        found = self._pages.pages.get_many(caller, keys)
        return dict(zip(found, self._documents(caller, list(found.values()), asked_for=asked_for), strict=True))

    def other(self, caller: Caller, reference: str) -> Found | Missing:
        """Anything but a page by its exact key."""
        text = _unwrapped(reference)
        if urn := parse_urn(text):
            return self._urn(caller, text) or self._missing(caller, reference, urn.id, urn.type)
        prefixed = _PREFIXED.fullmatch(text)
        kind = _KINDS.get(re.sub(r"[_-]", "", prefixed[1].lower()), "") if prefixed else ""
        name = prefixed[2].strip() if prefixed and kind else text
        if parse_urn(name):
            return self.other(caller, name)
        if found := self._by_name(caller, name, kind) or self._owned_definitions(caller, text):
            return found
        return self._missing(caller, reference, name, kind)

    def _by_name(self, caller: Caller, name: str, kind: str) -> Found | None:
        if not kind:
            return next(filter(None, (read(caller, name) for read in self._readers.values())), None)
        # The ids of pages and facts are unmistakable, whatever type they were given.
        kind = "fact" if _FACT_ID.fullmatch(name) else "page" if name.startswith("kp_") else kind
        return self._readers[kind](caller, name)

    def _documents(self, caller: Caller, pages: list[Page], *, asked_for: bool) -> list[Found]:
        if not pages:
            return []
        links = self._pages.graph.outgoing(caller, [page.id for page in pages])
        suggested = self._pages.suggestions.of(caller, pages) if asked_for else {}
        defining = [page.reference for page in pages if page.own.properties and not page.withheld]
        definitions = self._definitions.of(caller, defining) if defining else {}
        return [
            documents.page_document(
                page,
                links[page.id],
                suggested.get(page.id, ()),
                definitions.get(page.reference, ()),
                asked_for=asked_for,
            )
            for page in pages
        ]

    def _page(self, caller: Caller, name: str) -> Found | None:
        pages = self._pages.pages
        exact = pages.get_many(caller, [name, f"kp_{name}"])
        named = list(exact.values()) or pages.named(caller, name.partition("#")[0].rpartition("/")[2])
        named = named or pages.named(caller, name)
        return self._documents(caller, named, asked_for=True)[0] if len(named) == 1 else None

    def _fact(self, caller: Caller, name: str) -> Found | None:
        if not _FACT_ID.fullmatch(name):
            return None
        document = self._provenance.document(caller, name)
        return Found(document, [document["reference"]]) if document else None

    def _urn(self, caller: Caller, urn: str) -> Found | None:
        if urn.startswith(DATASET_PREFIX):
            return self._table(caller, urn)
        if entity := self._catalog.entities(caller, [urn]).get(urn):
            return self._entity(caller, entity)
        if urn.startswith("urn:li:glossaryTerm:"):
            return self._term(caller, urn.split(":", 3)[3])
        return self._owned_definitions(caller, urn)

    def _entity(self, caller: Caller, entity: Entity) -> Found:
        found = documents.entity_document(entity)
        if entity.urn.startswith(METRIC_PREFIXES):
            found = replace(found, document=found.document | self._metrics.details(caller, entity.urn))
        return self._with_citing_pages(caller, found, [entity.urn])

    def _table(self, caller: Caller, name: str) -> Found | None:
        table = self._catalog.resolve(caller, name).table
        if table is None:
            return None
        found = documents.table_document(
            table,
            self._definitions.on_tables(caller, table.urns),
            self._history.habits(caller, [table]),
            self._linked.of(caller, table),
        )
        return self._with_citing_pages(caller, found, table.urns)

    def _term(self, caller: Caller, name: str) -> Found | None:
        """Whatever defines the term: a glossary entry, a fact, or the owner of an executable definition."""
        if len(entities := self._catalog.entity_named(caller, "glossaryTerm", name)) == 1:
            return self._entity(caller, entities[0])
        for fact in self._facts.named_in(caller, name):
            if same_term(fact.term or "", name):
                return self._fact(caller, fact.reference.rpartition(":")[2])
        for stored in self._definitions.named_in(caller, name):
            if any(same_term(name, term) for term in (stored.definition.term, *stored.definition.synonyms)):
                owner = self.pages(caller, [stored.reference], asked_for=True).get(stored.reference)
                return owner or self._owned_definitions(caller, stored.reference)
        return None

    def _owned_definitions(self, caller: Caller, reference: str) -> Found | None:
        """Definitions whose owner, such as a dbt metric, has no other reader."""
        if reference.startswith((PAGE_PREFIX, *FACT_PREFIXES)):
            return None
        owned = self._definitions.of(caller, [reference]).get(reference)
        return documents.definitions_document(reference, owned) if owned else None

    def _connection(self, caller: Caller, name: str) -> Found | None:
        kind, named = reference_parts(f"mcp:connection:{name}")
        visible = self._query.connections.visible(caller)
        matching = [each for each in visible if (each.kind, each.name) == (kind, named) or each.name == name]
        if not matching:
            return None
        if matching[0].kind == "api":
            return self._operation(caller, matching[0].reference)
        return self._with_citing_pages(caller, documents.connection_document(matching[0]), [matching[0].reference])

    def _operation(self, caller: Caller, name: str) -> Found | None:
        apis = self._query.apis
        reference = apis.resolve_reference(caller, f"mcp:endpoint:{name}" if name.startswith("(") else name)
        document = apis.describe(caller, reference) if reference else None
        return self._with_citing_pages(caller, Found(document), [document["reference"]]) if document else None

    def _call(self, caller: Caller, name: str) -> Found | None:
        event = self._audit.get(caller, name)
        return documents.call_document(event) if event else None

    def _past_query(self, caller: Caller, name: str) -> Found | None:
        example = self._history.example(caller, name)
        return documents.example_document(example) if example else None

    def _with_citing_pages(self, caller: Caller, found: Found, references: Sequence[str]) -> Found:
        citing = [page.label for page in self._pages.pages.citing(caller, references, limit=_CITING_PAGES)]
        if not citing:
            return found
        return replace(found, document={**found.document, "cited_by": list(map(signpost, citing))}, leads_to=citing)

    def _missing(self, caller: Caller, reference: str, name: str, kind: str) -> Missing:
        nearest = []
        if kind in ("", "page"):
            pages = self._pages.pages.named(caller, name)[:5] or self._pages.pages.nearest(caller, name)
            nearest += [signpost(page.label) for page in pages]
        if kind in ("", "table", "dataset"):
            text = _unwrapped(reference) if kind == "dataset" else name
            tables: Sequence[Table] = self._catalog.resolve(caller, text).candidates or self._catalog.nearest(
                caller, text
            )
            nearest += [{"reference": table.urn, "title": table.name} for table in tables[:5]]
        otherwise = " Search for it." if caller.allows_tool("search") else ""
        remedy = " Fetch one of `nearest`." if nearest else otherwise
        return Missing(reference, f"Nothing that you can see answers to this reference alone.{remedy}", nearest)


def _unwrapped(reference: str) -> str:
    """Without the quotes, brackets or closing punctuation that it had in the text it was copied from."""
    text = reference.strip().rstrip(".,;")
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[wrapped.lastindex or 0].strip() if wrapped else text
