"""Works out the call for the next page from a reply, in the ways that APIs commonly say it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tacit.query.apis.calls import ApiCall, NextPage
from tacit.query.apis.openapi import Operation
from tacit.query.apis.schemas import Schema
from tacit.text.words import squash

# Gives the call that a link stands for, or None if it leads off the base URL.
LinkReader = Callable[[str], ApiCall | None]

_ENVELOPES = ("meta", "metadata", "pagination", "paging", "pageinfo", "responsemetadata", "links", "cursors", "page")
_NEXT = ("nextcursor", "nextpagetoken", "nexttoken", "continuationtoken", "nextmarker", "endcursor", "after", "cursor")
_NEXT_LINK = ("next", "nexturl", "nextlink", "odatanextlink", "nextpageurl", "nextpage")
_CURSOR = ("cursor", "pagetoken", "nexttoken", "continuationtoken", "after", "startcursor", "pagecursor", "marker")
_MORE = ("hasmore", "hasnext", "hasnextpage", "more")
_TOTAL = ("total", "totalcount", "totalitems", "totalresults", "totalelements")
_SIZE = ("limit", "pagesize", "perpage", "size", "maxresults", "top")
_LAST = ("last", "islast", "lastpage", "islastpage")
_PAGE = ("page", "pagenumber", "pageindex", "pagenum", "pageno")
_PAGES = ("totalpages", "pagecount", "nbpages", "lastpage", "pages")
_LINK_HEADER = re.compile(r'<([^>]*)>[^,<]*;\s*rel="?(?:[^",]* )?next\b')


def next_page(
    call: ApiCall, operation: Operation | None, headers: Mapping[str, str], body: Any, read_link: LinkReader
) -> NextPage | None:
    facts = _facts(body)
    if _has_more(facts) is False:
        return None
    link = match[1] if (match := _LINK_HEADER.search(headers.get("link", ""))) else _first(facts, _NEXT_LINK)
    link = link.get("href") if isinstance(link, dict) else link
    if isinstance(link, str) and re.match(r"https?://|/|\?", link):
        following = read_link(link)
        return NextPage(following, url=link) if following else None
    pager = _Pager(call, operation)
    cursor = _first(facts, _NEXT) or (link if isinstance(link, str) else None)
    if isinstance(cursor, str | int) and cursor != "" and (name := pager.name_of((*_CURSOR, *_NEXT, "next"), "cursor")):
        return None if cursor == pager.value(name) else NextPage(pager.with_value(name, cursor), cursor=str(cursor))
    following = _by_position(pager, facts, page_items(body), link)
    return NextPage(following) if following else None


def page_items(body: Any) -> list[Any] | None:
    """The list that a reply pages through: itself, or its longest list."""
    lists = [value for value in body.values() if isinstance(value, list)] if isinstance(body, dict) else [body]
    return max((each for each in lists if isinstance(each, list)), key=len, default=None)


class _Pager:
    """The arguments that a call can page with, which are in its query or its body."""

    def __init__(self, call: ApiCall, operation: Operation | None) -> None:
        self._call = call
        self._described = operation is not None
        parameters = operation.parameters if operation else []
        self._query: dict[str, Schema] = {name: {} for name in call.query_params}
        for each in parameters:
            if each.location == "query":
                spread = each.schema.get("properties") if each.style == "form" and each.explode else None
                self._query |= spread or {each.name: each.schema}
        self._fields = operation.body.schema.get("properties", {}) if operation and operation.body else {}

    def name_of(self, spellings: tuple[str, ...], undescribed: str | None = None) -> str | None:
        names = {squash(name): name for name in (*self._fields, *self._query)}
        return next((names[each] for each in spellings if each in names), None if self._described else undescribed)

    def schema(self, name: str) -> Schema:
        return self._query.get(name) or self._fields.get(name) or {}

    def value(self, name: str) -> Any:
        body = self._call.body if isinstance(self._call.body, dict) else {}
        return self._call.query_params.get(name, body.get(name, self.schema(name).get("default")))

    def with_value(self, name: str, value: Any) -> ApiCall:
        if name in self._fields and name not in self._query:
            return replace(self._call, body={**(self._call.body or {}), name: value})
        return replace(self._call, query_params={**self._call.query_params, name: value})


def _by_position(pager: _Pager, facts: Mapping[str, Any], items: list[Any] | None, stated: Any) -> ApiCall | None:
    if not items:
        return None
    size_name = pager.name_of(_SIZE)
    size = _whole(_first(facts, _SIZE)) or (_whole(pager.value(size_name)) if size_name else None)
    total = _whole(_first(facts, _TOTAL))
    more = _has_more(facts) or (total is None and size == len(items))
    if name := pager.name_of(("offset", "skip", "start", "startindex", "startat")):
        reached = (_whole(pager.value(name)) or 0) + len(items)
        return pager.with_value(name, reached) if more or reached < (total or 0) else None
    if name := pager.name_of(_PAGE):
        first, current = _page_numbers(pager, name, facts)
        pages_read = current - first + 1
        if pages := _whole(_first(facts, _PAGES)):
            more = pages_read < pages
        elif total is not None:
            more = pages_read * (size or len(items)) < total
        # Where the numbering had to be guessed, a page that holds just the remainder shows that it is the last.
        if total and size and pages == pages_read + 1 and len(items) == total % size:
            more = False
        more = more or bool(_has_more(facts))
        return pager.with_value(name, _whole(stated) or current + 1) if more or _whole(stated) else None
    name = pager.name_of(("startingafter", "afterid"))
    if name and more and isinstance(items[-1], dict) and "id" in items[-1]:
        return pager.with_value(name, items[-1]["id"])
    return None


def _page_numbers(pager: _Pager, name: str, facts: Mapping[str, Any]) -> tuple[int, int]:
    """The numbers of the first page and of this one, as the parameter `name` counts them."""
    schema, asked = pager.schema(name), _whole(pager.value(name))
    reported = _whole(_first(facts, (*_PAGE, "currentpage", "number")))
    declared = [number for key in ("default", "minimum") if (number := _whole(schema.get(key))) in (0, 1)]
    if declared:
        first = declared[0] or 0
    elif asked is not None and reported is not None and asked != reported:
        # The reply counts from 0 and the parameter from 1, or the other way round.
        first = int(asked > reported)
    else:
        # Spring Data, which calls it `number`, counts from 0.
        first = 0 if 0 in (asked, reported) or {"number", "totalelements"} <= facts.keys() else 1
    return first, first if asked is None else asked


def _has_more(facts: Mapping[str, Any]) -> bool | None:
    """None where the reply does not say."""
    more, last = _first(facts, _MORE), _first(facts, _LAST)
    return more if isinstance(more, bool) else not last if isinstance(last, bool) else None


def _facts(body: Any, depth: int = 3) -> dict[str, Any]:
    """The reply's own keys and those of the envelopes in it, spelt one way."""
    if not isinstance(body, dict) or depth == 0:
        return {}
    own = {squash(key): value for key, value in body.items()}
    inner = {key: value for name in _ENVELOPES for key, value in _facts(own.get(name), depth - 1).items()}
    return inner | {key: value for key, value in own.items() if key not in _ENVELOPES or not isinstance(value, dict)}


def _first(facts: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    return next((facts[each] for each in spellings if each in facts), None)


def _whole(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"\d{1,18}", str(value), re.ASCII) else None
