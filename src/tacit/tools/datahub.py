"""The `datahub_*` tools. They read Tacit's own catalog, so they work with or without a DataHub."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tacit.catalog.model.types import MAX_LINEAGE_DEPTH, Entity, Table
from tacit.enrichment.subject import EntitySubject
from tacit.errors import InvalidArguments, NotFound, ToolCall
from tacit.references import PAGE_PREFIX, parse_urn
from tacit.tools import datahub_views as views
from tacit.tools.base import Arguments, Call, Pageable, Result, tool

if TYPE_CHECKING:
    from tacit.catalog.services import CatalogServices
    from tacit.fetch.fetcher import Fetcher

_MAX_BROWSED = 500
_MAX_COLUMN_LINEAGE_TABLES = 500
_URN_ALIASES = dict.fromkeys(
    ("id", "name", "ref", "reference", "resource_ref", "entity", "entity_urn", "dataset", "dataset_urn", "table"), "urn"
)
_KNOWLEDGE = re.compile(r"mcp:(?!dataset:|table:)|kp[-_]|urn:li:knowledge_?page:", re.IGNORECASE)
_KINDS = {"tags": "tag", "domains": "domain", "data_products": "dataProduct", "glossary_terms": "glossaryTerm"}
_SUBJECTS = {
    "tags": "tag",
    "domains": "domain",
    "data_products": "(data)?product",
    "glossary_terms": "glossary|(glossary)?term",
    "datasets": "dataset|table|entit(y|ie)|container|platform|schema",
}


class UrnArguments(Arguments):
    urn: str = Field(min_length=1, max_length=1000, description="A URN or a name")
    connection: str = ""


class PagedArguments(UrnArguments):
    offset: int = Field(default=0, ge=0)


class LineageArguments(PagedArguments):
    level: Literal["dataset", "column"] = "dataset"
    direction: Literal["downstream", "upstream", "both"] = "downstream"
    depth: int = Field(default=1, ge=1)


class CatalogBrowseArguments(Arguments):
    what: str = Field(default="", description="tags, domains, data_products, glossary_terms or datasets")
    filter: str = Field(default="", max_length=1000, description="Part of a name")
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=100, ge=1)
    connection: str = ""


class DataHubTools:
    def __init__(self, catalog: CatalogServices, fetcher: Fetcher) -> None:
        self._catalog = catalog.catalog
        self._connections = catalog.connections
        self._fetcher = fetcher

    @tool(
        "datahub_get_entity",
        "datahub",
        "A table's or other catalog entry's description, owners, tags and deprecation.",
        aliases=_URN_ALIASES,
    )
    def get_entity(self, call: Call, args: UrnArguments) -> Result:
        return self._read(call, args, None)

    @tool("datahub_get_schema", "datahub", "A table's columns with their notes, and its keys.", aliases=_URN_ALIASES)
    def get_schema(self, call: Call, args: PagedArguments) -> Result:
        table = self._table(call, args)
        return _about(table, views.schema(table, args.offset))

    @tool(
        "datahub_get_lineage",
        "datahub",
        "What a table is made from (upstream) and what is made from it (downstream).",
        aliases=_URN_ALIASES | {"max_hops": "depth", "hops": "depth", "max_depth": "depth"},
    )
    def get_lineage(self, call: Call, args: LineageArguments) -> Result:
        table = self._table(call, args)
        if args.level == "column":
            direction = args.direction if "direction" in args.model_fields_set else "both"
            below = self._catalog.lineage(call.caller, table.urn).nodes if direction != "upstream" else ()
            children = self._catalog.tables(call.caller, [node.urn for node in below[:_MAX_COLUMN_LINEAGE_TABLES]])
            own = [table] if direction != "downstream" else []
            return _about(table, views.column_lineage(table, [*own, *children.values()], args.offset))
        depth = min(args.depth, self._deepest(call))
        if depth < args.depth:
            call.note_resolved(f"read `depth` as {depth}, the most allowed")
        lineage = self._catalog.lineage(call.caller, table.urn, direction=args.direction, depth=depth)
        listing = views.lineage(table, lineage, args.direction, depth, args.offset)
        return _about(table, listing, *(node.urn for node in lineage.nodes[args.offset :]))

    @tool("datahub_get_queries", "datahub", "Saved SQL that reads a table.", aliases=_URN_ALIASES)
    def get_queries(self, call: Call, args: PagedArguments) -> Result:
        table = self._table(call, args)
        return _about(table, views.queries(table, args.offset))

    @tool(
        "datahub_get_glossary_term",
        "datahub",
        "A glossary term's definition. search also finds terms that pages define.",
        aliases=_URN_ALIASES | {"term": "urn", "term_urn": "urn", "query": "urn"},
    )
    def get_glossary_term(self, call: Call, args: UrnArguments) -> Result:
        return self._read(call, args, "glossaryTerm")

    @tool(
        "datahub_get_data_product",
        "datahub",
        "A data product and its tables.",
        aliases=_URN_ALIASES | {"product": "urn", "data_product": "urn"},
    )
    def get_data_product(self, call: Call, args: UrnArguments) -> Result:
        return self._read(call, args, "dataProduct")

    @tool(
        "datahub_browse",
        "datahub",
        "List catalog entries of one kind.",
        aliases=dict.fromkeys(("entity_type", "type", "kind"), "what")
        | dict.fromkeys(("query", "path", "pattern", "name", "q"), "filter"),
    )
    def browse(self, call: Call, args: CatalogBrowseArguments) -> Result:
        self._connect(call, args.connection)
        what, limit = _subject(call, args), min(args.limit, _MAX_BROWSED)
        contains = args.filter.strip(" *%").lower()
        if what == "datasets":
            page = self._catalog.browse(call.caller, contains=contains, limit=limit, offset=args.offset)
            items, total = [views.table_summary(table) for table in page.tables], page.total
        else:
            names = self._catalog.entity_names(call.caller, _KINDS[what])
            urns = [urn for urn, name in names.items() if contains in name]
            entities = self._catalog.entities(call.caller, urns[args.offset : args.offset + limit])
            items, total = [views.entity_summary(entity) for entity in entities.values()], len(urns)
        if not total and contains and not args.what:
            raise NotFound(f"No table has {args.filter!r} in its name.", retry=_search(call, args.filter))
        notice = self._catalog.status(call.caller).notice
        listing = views.paged(what, items, args.offset, total, {"notice": notice} if notice else {})
        return Result(listing.first(listing.count), pageable=listing)

    def _read(self, call: Call, args: UrnArguments, kind: str | None) -> Result:
        """Whatever the reference turns out to be: agents mix up these readers, and they can all show any entry."""
        self._connect(call, args.connection)
        text = args.urn.strip()
        if _KNOWLEDGE.match(text):
            return self._fetch(call, text)
        parsed = parse_urn(text)
        name = parsed.id if parsed else text
        entities = list(self._catalog.entities(call.caller, [text]).values())
        if not entities and kind and (parsed is None or parsed.type == kind):
            entities = self._catalog.entity_named(call.caller, kind, name)
        if not entities and (parsed is None or parsed.type == "dataset"):
            resolution = self._catalog.resolve(call.caller, text, connection=args.connection or None)
            if resolution.table:
                if resolution.note or kind:
                    call.note_resolved(resolution.note or f"read {text} as a table")
                return Result(
                    views.table(resolution.table),
                    subject=_subject_of(resolution.table),
                    served=resolution.table.knowledge,
                )
            if not parsed and not kind and not resolution.candidates:
                entities = [e for each in _KINDS.values() for e in self._catalog.entity_named(call.caller, each, name)]
            if resolution.candidates or not (kind or entities):
                raise self._catalog.unresolved(call.caller, text, resolution)
        return self._entity(call, text, name, entities)

    def _entity(self, call: Call, text: str, name: str, entities: list[Entity]) -> Result:
        if not entities:
            raise NotFound(
                f"The catalog has no entry {text[:300]}.",
                hint="A knowledge page may define it; datahub_browse lists what the catalog has.",
                retry=_search(call, name),
            )
        if len(entities) > 1:
            urns = [entity.urn for entity in entities]
            raise InvalidArguments(
                f"{text} may mean several entries.", hint=f"Use one of: {', '.join(urns)}", details={"candidates": urns}
            )
        [entity] = entities
        if entity.urn != text:
            call.note_resolved(f"read {text} as {entity.urn}")
        subject = EntitySubject((entity.urn, *entity.table_urns[: views.MAX_ASSETS]))
        return Result(views.entity(entity), subject=subject, served=entity.knowledge)

    def _fetch(self, call: Call, text: str) -> Result:
        reference = re.sub(r"^(?:urn:li:knowledge_?page:|(?=kp))", PAGE_PREFIX, text, flags=re.IGNORECASE)
        if not call.caller.allows_tool("fetch"):
            raise InvalidArguments(f"{text[:300]} is not in the catalog.", hint="Give a table's name or a urn:li: URN.")
        fetched = self._fetcher.fetch(call.caller, [reference], listed=False, depth=0, offset=0, budget=call.budget)
        if not fetched.data.get("found"):
            raise NotFound(f"There is no {reference[:300]}.", hint="Find it with search.")
        call.note_resolved(f"read {text} with fetch, since it is not a catalog entry")
        return Result(fetched.data, served=fetched.served)

    def _table(self, call: Call, args: UrnArguments) -> Table:
        self._connect(call, args.connection)
        text, parsed = args.urn.strip(), parse_urn(args.urn)
        if _KNOWLEDGE.match(text) or (parsed and parsed.type != "dataset"):
            raise InvalidArguments(f"{text[:300]} is not a table.", retry=ToolCall("datahub_get_entity", {"urn": text}))
        resolution = self._catalog.resolve(call.caller, text, connection=args.connection or None)
        if resolution.table is None:
            raise self._catalog.unresolved(call.caller, text, resolution)
        if resolution.note:
            call.note_resolved(resolution.note)
        return resolution.table

    def _connect(self, call: Call, name: str) -> None:
        """A persona needs the DataHub connection, where there is one. A SQL connection says whose names are meant."""
        is_sql = self._connections.get_sql(name) and call.caller.allows_connection(name)
        if self._connections.all("datahub"):
            call.connection = self._connections.resolve(call.caller, "datahub", None if is_sql else name).name
        elif name and not is_sql:
            call.note_resolved(f"read Tacit's own catalog, since there is no DataHub connection {name[:80]!r}")

    def _deepest(self, call: Call) -> int:
        connection = self._connections.get("datahub", call.connection) if call.connection else None
        return min(MAX_LINEAGE_DEPTH, connection.config.max_lineage_depth) if connection else MAX_LINEAGE_DEPTH


def _about(table: Table, listing: Pageable, *more: str) -> Result:
    return Result(
        listing.first(listing.count), subject=_subject_of(table, *more), pageable=listing, served=table.knowledge
    )


def _subject_of(table: Table, *more: str) -> EntitySubject:
    return EntitySubject((views.urn_of(table), *more))


def _search(call: Call, text: str) -> ToolCall | None:
    return ToolCall("search", {"intent": text[:300]}) if call.caller.allows_tool("search") else None


def _subject(call: Call, args: CatalogBrowseArguments) -> str:
    if args.what in _SUBJECTS:
        return args.what
    folded = re.sub("[^a-z]", "", args.what.lower()) or "dataset"
    for what, pattern in _SUBJECTS.items():
        if re.fullmatch(f"({pattern})s?", folded):
            call.note_resolved(f"read `what` as {what!r}")
            return what
    raise InvalidArguments(
        f"datahub_browse can't list {args.what[:80]!r}.",
        hint=f"`what` is one of: {', '.join(_SUBJECTS)}.",
        retry=_search(call, f"{args.what} {args.filter}".strip()),
    )
