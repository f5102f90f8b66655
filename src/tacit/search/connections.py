"""Connections as a source. They come from configuration as well as the store, so they are not indexed."""

from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.search.hits import Hit, SearchContext
from tacit.search.request import CONNECTIONS
from tacit.text.words import words


def connection_hits(connections: Connections, context: SearchContext) -> list[Hit]:
    """All that the caller may use, those that share most words with the question first."""
    asked = set(context.question.words)
    return sorted((_hit(each, asked) for each in connections.visible(context.caller)), key=lambda hit: -hit.value)


def _hit(connection: Connection, asked: set[str]) -> Hit:
    text = f"{connection.name} ({connection.kind})\n{connection.description or ''}".strip()
    share = len(asked.intersection(words(text))) / max(1, len(asked))
    return Hit(CONNECTIONS, connection.name, connection.reference, (1 + share) / 2, text)
