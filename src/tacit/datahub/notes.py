"""The marked block that holds our facts in a DataHub description, after the owner's own text.

The marks are visible text, since DataHub's editor need not keep comments. They carry the id of this Tacit, so that
the block of another one, or of a store that was lost, is kept like any other text.
"""

import re
import secrets

from tacit.store.engine import Store

_ID = "datahub.instance"


class NoteBlocks:
    def __init__(self, instance: str) -> None:
        self._instance = instance
        # An editor may restyle the emphasis, or escape the brackets.
        opening = rf"[*_]*Added through Tacit \\?\({instance}\\?\)"
        closing = rf"End of what was added through Tacit \\?\({instance}\\?\)[*_]*"
        self._block = re.compile(rf"(?:\n\n)?{opening}.*{closing}", re.DOTALL)

    @classmethod
    def of(cls, store: Store) -> "NoteBlocks":
        if (instance := store.value(_ID)) is None:
            with store.write():
                store.lock(_ID)
                instance = store.value(_ID) or secrets.token_hex(3)
                store.set_value(_ID, instance)
        return cls(instance)

    def block(self, texts: list[str], *, replaces: bool) -> str:
        heading = f"**Added through Tacit ({self._instance}){', replacing what came before' if replaces else ''}**"
        return "\n\n".join([heading, *texts, f"*End of what was added through Tacit ({self._instance})*"])

    def remove(self, text: str) -> str:
        return self._block.sub("", text) if self._instance in text else text
