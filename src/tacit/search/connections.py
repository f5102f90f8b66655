"""Connections as a source. They come from configuration as well as the store, so they are not indexed."""

from tacit.index.words import words
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.search.hits import Hit, Inquiry, Need
from tacit.search.request import CONNECTIONS


def connection_hits(connections: Connections, inquiry: Inquiry) -> list[Hit]:
    """All that the caller may use, those that share most words with the question first."""
    asked = set(inquiry.question.words)
    return sorted((_hit(each, asked) for each in connections.visible(inquiry.caller)), key=lambda hit: -hit.score)


def _hit(connection: Connection, asked: set[str]) -> Hit:
    text = f"{connection.name} ({connection.kind})\n{connection.description or ''}".strip()
    share = len(asked.intersection(words(text))) / max(1, len(asked))
    return Hit(CONNECTIONS, connection.name, connection.reference, share, Need.ANSWERS, text)
