"""`platform_info` and `list_connections`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tacit import __version__
from tacit.access.caller import Caller
from tacit.clock import rfc3339
from tacit.config import Settings
from tacit.text.output import without_empty
from tacit.tools.base import Arguments, Call, Pageable, Result, tool
from tacit.tools.instructions import instructions_for

if TYPE_CHECKING:
    from tacit.access.sessions import Sessions
    from tacit.pages.services import PageServices
    from tacit.query.connection import Connection
    from tacit.query.services import QueryServices
    from tacit.review.services import ReviewServices

_PAGES_SHOWN = 5


class NoArguments(Arguments):
    pass


@dataclass(frozen=True)
class PlatformTools:
    _settings: Settings
    _sessions: "Sessions"
    _query: "QueryServices"
    _pages: "PageServices"
    _review: "ReviewServices"

    @tool("platform_info", "platform", "Describes this server and your access, and issues a session_id.")
    def platform_info(self, call: Call, args: NoArguments) -> Result:
        server, caller, context = self._settings.server, call.caller, call.caller.rules.context
        handle, expires_at = "", ""
        if self._settings.sessions.handles.enabled:
            handle, lapses = self._sessions.issue(caller.user_id)
            expires_at = rfc3339(lapses)
        own = instructions_for(caller, self._settings)
        instructions = [own, server.agent_instructions, context.agent_instructions_suffix]
        description = context.description_override or f"{context.description_prefix} {server.description}".strip()
        portal = self._settings.portal.enabled and server.public_url and f"{server.public_url}/portal"
        persona = {"name": caller.persona, "display_name": caller.rules.display_name or caller.persona}
        return Result(
            {
                "name": server.name,
                "version": server.version or __version__,
                **without_empty({"description": description, "tags": server.tags, "portal_url": portal}),
                "session_id": handle,
                "session_expires_at": expires_at,
                "agent_instructions": context.agent_instructions_override or "\n\n".join(filter(None, instructions)),
                "toolkits": sorted({connection.kind for connection in self._query.connections.visible(caller)}),
                "persona": persona | without_empty({"description": caller.rules.description}),
                "profile": caller.profile,
                "features": self._features(caller),
                "config_version": {"api_version": "v1", "supported_versions": ["v1"], "latest_version": "v1"},
            }
        )

    @tool("list_connections", "platform", "Lists the named connections that tools take as `connection`.")
    def list_connections(self, call: Call, args: NoArguments) -> Result:
        served: list[str] = []
        listed = [self._listed(call.caller, each, served) for each in self._query.connections.visible(call.caller)]

        def first(count: int) -> dict[str, Any]:
            notice = f"Showing {count} of {len(listed)}. Search finds the others by name."
            return {"connections": listed[:count], "count": count} | ({"notice": notice} if count < len(listed) else {})

        return Result(first(len(listed)), pageable=Pageable(len(listed), first), served=served)

    def _listed(self, caller: Caller, connection: "Connection", served: list[str]) -> dict[str, Any]:
        pages = self._pages.pages.citing(caller, [connection.reference], limit=100) if caller.sees_pages else []
        shown = pages[:_PAGES_SHOWN]
        served += [page.reference for page in shown]
        return without_empty(
            {
                "kind": connection.kind,
                "name": connection.instance,
                "connection": connection.name,
                "reference": connection.reference,
                "description": connection.description,
                "is_default": connection.is_default,
                "catalog_id": connection.kind == "api" and connection.catalog_id,
                "knowledge_page_count": len(pages),
                "knowledge_pages": [{"id": page.id, "slug": page.slug, "title": page.title} for page in shown],
            }
        )

    def _features(self, caller: Caller) -> dict[str, Any]:
        enrichment = self._settings.enrichment
        features: dict[str, Any] = {
            "semantic_enrichment": caller.sees_catalog and enrichment.trino_semantic_enrichment,
            "query_enrichment": caller.sees_catalog and enrichment.datahub_query_enrichment,
            "storage_enrichment": caller.sees_catalog and enrichment.datahub_storage_enrichment,
            "audit_logging": True,
            "knowledge_capture": self._settings.memory.enabled and caller.allows_tool("memory_capture"),
            "managed_resources": False,
        }
        if self._settings.knowledge.apply.enabled and caller.allows_tool("apply_knowledge"):
            datahub = without_empty({"datahub_connection": self._settings.knowledge.apply.datahub_connection})
            features["knowledge_apply"] = datahub | {
                "enabled": True,
                "review_queue": self._review.insights.backlog(caller),
            }
        return features
