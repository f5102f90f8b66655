"""Puts context, rules and warnings on a tool's result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.audit.event import Finding
from tacit.config.enrichment import EnrichmentSection
from tacit.enrichment.dataset_context import entity_pieces, fallback_piece, object_pieces
from tacit.enrichment.deliveries import Deliveries
from tacit.enrichment.focus import Focus
from tacit.enrichment.freshness import Freshness
from tacit.enrichment.inspector import Inspector
from tacit.enrichment.knowledge import ContextKnowledge, ContextNotices, RelevantKnowledge
from tacit.enrichment.memory_context import memory_pieces
from tacit.enrichment.pieces import Piece, Rank, assemble, fit
from tacit.enrichment.proven_queries import proven_query_pieces
from tacit.enrichment.quotients import QuotientScales
from tacit.enrichment.rules import BY_SEARCH, Rules, rule_pieces
from tacit.enrichment.subject import (
    Enrichment,
    EntitySubject,
    ObjectSubject,
    OperationSubject,
    SearchSubject,
    StatementSubject,
    Subject,
    TableSubject,
)
from tacit.enrichment.table_context import (
    column_pieces,
    stand_in_pieces,
    table_pieces,
    table_rule_pieces,
    unit_pieces,
    value_pieces,
)
from tacit.index.documents import Source
from tacit.memory.model import Status
from tacit.references import CONNECTION_PREFIX, DATASET_PREFIX, FACT_PREFIXES

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.catalog.services import CatalogServices
    from tacit.core import Core
    from tacit.definitions.registry import Definitions
    from tacit.history.history import History
    from tacit.index.index import Index
    from tacit.memory.services import MemoryServices
    from tacit.query.services import QueryServices
    from tacit.retrieval.picker import Picker
    from tacit.store.engine import Store

_MAX_ENTITIES = 25
_NOTE_ROOM = 500
_BYTES_PER_TOKEN = 4


@dataclass
class _Context:
    """What there is to say, before repeats are taken out and the budget is applied."""

    focus: Focus = field(default_factory=lambda: Focus(()))
    pieces: list[Piece] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    match_kind: str | None = None
    question: str = ""


@dataclass(frozen=True)
class Enricher:
    _settings: EnrichmentSection
    _store: Store
    _index: Index
    _catalog: Catalog
    _knowledge: ContextKnowledge
    inspector: Inspector
    _freshness: Freshness
    _deliveries: Deliveries

    def enrich(
        self,
        caller: Caller,
        subject: Subject,
        *,
        session: str = "",
        handle: str | None = None,
        budget: int | None = None,
    ) -> Enrichment:
        """Marks nothing as sent. `budget` is in characters.

        `session` is the handle that the call runs under, and `handle` the one that it carried itself, if any.
        """
        settings = self._settings
        if not caller.sees_catalog or not settings.any_enabled:
            return Enrichment()
        dedups = settings.session_dedup.enabled and isinstance(subject, StatementSubject | TableSubject | SearchSubject)
        handle = handle if dedups else None
        if isinstance(subject, SearchSubject):
            digests = dict.fromkeys(subject.passages, BY_SEARCH)
            return Enrichment(handle=handle, digests=digests, session=session, question=subject.question)
        context, notes, sent = _Context(), ContextNotices(), {}
        # One connection, and one look at the generations, serve every lookup below.
        with notes.gathering("the catalog"), self._store.read():
            sent = self._deliveries.recent(handle) if handle else {}
            context.question = self._deliveries.last_question(session) if session else ""
            self._gather(caller, subject, context, notes, sent)

        room = min(budget or settings.context_budget_bytes, settings.context_budget_bytes) - _NOTE_ROOM
        full, left_out = fit(context.pieces, room)
        pieces, mode = full, "full"
        if _all_tables_sent(full, sent):
            mode = settings.session_dedup.mode
            warned = any(piece.key == "warnings" and piece.value["code"] == "deprecated_table" for piece in full)
            fresh = [piece for piece in context.pieces if sent.get(piece.identity) != piece.digest]
            pieces, left_out = fit([*stand_in_pieces(context.focus, mode, warned=warned), *fresh], room)
        if left_out:
            notes.sentences.append(_left_out_note(left_out, caller))
        note = (
            [Piece("context_note", " ".join(notes.sentences)[:_NOTE_ROOM], Rank.ESSENTIAL)] if notes.sentences else []
        )

        applied = any(piece.is_catalog for piece in pieces)
        return Enrichment(
            blocks=assemble([*pieces, *note]),
            served=list(dict.fromkeys(reference for piece in pieces for reference in piece.served)),
            findings=context.findings,
            applied=applied,
            mode=mode if applied or mode != "full" else None,
            match_kind=context.match_kind,
            tokens_full=_tokens(full) if dedups else 0,
            tokens_dedup=_tokens(pieces) if mode != "full" else 0,
            handle=handle,
            digests=_digests(pieces) if handle else {},
        )

    def mark_delivered(self, enrichment: Enrichment) -> None:
        """Call once the result is certain to go out."""
        if enrichment.handle and enrichment.digests:
            self._deliveries.record(enrichment.handle, enrichment.digests)
        if enrichment.session and enrichment.question:
            self._deliveries.record_question(enrichment.session, enrichment.question)

    def _gather(
        self, caller: Caller, subject: Subject, context: _Context, notes: ContextNotices, sent: Mapping[str, str]
    ) -> None:
        known = RelevantKnowledge()
        match subject:
            case StatementSubject():
                known = self._on_statement(caller, subject, context, notes)
            case TableSubject():
                known = self._on_table(caller, subject, context, notes)
            case ObjectSubject():
                known = self._on_object(caller, subject, context, notes)
            case EntitySubject():
                known = self._on_entities(caller, subject, context, notes)
            case OperationSubject():
                context.focus = Focus((), wording=subject.wording, question=context.question)
                known = self._knowledge.about(caller, context.focus, subject.references, notes)
        context.pieces += table_rule_pieces(context.focus, known.definitions)
        context.pieces += memory_pieces(known.facts, context.focus, self._settings)
        context.pieces += rule_pieces(
            context.focus, known.rules, known.definitions, self._settings.rules_budget_bytes, sent
        )

    def _on_statement(
        self, caller: Caller, subject: StatementSubject, context: _Context, notes: ContextNotices
    ) -> RelevantKnowledge:
        enabled = self._settings.trino_semantic_enrichment
        check = enabled and self._settings.warnings
        inspection = self.inspector.inspect(caller, subject.prepared, notes, check=check, question=context.question)
        focus = context.focus = inspection.focus
        context.findings += [Finding("table", table.urn) for table in focus.tables]
        applied = {fact.reference for fact in inspection.known.facts if fact.status is Status.APPLIED}
        for warning in inspection.checked.warnings:
            evidence = warning["evidence"]
            served = [evidence] if evidence.startswith("mcp:") and not evidence.startswith(CONNECTION_PREFIX) else []
            context.pieces.append(Piece("warnings", warning, Rank.WARNING, listed=True, served=served))
            # The text of a fact that is its author's alone stays out of the audit log.
            message = "" if evidence.startswith(FACT_PREFIXES) and evidence not in applied else warning["message"]
            context.findings.append(Finding("warning", warning["code"], evidence, message))
        if enabled:
            context.pieces += [*self._catalog_pieces(focus, inspection.known), *value_pieces(focus)]
            notes.sentences += self._freshness.notes(caller, focus.tables, inspection.unknown)
        return inspection.known

    def _on_table(
        self, caller: Caller, subject: TableSubject, context: _Context, notes: ContextNotices
    ) -> RelevantKnowledge:
        table = self._catalog.named(caller, [subject.table], connection=subject.connection).get(subject.table)
        enabled = self._settings.trino_semantic_enrichment
        if enabled:
            notes.sentences += self._freshness.notes(caller, [table] if table else [], [] if table else [subject.table])
        if table is None:
            if enabled and self._settings.semantic_fallback:
                self._suggest_similar(caller, subject, context)
            return RelevantKnowledge()
        focus = context.focus = Focus([table], question=context.question)
        known = self._knowledge.about(caller, focus, focus.urns, notes)
        if enabled:
            context.match_kind = "urn"
            context.pieces += [*self._catalog_pieces(focus, known), *proven_query_pieces(self._store, caller, table)]
        return known

    def _on_object(
        self, caller: Caller, subject: ObjectSubject, context: _Context, notes: ContextNotices
    ) -> RelevantKnowledge:
        tables = self._catalog.in_storage(caller, subject.bucket, subject.path)
        focus = context.focus = Focus(tables)
        if self._settings.s3_semantic_enrichment:
            context.pieces += object_pieces(tables)
            notes.sentences += self._freshness.notes(caller, tables) if tables else []
        return self._knowledge.about(caller, focus, focus.urns, notes) if tables else RelevantKnowledge()

    def _on_entities(
        self, caller: Caller, subject: EntitySubject, context: _Context, notes: ContextNotices
    ) -> RelevantKnowledge:
        urns = list(dict.fromkeys(subject.urns))
        datasets = [urn for urn in urns if urn.startswith(DATASET_PREFIX)]
        tables = self._catalog.tables(caller, datasets[:_MAX_ENTITIES])
        if len(datasets) > _MAX_ENTITIES:
            notes.sentences.append(f"Context is given for the first {_MAX_ENTITIES} of {len(datasets)} datasets.")
        focus = context.focus = Focus(list(tables.values())[:10])
        context.pieces += entity_pieces(tables, self._settings)
        notes.sentences += self._freshness.notes(caller, focus.tables)
        others = [urn for urn in urns if not urn.startswith(DATASET_PREFIX)][:10]
        return self._knowledge.about(caller, focus, [*focus.urns, *others], notes)

    def _catalog_pieces(self, focus: Focus, known: RelevantKnowledge) -> Iterator[Piece]:
        if focus.tables:
            yield from table_pieces(focus)
            yield from unit_pieces(focus, known.definitions)
            yield from column_pieces(focus, filtering=self._settings.column_context_filtering)

    def _suggest_similar(self, caller: Caller, subject: TableSubject, context: _Context) -> None:
        limit, barred = self._settings.semantic_fallback_top_k, self._catalog.access.barred(caller)
        found = self._index.find(caller, subject.table.table, Source.CATALOG, limit=limit, barred=barred)
        if similar := self._catalog.tables(caller, [match.document.reference for match in found]):
            context.pieces.append(fallback_piece(subject.table, list(similar.values())))
            context.match_kind = "semantic"


def _digests(pieces: Sequence[Piece]) -> dict[str, str]:
    """A passage's key already changes with its text."""
    passages = {key: "" for piece in pieces for key in piece.passages}
    return passages | {piece.identity: piece.digest for piece in pieces if piece.identity}


