"""Works out the call for the next page from a reply, in the ways that APIs commonly say it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tacit.query.apis.calls import ApiCall, NextPage
from tacit.query.apis.openapi import Operation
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
_LINK_HEADER = re.compile(r'<([^>]*)>[^,<]*;\s*rel="?(?:[^",]* )?next\b')


def next_page(
    call: ApiCall, operation: Operation | None, headers: Mapping[str, str], body: Any, read_link: LinkReader
) -> NextPage | None:
    facts = _facts(body)
    if _first(facts, _MORE) is False:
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
        self._query: dict[str, dict[str, Any]] = {name: {} for name in call.query_params} | {
            each.name: each.schema for each in parameters if each.location == "query"
        }
        self._fields = operation.body.schema.get("properties", {}) if operation and operation.body else {}

    def name_of(self, spellings: tuple[str, ...], undescribed: str | None = None) -> str | None:
        names = {squash(name): name for name in (*self._fields, *self._query)}
        return next((names[each] for each in spellings if each in names), None if self._described else undescribed)

    def value(self, name: str) -> Any:
        body = self._call.body if isinstance(self._call.body, dict) else {}
        default = (self._query.get(name) or self._fields.get(name) or {}).get("default")
        return self._call.query_params.get(name, body.get(name, default))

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
    more = _first(facts, _MORE) is True or (total is None and size == len(items))
    if name := pager.name_of(("offset", "skip", "start", "startindex", "startat")):
        reached = (_whole(pager.value(name)) or 0) + len(items)
        return pager.with_value(name, reached) if more or reached < (total or 0) else None
    if name := pager.name_of(("page", "pagenumber")):
        current = next((n for n in map(_whole, (pager.value(name), facts.get("page"))) if n is not None), 1)
        if pages := _whole(_first(facts, ("totalpages", "pagecount", "lastpage", "pages"))):
            more = current < pages
        elif total is not None:
            more = current * (size or len(items)) < total
        return pager.with_value(name, _whole(stated) or current + 1) if more or _whole(stated) else None
    name = pager.name_of(("startingafter", "afterid"))
    if name and more and isinstance(items[-1], dict) and "id" in items[-1]:
        return pager.with_value(name, items[-1]["id"])
    return None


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
