"""Teaches and promotes facts by script, through the same tools that an agent would use."""

from typing import Any

from tacit.client import Client
from tacit.errors import Unavailable
from tacit.evals.worlds.company_catalog import dataset_urn


def must(client: Client, tool: str, **arguments: Any) -> dict[str, Any]:
    """Makes a call, and stops the run if it fails."""
    reply = client.call(tool, arguments)
    if reply.is_error:
        raise Unavailable(f"A scripted call to {tool} failed: {reply.text}")
    return reply.structured


def teach(teacher: Client, statement: str, **more: Any) -> str:
    """Capture a fact for review, giving its id."""
    return str(must(teacher, "memory_capture", type="business_knowledge", content=statement, **more)["id"])


def promote_to_page(reviewer: Client, fact: str, title: str, statement: str, **more: Any) -> None:
    slug = "-".join(title.lower().split())
    page = {"slug": slug, "title": title, "body": statement, "force_new": True}
    _apply(reviewer, fact, sink="knowledge_page", page=page, **more)


def promote_to_table(reviewer: Client, fact: str, table: str, statement: str) -> None:
    change = {"change_type": "update_description", "detail": statement}
    _apply(reviewer, fact, sink="datahub", entity_urn=dataset_urn(table), changes=[change])


def _apply(reviewer: Client, fact: str, **arguments: Any) -> None:
    applied = must(reviewer, "apply_knowledge", action="apply", insight_ids=[fact], confirm=True, **arguments)
    if "changeset_id" not in applied:
        raise Unavailable(f"A scripted promotion was not made: {applied}")