def _all_tables_sent(pieces: Sequence[Piece], sent: dict[str, str]) -> bool:
    tables = [piece for piece in pieces if piece.identity.startswith("table:")]
    return bool(tables) and all(sent.get(piece.identity) == piece.digest for piece in tables)


def _left_out_note(pieces: Sequence[Piece], caller: Caller) -> str:
    keys = [piece.key for piece in pieces]
    counts = ", ".join(f"{keys.count(key)} of {key}" for key in dict.fromkeys(keys))
    way = "fetch a table's urn" if caller.allows_tool("fetch") else "name fewer tables and columns in a query"
    return f"Left out for size: {counts}; {way} to get them."


def _tokens(pieces: Sequence[Piece]) -> int:
    return sum(piece.size for piece in pieces) // _BYTES_PER_TOKEN


def build_enricher(
    core: Core,
    index: Index,
    query: QueryServices,
    catalog: CatalogServices,
    definitions: Definitions,
    history: History,
    memory: MemoryServices,
    picker: Picker,
) -> Enricher:
    settings = core.settings.enrichment
    knowledge = ContextKnowledge(definitions, memory.facts, Rules(core.store, index, catalog.catalog.access, picker))
    deliveries = Deliveries(core.store, settings.session_dedup.entry_ttl)
    core.jobs.every("enrichment.forget", timedelta(hours=1), lambda job: deliveries.forget_lapsed())
    scales = QuotientScales(core.store, query.connections)
    if settings.warnings and core.settings.catalog.crawl.enabled:
        core.jobs.every("enrichment.quotients", core.settings.catalog.crawl.interval, scales.learn)
    inspector = Inspector(catalog.catalog, knowledge, scales, history)
    freshness = Freshness(catalog.catalog, core.settings.catalog.crawl.interval)
    return Enricher(settings, core.store, index, catalog.catalog, knowledge, inspector, freshness, deliveries)
