"""What a fact states beside its wording, as people read and edit it."""

from tacit.memory.model import Revision
from tacit.text.yaml_text import write_yaml

PART_LABELS = {
    "term": "Its term",
    "definition": "Its SQL or rule",
    "check": "Its check",
    "query": "Its verified query",
    "suggested_actions": "Its suggested change",
}


def part_texts(revision: Revision) -> dict[str, str]:
    """As YAML, whether confirmed or not. The term is left out, since it is plain text."""
    values = (revision.unconfirmed | revision.stated).to_json()
    return {part: write_yaml(values[part]).strip() if part in values else "" for part in PART_LABELS if part != "term"}
