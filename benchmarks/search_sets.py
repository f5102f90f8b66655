"""Sets of questions with their tables and pages, and when a search counts as whole.

A set is a folder, or a zip of one, with `data/<catalog>/`, a `generate.py` that writes it, or `datahub_mcps.json`;
`wiki/` or `pages.jsonl`; `questions.jsonl`; and perhaps `history.jsonl`. A question has `needs_tables`, perhaps
`needs_text`, and perhaps `naive` and `right` SQL. The sets in `worlds/` are fiction, model-written and model-labelled.
"""

import json
import re
import runpy
import shutil
from dataclasses import dataclass, field
from pathlib import Path

WORLDS = Path(__file__).with_name("worlds")
MOST_TABLES, MOST_CHARACTERS = 12, 8000


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@dataclass
class QuestionSet:
    name: str
    questions: list
    data: Path | None = None
    catalogs: list = field(default_factory=list)
    pages: list = field(default_factory=list)
    history: Path | None = None

    def load(self, site):
        for catalog in self.catalogs:
            site.tacit("import", "catalog", catalog)
        for pages in self.pages:
            site.tacit("import", "pages", pages)


def read_set(folder, scratch, noise=None):
    """`noise` is a file of unrelated pages, which a set with a wiki is given too."""
    if folder.suffix == ".zip":
        shutil.unpack_archive(folder, scratch)
        folder = scratch / folder.stem
    data = folder / "data"
    if (folder / "generate.py").exists():
        runpy.run_path(str(folder / "generate.py"))["write"](scratch / folder.name)
        data = scratch / folder.name / "data"
    return QuestionSet(
        folder.name,
        rows_of(folder / "questions.jsonl"),
        next(data.glob("*"), None),
        list(folder.glob("datahub_mcps.json")),
        [*folder.glob("pages.jsonl"), *folder.glob("wiki"), *([noise] if noise and (folder / "wiki").exists() else [])],
        next(folder.glob("history.jsonl"), None),
    )


def letters(text):
    """Phrases are compared on letters and digits alone."""
    return re.sub(r"[\W_]+", "", text.replace("\\n", " ").lower())


def hits_of(result, source):
    return [hit for group in result["groups"] if group["source"] == source for hit in group["hits"]]


def shown_tables(result):
    """A table that is only named does not count."""
    return {
        hit["text"].partition("\n")[0].replace('"', "")
        for hit in hits_of(result, "catalog")
        if "\nColumns: " in hit["text"]
    }


def lacking_text(question, text):
    held = letters(text)
    return [phrase for phrase in question.get("needs_text") or () if letters(phrase) not in held]


def lacking(question, text, tables):
    return [*lacking_text(question, text), *sorted(set(question["needs_tables"]) - set(tables))]


def lacking_in_search(question, reply):
    tables = shown_tables(reply.structured)
    too_much = ["(too much)"] if len(tables) > MOST_TABLES or len(reply.text) > MOST_CHARACTERS else []
    return [*lacking(question, reply.text, tables), *too_much]
