"""Finding what a page's text refers to."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from tacit.catalog.model.mentions import file_mentions, file_readings, tables_of_file
from tacit.pages.markdown import slugify, without_code
from tacit.references import PAGE_PREFIX, parse_mcp_reference, parse_urn, table_file_stem

PAGE = "knowledge_page"
PAGE_OR_TABLE = "page_or_table"
"""A wiki link that spells a table's name. It leads to a page of that name if there is one, and is never broken."""
DATAHUB = "datahub"
ENTITY_TYPES = (DATAHUB, "connection", "endpoint")
"""What a page can be filed on."""

MAX_CITATIONS = 5_000
_MAX_REFERENCE_BYTES = 1_000
# These are one person's, or change state in review; a page must not lead others to them.
_PRIVATE_TYPES = frozenset({"insight", "memory", "call", "session", "script"})

_TUPLE = r"\((?:[^()\n]{1,500}+|\((?:[^()\n]{1,500}+|\([^()\n]{0,500}+\))*+\))*+\)"
_REFERENCE = rf"(?<![^\W_])(?:mcp:[a-z_]{{1,30}}|urn:li:[A-Za-z]{{1,40}}):(?:{_TUPLE}|[\w.%@+~/:=-]+)"
_REFERENCES = re.compile(_REFERENCE)
_CITATION = re.compile(
    rf"(?P<reference>{_REFERENCE})"
    r"|(?<!\\)\[\[(?!mcp:|urn:li:)(?P<wiki>[^\[\]\n]{1,300})\]\]"
    r"|\]\((?!\s*<?(?:mcp|urn):)\s*(?:<(?P<angled>[^<>\n]{1,500})>|(?P<inline>(?:[^()\n\"]|\([^()\n]{0,99}\)){1,500}+))"
    r"|^ {0,3}\[(?!\^)[^\]\n]{1,200}\]:[ \t]*<?(?!<?(?:mcp|urn):)(?P<defined>[^\s<>]{1,500})(?=>?[ \t]*(?:$|[\"']))",
    re.MULTILINE,
)
_IMAGE = re.compile(r"!\[[^\[\]\n]{0,300}\]\([^()\n]{0,500}\)")
_ADDRESS = re.compile(r"://\S+")
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")
_MARKDOWN_FILE = re.compile(r"\.(md|markdown|mdx)$", re.IGNORECASE)
_OTHER_FILE = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_PART = r'(?:[^\W\d][\w-]{0,127}+|"[^"\n.]{1,128}")'
_DOTTED_NAME = re.compile(rf"(?<![\w./@-]){_PART}(?:\.{_PART}){{1,3}}")


@dataclass(frozen=True)
class Citation:
    """`target` is a name for a page, and the reference itself for anything else."""

    type: str
    target: str
    written: str
    folder: str = ""


def citations(body: str, folder: str = "") -> list[Citation]:
    """Each thing that a body, whose file is in `folder`, refers to outside code, in order."""
    if not any(mark in body for mark in ("mcp:", "urn:li:", "[")):
        return []
    found: dict[tuple[str, str], Citation] = {}
    for match in _CITATION.finditer(_IMAGE.sub(" ", without_code(body))):
        written = match[match.lastgroup or 0]
        if match.lastgroup == "reference":
            citation = cite(written if written.endswith(")") else written.rstrip("._:-~/"))
        elif match.lastgroup == "wiki":
            citation = _wiki_link(written, folder)
        else:
            citation = _file_link(written.strip(), folder)
        if citation:
            found.setdefault((citation.target, citation.folder), citation)
    return list(found.values())[:MAX_CITATIONS]


def property_links(value: object, folder: str) -> list[Citation]:
    """The wiki links anywhere in front matter, as in `related: ["[[Late fees]]"]`."""
    if isinstance(value, str):
        return [citation for citation in citations(value, folder) if citation.written.startswith("[[")]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [citation for item in items for citation in property_links(item, folder)][:MAX_CITATIONS]


def cite(reference: str) -> Citation | None:
    """None for what is no reference, or is one that pages may not make."""
    reference = reference.strip()
    if len(reference.encode(errors="replace")) > _MAX_REFERENCE_BYTES:
        return None
    if parse_urn(reference):
        return Citation(DATAHUB, reference, reference)
    parsed = parse_mcp_reference(reference)
    if parsed is None or parsed.type in _PRIVATE_TYPES:
        return None
    if parsed.type == PAGE:
        return _page(parsed.id, reference)
    return Citation(parsed.type, reference, reference)


def page_name(key: str) -> str:
    """The name under which to look up an id, slug, title or page reference."""
    return slugify(_MARKDOWN_FILE.sub("", key.strip().removeprefix(PAGE_PREFIX)))


def _page(name: str, written: str, folder: str = "") -> Citation | None:
    target = page_name(name)
    return Citation(PAGE, target, written, folder) if target else None


def _wiki_link(inner: str, folder: str) -> Citation | None:
    name = inner.partition("|")[0].partition("#")[0].rstrip("\\").strip()
    if _OTHER_FILE.search(name) and not _MARKDOWN_FILE.search(name):
        return None
    return _page(name, f"[[{name}]]", folder)


def _file_link(address: str, folder: str) -> Citation | None:
    path = unquote(address.partition("#")[0].partition("?")[0]).rstrip("/")
    if _ELSEWHERE.match(path):
        return None
    if not _MARKDOWN_FILE.search(path) and (_OTHER_FILE.search(path) or path.startswith("/")):
        return None
    folder, name = posixpath.split(posixpath.normpath(posixpath.join(folder, path)).lstrip("/"))
    return _page(name, address, folder) if path else None


def dotted_names(text: str) -> list[str]:
    """Names such as `sales.orders` or `Q3 Sales.csv` that may be tables, code included, in lower case."""
    if "." not in text:
        return []
    prose = _ADDRESS.sub(" ", _REFERENCES.sub(" ", text))
    dotted = (match.replace('"', "").lower() for match in _DOTTED_NAME.findall(prose))
    names = [*(name for name in dotted if not table_file_stem(name)), *file_mentions(prose)]
    return list(dict.fromkeys(name for name in names if len(name) > len("e.g")))[:MAX_CITATIONS]


def table_spellings(name: str) -> Iterator[str]:
    """The name itself, then without a last part that may be a column; for a file, the names of its table."""
    yield name
    if table_file_stem(name):
        yield from (table for reading in file_readings(name) for table in tables_of_file(reading))
    elif name.count(".") > 1:
        yield name.rpartition(".")[0]


def plain_prose(body: str) -> str:
    """The body without code and without anything that is a link already."""
    return _ADDRESS.sub(" ", _CITATION.sub(" ", without_code(body)))
