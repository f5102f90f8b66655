"""Turns an exported HTML page into Markdown, without the wiki's navigation and footer."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from tacit.errors import InvalidArguments

# Confluence's, Notion's, then any site's.
_CONTENT = ("#main-content", ".wiki-content", ".page-body", "main", "article", "body")
_NOT_CONTENT = (
    "head, title, script, style, nav, footer, #footer, .toc-macro, .table_of_contents, img.emoticon, img.icon"
)
_LOCAL_PAGE = re.compile(r"(?![A-Za-z][\w+.-]*:|/)([^?#]*)\.html?(?:[?#].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class HtmlPage:
    title: str
    body: str
    from_confluence: bool


def read_html(text: str) -> HtmlPage:
    page = BeautifulSoup(text, "html.parser")
    from_confluence = page.select_one("#title-text, #main-content, .wiki-content") is not None
    title = _title(page, from_confluence)
    content = next(filter(None, map(page.select_one, _CONTENT)), page)
    for properties in page.select("header table.properties"):
        content.insert(0, properties)
    for element in content.select(_NOT_CONTENT):
        element.extract()
    for image in content.select('img[src^="data:"]'):
        image.replace_with(str(image.get("alt", "")))
    for link in content.select("a[href]"):
        if local := _LOCAL_PAGE.fullmatch(str(link["href"])):
            link["href"] = f"{quote(unquote(local[1]))}.md"
    # Escaping would hide names such as order_lines from search.
    converter = MarkdownConverter(
        heading_style="ATX",
        bullets="-",
        escape_underscores=False,
        escape_asterisks=False,
        table_infer_header=True,
        code_language_callback=_code_language,
    )
    try:
        body = converter.convert_soup(content)  # type: ignore[arg-type,unused-ignore]
    except RecursionError:
        raise InvalidArguments("The HTML is nested too deeply.", hint="Close its tags, or export it again.") from None
    return HtmlPage(title, re.sub(r"\n{3,}", "\n\n", body.replace("\xa0", " ")).strip() + "\n", from_confluence)


def _title(page: BeautifulSoup, from_confluence: bool) -> str:
    title = next(filter(None, (_text(page, place) for place in ("#title-text", "h1.page-title", "title", "h1"))), "")
    if not from_confluence:
        return title
    # Confluence writes `Space : Title`, and the space's name may itself hold a colon.
    space = _text(page, "#breadcrumbs li")
    return title.removeprefix(f"{space} : ") if space and title.startswith(f"{space} : ") else title.split(" : ", 1)[-1]


def _text(page: BeautifulSoup, selector: str) -> str:
    element = page.select_one(selector)
    return " ".join(element.get_text().split()) if element else ""


def _code_language(block: Tag) -> str | None:
    found = re.search(r"brush: *(\w+)", str(block.get("data-syntaxhighlighter-params", "")))
    return found[1] if found else None
