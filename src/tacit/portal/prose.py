"""Markdown as safe HTML, with links to pages and tables resolved for the reader."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from tacit.access.caller import Caller
from tacit.pages.citations import PAGE, PAGE_OR_TABLE, Citation, citations, cite
from tacit.pages.markdown import slugify
from tacit.pages.model import Page
from tacit.pages.services import PageServices
from tacit.portal.names import Named, Names, page_path
from tacit.portal.rendering import address

_Resolve = Callable[[Citation], Named]

# Links past this many are not looked up, and lead to the page's name as written.
_MOST_LOOKUPS = 300
_WIKI_LINK = re.compile(r"(\[\[[^\[\]\n]{1,300}\]\])")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "code", "em", "strong", "s", "a"),
        *("ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
    },
    attributes={"a": {"href", "title"}, "ol": {"start"}, **{f"h{level}": {"id"} for level in range(2, 7)}},
    # A wide table scrolls by itself, which a keyboard must be able to do too.
    set_tag_attribute_values={"table": {"tabindex": "0"}},
    allowed_classes={"a": {"broken"}},
    url_schemes={"http", "https", "mailto"},
)


@dataclass(frozen=True)
class Prose:
    _pages: PageServices
    _names: Names

    def html(self, caller: Caller, text: str, page: Page | None = None) -> Markup:
        """`page` is the one whose text this is."""
        tokens = _MARKDOWN.parse(text)
        if page and len(tokens) > 2 and tokens[0].tag == "h1" and tokens[1].content == page.title:
            tokens = tokens[3:]
        _fit_headings(tokens)
        resolve = self._resolver(caller, page)
        for token in tokens:
            if token.children:
                token.children = list(_linked(token.children, resolve))
        return Markup(_CLEANER.clean(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})))

    def _resolver(self, caller: Caller, page: Page | None) -> _Resolve:
        # A saved page's links were resolved from its folder, which settles names that several pages share.
        links = self._pages.graph.outgoing(caller, [page.id])[page.id] if page else []
        known = {link.written: link.page for link in links if link.page}

        @cache
        def resolve(citation: Citation) -> Named:
            target = known.get(citation.written)
            if not target and resolve.cache_info().currsize >= _MOST_LOOKUPS:
                return Named(citation.written, "page", address(f"/pages/{citation.target}") * (citation.type == PAGE))
            if citation.type == PAGE_OR_TABLE:
                return self._names.table_called(caller, citation.target) or Named(citation.written, "table")
            if citation.type != PAGE:
                return self._names.of(caller, [citation.target])[citation.target]
            if not target and (found := self._find(caller, citation)):
                target = found.label
            if target:
                return Named(target.title, "page", address(page_path(target)))
            table = self._names.table_called(caller, citation.written[2:-2]) if citation.written[:2] == "[[" else None
            return table or Named(citation.written, "page")

        return resolve

    def _find(self, caller: Caller, citation: Citation) -> Page | None:
        pages = self._pages.pages
        return pages.find(caller, citation.written) or next(iter(pages.named(caller, citation.target)), None)


def _fit_headings(tokens: list[Token]) -> None:
    """The screen has the one `h1`, so the text's highest heading becomes an `h2`."""
    headings = [(at, token) for at, token in enumerate(tokens) if token.type.startswith("heading_")]
    shift = 2 - min((int(token.tag[1]) for _, token in headings), default=2)
    for at, token in headings:
        token.tag = f"h{min(int(token.tag[1]) + shift, 6)}"
        if token.nesting == 1:
            token.attrSet("id", _anchor(tokens[at + 1].content))


def _anchor(heading: str) -> str:
    # The prefix keeps a writer's ids apart from the screen's own.
    return f"section-{slugify(heading)}"


def _linked(tokens: list[Token], resolve: _Resolve) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth += {"link_open": 1, "link_close": -1}.get(token.type, 0)
        if token.type == "link_open":
            href = unquote(str(token.attrs["href"]))
            if citation := cite(href) or next((c for c in citations(f"[](<{href}>)") if c.type == PAGE), None):
                token = _opening(citation, resolve(citation), href.partition("#")[2])
            elif href.startswith("#"):
                token.attrSet("href", f"#{_anchor(href)}")
            yield token
        elif token.type == "image":
            # Showing it would tell another host who reads the page.
            label = _text(f"Image: {token.content or token.attrs['src']}")
            opening = Token("link_open", "a", 1, attrs={"href": token.attrs["src"]})
            yield from [label] if depth else [opening, label, Token("link_close", "a", -1)]
        elif token.type == "text" and not depth:
            yield from _with_citations(token.content, resolve)
        else:
            yield token


def _with_citations(text: str, resolve: _Resolve) -> Iterator[Token]:
    for piece in _WIKI_LINK.split(text):
        found = citations(piece)
        if _WIKI_LINK.fullmatch(piece):
            target, _, label = piece[2:-2].partition("|")
            name, _, section = target.partition("#")
            # A name such as `sales.items` reads like a file's, and so cites no page.
            cited = found[0] if found else Citation(PAGE_OR_TABLE, name, piece)
            if (named := resolve(cited)).href or found:
                yield from _link(cited, named, label or (named.label if named.href else name), section)
                continue
        by_text = {citation.written: citation for citation in found if cite(citation.written)}
        spellings = "|".join(map(re.escape, sorted(by_text, key=len, reverse=True)))
        for part in re.split(f"({spellings})", piece) if by_text else [piece]:
            if citation := by_text.get(part):
                named = resolve(citation)
                yield from _link(citation, named, named.label)
            else:
                yield _text(part)


def _link(citation: Citation, named: Named, label: str, section: str = "") -> list[Token]:
    return [_opening(citation, named, section), _text(label), Token("link_close", "a", -1)]


def _opening(citation: Citation, named: Named, section: str) -> Token:
    opening = Token("link_open", "a", 1)
    if named.href:
        opening.attrSet("href", named.href + (f"#{_anchor(section)}" if section else ""))
    elif citation.type == PAGE:
        opening.attrs = {"class": "broken", "title": "No such page yet", "href": address(f"/pages/{citation.target}")}
    elif citation.target.startswith("urn:"):
        opening.attrs = {"class": "broken", "title": "Not in the catalog"}
    return opening


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)
