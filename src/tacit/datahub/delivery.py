"""How far a changeset has got on its way to DataHub."""

from dataclasses import dataclass
from typing import Literal

State = Literal["not_needed", "landed", "refused", "waiting"]


@dataclass(frozen=True)
class Delivery:
    """Where a changeset, or its rollback, stands with DataHub."""

    state: State
    reason: str = ""
