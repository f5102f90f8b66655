"""Our part of one DataHub aspect: applies it to the owner's JSON as a patch, and reverts it.

Everything else in the aspect, known to us or not, passes through untouched. A part that someone has since changed in
DataHub is theirs: it is neither reverted nor applied again.
"""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from tacit.datahub.notes import NoteBlocks

Json = dict[str, Any]
# A key of an object, or the field and value that pick an item of a list.
PathStep = str | tuple[str, str]

_STAMPS = frozenset({"auditStamp", "created", "lastModified", "createStamp"})


class DesiredValue(BaseModel):
    """What should stand at `path`. A `value` of None asks for nothing to be there."""

    path: tuple[PathStep, ...]
    value: Any = None
    # Fields that DataHub requires beside `value`, such as time stamps. They don't count when values are compared.
    extras: Json = {}
    # `value` is a block for the end of a description. Where that is empty, `lead` is the text that it would hide.
    is_note: bool = False
    lead: str = ""

    def asks_the_same(self, other: "DesiredValue") -> bool:
        return (self.path, self.value, self.lead) == (other.path, other.value, other.lead)


class PatchStep(BaseModel):
    wish: DesiredValue  # The field names here and below are stored as JSON.
    before: Any = None
    position: int | None = None
    # How many steps of the path existed; we made the rest. -1 if we made the aspect.
    existing_depth: int


class AppliedPatch(BaseModel):
    changes: list[PatchStep] = []
    # The values that are known to have been written. None while a write may or may not have landed.
    granted: list[DesiredValue] | None = []
    # Digests of states that our recent writes replaced, by which a lagging read is known.
    replaced: list[str] = []
    written_at: float = 0


def digest(aspect: Json | None) -> str:
    return hashlib.blake2b(json.dumps(aspect, sort_keys=True).encode(), digest_size=8).hexdigest()


def revert_patch(aspect: Json | None, changes: Sequence[PatchStep], notes: NoteBlocks) -> Json | None:
    """The aspect as its owners have it; None if it exists only for our sake."""
    root: Json = {"": deepcopy(aspect)}
    for change in reversed(changes):
        path, entry = ("", *change.wish.path), change.wish
        current = _get(root, path)
        if entry.is_note and isinstance(current, str) and (own := notes.remove(current)) != current:
            _put(root, path, change.before if own == entry.lead and not change.before else own)
        elif not entry.is_note and _matches(current, entry.value) and (current or _get(root, path[:-1]) is not None):
            _put(root, path, change.before, change.position)
        for depth in range(len(path) - 1, change.existing_depth + 1, -1):
            if _is_hollow(_get(root, path[:depth]), path[depth - 1]):
                _put(root, path[:depth], None)
    return root.get("")


def apply_patch(
    aspect: Json | None, desired: Sequence[DesiredValue], stamp: Json
) -> tuple[Json | None, list[PatchStep]]:
    """The aspect with the desired values, and the steps that took. A value that already holds changes nothing."""
    root: Json = {"": deepcopy(aspect)}
    changes = []
    for entry in desired:
        path = ("", *entry.path)
        before = _get(root, path)
        value: Any
        if entry.is_note:
            value = "\n\n".join(filter(None, (before or entry.lead, entry.value)))
        elif _matches(before, entry.value):
            continue
        else:
            value = {**(before or {}), **entry.value, **entry.extras} if isinstance(entry.value, dict) else entry.value
        depth = next((depth for depth in range(len(path), 0, -1) if _get(root, path[:depth]) is not None), 0)
        changes.append(
            PatchStep(wish=entry, before=deepcopy(before), position=_position(root, path), existing_depth=depth - 1)
        )
        _put(root, path, deepcopy(value), stamp=stamp)
    return root.get(""), changes


def emptied(name: str, aspect: Json) -> Json:
    """An aspect that we made, saying nothing. Deleting it would take a privilege that DataHub's editors lack."""
    blank: Json = {
        key: [] if isinstance(value, list) else value for key, value in aspect.items() if _is_frame(key, value)
    }
    match name:
        case "deprecation":
            return {"deprecated": False, "note": "", "actor": aspect["actor"]}
        case "incidentInfo":
            # Only a resolved incident leaves its table's health: DataHub overlooks a deleted one.
            kept = {"type": aspect["type"], "entities": aspect["entities"]}
            return blank | kept | {"title": "Withdrawn", "status": aspect["status"] | {"state": "RESOLVED"}}
        case "queryProperties":
            return blank | {"source": aspect["source"], "statement": {"value": "", "language": "SQL"}}
    return blank


def _is_frame(key: str, value: Any) -> bool:
    """DataHub requires an aspect's lists and stamps to be there."""
    return isinstance(value, list) or key in _STAMPS


def overridden(aspect: Json | None, patch: AppliedPatch) -> list[DesiredValue]:
    """The values that we wrote, and that someone has undone in DataHub since."""
    root = {"": aspect}
    written = [entry for entry in patch.granted or () if not entry.is_note]
    return [entry for entry in written if not _matches(_get(root, ("", *entry.path)), entry.value)]


def _matches(current: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and isinstance(current, dict):
        return all(_matches(current.get(key), value) for key, value in wanted.items())
    return bool(current == wanted)


def _is_hollow(value: Any, step: PathStep) -> bool:
    """Whether nothing is left of a container but what every container has."""
    if not isinstance(value, dict):
        return bool(value == [])
    own = _STAMPS | ({step[0]} if isinstance(step, tuple) else set())
    return not any(content not in ([], {}) for key, content in value.items() if key not in own)


def _index(items: Any, step: tuple[str, str]) -> int | None:
    return next((index for index, item in enumerate(items or ()) if item.get(step[0]) == step[1]), None)


def _child(parent: Any, step: PathStep) -> Any:
    if isinstance(step, str):
        return None if parent is None else parent.get(step)
    index = _index(parent, step)
    return None if index is None else parent[index]


def _get(node: Any, path: Sequence[PathStep]) -> Any:
    for step in path:
        node = _child(node, step)
    return node


def _position(root: Json, path: Sequence[PathStep]) -> int | None:
    return _index(_get(root, path[:-1]), path[-1]) if isinstance(path[-1], tuple) else None


def _put(
    node: Any, path: Sequence[PathStep], value: Any, position: int | None = None, stamp: Json | None = None
) -> None:
    """Sets or, for None, removes what is at `path`, making the containers on the way."""
    step, *rest = path
    if rest:
        if _child(node, step) is None:
            if value is None:
                return
            _put(node, [step], _container(step, rest[0], stamp))
        _put(_child(node, step), rest, value, position, stamp)
    elif isinstance(step, str):
        node[step] = value
        if value is None:
            del node[step]
    else:
        index = _index(node, step)
        start = index if index is not None else len(node) if position is None else position
        node[start : start + (index is not None)] = [] if value is None else [value]


def _container(step: PathStep, inner: PathStep, stamp: Json | None) -> Any:
    if isinstance(inner, tuple):
        return []
    fields: Json = dict([step]) if isinstance(step, tuple) else {}
    # DataHub requires a stamp on a list of terms.
    return fields | ({"auditStamp": stamp} if inner == "terms" else {})
