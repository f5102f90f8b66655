"""Pages of a generated world, written as the Markdown folder that `tacit import pages` reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from tacit.text.output import without_empty


@dataclass(frozen=True)
class WorldPage:
    slug: str
    title: str
    summary: str
    body: str
    tags: tuple[str, ...] = ()
    definitions: tuple[dict[str, str], ...] = ()


def write_pages(pages: Iterable[WorldPage], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for page in pages:
        front = {
            "title": page.title,
            "summary": page.summary,
            "tags": list(page.tags),
            "definitions": list(page.definitions),
        }
        header = yaml.safe_dump(without_empty(front), sort_keys=False, width=200)
        (folder / f"{page.slug}.md").write_text(f"---\n{header}---\n{page.body}\n", encoding="utf-8")
