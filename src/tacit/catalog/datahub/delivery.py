"""What a changeset asks of DataHub, and how far it has got."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Edit:
    """One change of a changeset, in the words of `apply_knowledge`."""

    change_type: str
    target: str = ""
    detail: str = ""
    query_sql: str = ""
    query_description: str = ""


@dataclass(frozen=True)
class Delivery:
    """Where a changeset, or its rollback, stands with DataHub."""

    state: Literal["not_needed", "waiting", "landed", "refused"]
    reason: str = ""
