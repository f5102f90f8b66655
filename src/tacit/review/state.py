"""The `state` that a decision carries: digests of what its reviewer saw, with commas between them.

There is one digest for each fact. A preview adds one for the change that it showed.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence

from tacit.memory.model import Fact

_CHANGE = "change-"


def fact_state(fact: Fact, retires: Iterable[Fact]) -> str:
    """Its revision, and the applied facts that it would retire."""
    retired = sorted((old.id, old.shared.number) for old in retires if old.shared)
    return _digest([fact.id, fact.latest.number, retired])


def change_state(change: object) -> str:
    return _CHANGE + _digest(change)


def facts_only(state: str) -> str:
    return ",".join(part for part in _parts(state) if not part.startswith(_CHANGE))


def is_current(seen: str, current: str) -> bool:
    """Whether nothing has changed that `seen` speaks of. No state at all asks for no check."""
    given = _parts(seen)
    if not any(part.startswith(_CHANGE) for part in given):
        current = facts_only(current)
    if not current:
        return not given
    return not given or set(_parts(current)) <= set(given)


def _parts(state: str) -> Sequence[str]:
    return state.replace(",", " ").split()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:12]
