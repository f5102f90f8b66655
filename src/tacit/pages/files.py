"""Pages as files: a folder of Markdown, or JSON Lines."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from tacit.errors import InvalidArguments
from tacit.pages import front_matter
from tacit.pages.drafts import FIELDS, MAX_BODY_BYTES, MAX_TITLE, text_list
from tacit.pages.markdown import MAX_SLUG, headings, slugify
from tacit.pages.model import PageDraft
from tacit.text.output import without_empty
from tacit.textfile import read_text

_MARKDOWN = (".md", ".markdown", ".mdx")
_MAX_FILE_BYTES = 4 * (MAX_BODY_BYTES + front_matter.MAX_CHARACTERS)
_LINES_SEARCHED_FOR_A_TITLE = 40


@dataclass(frozen=True)
class PageFile:
    """`id` is the one that the page had where it was exported, so that references to it still hold."""

    draft: PageDraft
    id: str = ""


@dataclass(frozen=True)
class Entry:
    """One page of an import. `read` raises for this page alone, and `place` says where it is."""

    place: str
    read: Callable[[], PageFile]


def entries(path: Path) -> list[Entry]:
    if path.is_dir():
        return _folder(path)
    if path.suffix.lower() in _MARKDOWN:
        return [Entry(str(path), partial(_markdown, path, path.name, path.stem))]
    return _json_lines(path)


def write_folder(folder: Path, pages: Iterable[PageFile]) -> int:
    """Write each page to its own file, leaving other files alone. Returns how many."""
    taken: set[str] = set()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for page in pages:
            draft = page.draft
            names = (draft.file, f"{draft.slug}.md", f"{page.id}.md")
            name = next(name for name in names if name and name.casefold() not in taken and _fits(folder, name))
            taken.add(name.casefold())
            fields = {"id": page.id, "slug": draft.slug, "title": draft.title, "summary": draft.summary}
            lists = {"tags": list(draft.tags), "references": list(draft.references or ())}
            values = without_empty({**fields, **lists})
            text = front_matter.join({**values, **(draft.properties or {})}, draft.body)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InvalidArguments(
            f"Cannot write {error.filename or folder}: {error.strerror}.", hint="Choose a folder that you can write to."
        ) from error
    return len(taken)


def _fits(folder: Path, name: str) -> bool:
    """Whether a file can have this name, and would lie inside the folder."""
    short = all(len(part.encode()) <= 255 for part in PurePosixPath(name).parts)
    return short and (folder / name).resolve().is_relative_to(folder.resolve())


def _folder(folder: Path) -> list[Entry]:
    names = sorted(_markdown_files(folder))
    if not names:
        raise InvalidArguments(f"{folder} holds no Markdown files.", hint="Their names must end in .md or .markdown.")
    stems = Counter(slugify(name.stem) for name in names)
    found = []
    for name in names:
        # Files of one name in several folders are told apart by their folders.
        stem = name.stem if stems[slugify(name.stem)] == 1 else str(name.with_suffix(""))
        found.append(Entry(str(folder / name), partial(_markdown, folder / name, str(name), stem)))
    return found


def _markdown_files(folder: Path) -> Iterator[PurePosixPath]:
    def refuse(error: OSError) -> None:
        raise InvalidArguments(f"Cannot read {error.filename}: {error.strerror}.", hint="Check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        inside = Path(parent).relative_to(folder).as_posix()
        for name in names:
            if name.lower().endswith(_MARKDOWN) and not name.startswith((".", "~$")):
                yield PurePosixPath(inside, name)


def _markdown(path: Path, file: str, stem: str) -> PageFile:
    values, body = front_matter.split(read_text(path, max_bytes=_MAX_FILE_BYTES))
    page = _page(values, body, name=path.stem)
    plain = re.fullmatch(rf"[a-z0-9][a-z0-9_.-]{{0,{MAX_SLUG - 1}}}", stem)
    slug = page.draft.slug or (stem if plain else slugify(stem))
    return replace(page, draft=replace(page.draft, slug=slug, file="" if file == f"{slug}.md" else file))


def _json_lines(path: Path) -> list[Entry]:
    text = read_text(path)
    if text.lstrip().startswith("["):
        return [Entry(f"{path}, item {n}", partial(_record, item)) for n, item in enumerate(_json(text), 1)]
    if not text.lstrip().startswith("{"):
        raise InvalidArguments(
            f"{path} is neither Markdown nor JSON Lines.",
            hint="Give a folder of .md files, or a file with one JSON object a line: slug, title, summary, body, tags.",
        )
    lines = enumerate(text.split("\n"), 1)
    return [Entry(f"{path}, line {n}", partial(_line, line)) for n, line in lines if line.strip()]


def _json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise InvalidArguments(f"Not valid JSON: {error}.", hint="Write one whole JSON object a line.") from error


def _line(line: str) -> PageFile:
    return _record(_json(line.removeprefix("\ufeff")))


def _record(record: Any) -> PageFile:
    if not isinstance(record, dict):
        raise InvalidArguments("A page must be a JSON object.", hint="Give slug, title, summary, body and tags.")
    values = _with_known_keys_folded(record)
    if "body" not in values and (stray := next((k for k in ("content", "text", "markdown") if k in values), None)):
        raise InvalidArguments(f"The page has {stray!r} but no body.", hint=f"Rename {stray!r} to 'body'.")
    return _page(values, _text(values, "body"), name=_text(values, "slug"))


def _page(given: dict[str, Any], body: str, *, name: str) -> PageFile:
    values = _with_known_keys_folded(given)
    if "summary" not in values and isinstance(values.get("description"), str):
        values["summary"] = values.pop("description")
    references = values.get("references")
    draft = PageDraft(
        title=_text(values, "title").strip() or _title_in(body) or re.sub(r"[-_]+", " ", name).strip(),
        body=body,
        slug=_text(values, "slug"),
        summary=_text(values, "summary"),
        tags=tuple(text_list(values.get("tags"))),
        properties={key: value for key, value in values.items() if key not in FIELDS},
        # A URN holds commas, so a lone one is not split.
        references=None if references is None else tuple(text_list(_listed(references))),
    )
    return PageFile(draft, _text(values, "id"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_known_keys_folded(values: dict[str, Any]) -> dict[str, Any]:
    return {(key.strip().lower() if key.strip().lower() in FIELDS else key): value for key, value in values.items()}


def _text(values: dict[str, Any], key: str) -> str:
    value = values.get(key)
    if isinstance(value, list | dict):
        raise InvalidArguments(f"The page's {key} must be text.", hint="Put it in quotes.")
    return "" if value is None else str(value)


def _title_in(body: str) -> str:
    """The first top-level heading, or a heading of any level that opens the text."""
    opening = "\n".join(body.lstrip("\n").split("\n", _LINES_SEARCHED_FOR_A_TITLE)[:_LINES_SEARCHED_FOR_A_TITLE])
    found = (heading.text for heading in headings(opening) if heading.level == 1 or heading.start == 0)
    return next(found, "").strip("* ")[:MAX_TITLE]
