"""Pages as files: a wiki of Markdown or HTML, or JSON Lines."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from tacit.errors import InvalidArguments
from tacit.pages import front_matter
from tacit.pages.drafts import FIELDS, MAX_TITLE, text_list
from tacit.pages.export_names import export_id, with_local_links, without_notion_id
from tacit.pages.loose_fields import read_loosely
from tacit.pages.markdown import MAX_SLUG, headings, slugify
from tacit.pages.model import PageDraft
from tacit.pages.wiki_files import HTML, MARKDOWN, WikiFile, wiki_files
from tacit.text.output import without_empty
from tacit.textfile import path_text, read_text

_LINES_SEARCHED_FOR_A_TITLE = 40


@dataclass(frozen=True)
class PageSource:
    """The file that a page was read from."""

    path: str
    # The name of the folder that was imported, and the file's path within it.
    wiki: str
    file: str
    # The page's id in Notion or Confluence, which outlasts a change of title.
    export_id: str
    # From its name alone, with its folders, and with the wiki's name too.
    slugs: tuple[str, str, str]

    @property
    def possible_slugs(self) -> tuple[str, ...]:
        """Those that an earlier import may have given it, when ids were not yet taken off names."""
        name = PurePosixPath(self.file)
        return tuple(dict.fromkeys((_slug(str(name.with_suffix(""))), _slug(name.stem), *self.slugs)))


@dataclass(frozen=True)
class PageFile:
    """`id` is the one that the page had where it was exported, so that references to it still hold."""

    draft: PageDraft
    id: str = ""
    source: PageSource | None = None
    names_its_slug: bool = True
    # What was read otherwise than it was written; and declarations that could not be read, so have no effect.
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """One page of an import. `read` raises for this page alone, and `place` says where it is."""

    place: str
    read: Callable[[], PageFile]


def entries(path: Path) -> list[Entry]:
    if not path.is_dir() and path.suffix.lower() not in (*MARKDOWN, *HTML, ".zip"):
        return _json_lines(path)
    files = wiki_files(path)
    root = Path(os.path.normpath(path.absolute()))
    wiki = root.name if path.is_dir() else root.stem if root.suffix.lower() == ".zip" else root.parent.name
    files_by_id = {found: _markdown_name(file) for file in files if (found := export_id(file.name))}
    return [Entry(str(file.path), partial(_wiki_page, file, wiki or "wiki", files_by_id)) for file in files]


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


def _wiki_page(file: WikiFile, wiki: str, files_by_id: Mapping[str, str]) -> PageFile:
    name, found_id = without_notion_id(file.name.stem), export_id(file.name)
    if file.is_html:
        from tacit.pages.html_pages import read_html

        html = read_html(file.text())
        page = _page({"title": html.title[:MAX_TITLE]}, html.body, name=name)
        found_id = found_id if html.from_confluence or name != file.name.stem else ""
    else:
        read = read_loosely(file.text())
        page = _page(read.values, read.body, name=name, in_obsidian=file.in_obsidian)
        page = replace(page, notes=tuple(read.notes), problems=tuple(read.problems))
    # Notion cuts a long title short in the file's name, and Confluence may leave it out.
    name = page.draft.title if found_id else name
    inside = "/".join([*map(without_notion_id, file.name.parts[:-1]), name])
    slugs = (_slug(name), _slug(inside), _slug(f"{wiki}/{inside}"))
    source = PageSource(path_text(file.path.resolve()), path_text(wiki), _markdown_name(file), found_id, slugs)
    body = with_local_links(page.draft.body, source.file, files_by_id)
    draft = replace(page.draft, slug=page.draft.slug or slugs[0], body=body)
    return replace(page, draft=draft, source=source, names_its_slug=bool(slugify(page.draft.slug)))


def _markdown_name(file: WikiFile) -> str:
    """An HTML page is kept, linked to and exported as Markdown."""
    return path_text(file.name.with_suffix(".md") if file.is_html else file.name)


def _slug(name: str) -> str:
    return name if re.fullmatch(rf"[a-z0-9][a-z0-9_.-]{{0,{MAX_SLUG - 1}}}", name) else slugify(name) or "page"


def _json_lines(path: Path) -> list[Entry]:
    text = read_text(path)
    if text.lstrip().startswith("["):
        return [Entry(f"{path}, item {n}", partial(_record, item)) for n, item in enumerate(_json(text), 1)]
    if not text.lstrip().startswith("{"):
        raise InvalidArguments(
            f"{path} is neither Markdown, HTML, a zip file nor JSON Lines.",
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


def _page(given: dict[str, Any], body: str, *, name: str, in_obsidian: bool = False) -> PageFile:
    values = _with_known_keys_folded(given)
    if "summary" not in values and isinstance(values.get("description"), str):
        values["summary"] = values.pop("description")
    references = values.get("references")
    draft = PageDraft(
        title=_text(values, "title").strip() or _title_in(body, in_obsidian) or _title_from(name),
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


def _title_in(body: str, in_obsidian: bool) -> str:
    """The first top-level heading, or a heading of any level that opens the text."""
    opening = "\n".join(body.lstrip("\n").split("\n", _LINES_SEARCHED_FOR_A_TITLE)[:_LINES_SEARCHED_FOR_A_TITLE])
    found = [heading for heading in headings(opening) if heading.level == 1 or heading.start == 0]
    # Obsidian shows the file's name as the title, so a note's headings are mostly those of its sections.
    if not found or (in_obsidian and (len(found), found[0].level, found[0].start) != (1, 1, 0)):
        return ""
    without_links = re.sub(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]|\[([^\[\]]*)\]\([^()]*\)", r"\1\2", found[0].text)
    return re.sub(r"\*\*|\{#[\w-]+\}$", "", without_links).strip("* ")[:MAX_TITLE]


def _title_from(name: str) -> str:
    """Hyphens stand for spaces only in a name that has none."""
    return (name if " " in name else re.sub(r"[-_]+", " ", name)).strip()[:MAX_TITLE]
