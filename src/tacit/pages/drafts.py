"""Normalises and validates a draft, and parses what its front matter declares."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tacit.catalog.model.definitions import SqlDefinition, parse_definitions
from tacit.claims.check import Check
from tacit.errors import InvalidArguments
from tacit.pages import front_matter
from tacit.pages.markdown import MAX_SLUG, slugify
from tacit.pages.model import PageDraft
from tacit.store.schema import storable

MAX_TITLE = 200
MAX_SUMMARY = 2_000
MAX_BODY_BYTES = 1024 * 1024
MAX_TAGS = 20
MAX_TAG = 50
MAX_REFERENCES = 50

DECLARATIONS = ("terms", "term", "definitions", "units", "check", "aliases")
"""The front matter that Tacit acts on. Other keys are kept as they are."""

FIELDS = ("id", "slug", "title", "summary", "body", "tags", "references")
"""Keys of a file that are no properties."""

_PLAIN_SLUG = re.compile(r"[^\W_][\w.-]*")


def tidied(draft: PageDraft) -> PageDraft:
    """The draft as it would be stored. Front matter sent as part of the body is lifted out of it."""
    body = storable(draft.body).replace("\r\n", "\n").replace("\r", "\n")
    _limit("body", len(body.encode()), MAX_BODY_BYTES, "bytes")
    properties = draft.properties
    if _declares_something(body):
        lifted, body = front_matter.split(body)
        properties = {**(properties or {}), **lifted}
    if properties:
        properties = front_matter.as_json({k: v for k, v in properties.items() if v is not None and k not in FIELDS})
    slug = storable(draft.slug).strip()
    _limit("slug", len(slug), MAX_SLUG)
    tags = (" ".join(storable(tag).split()) for tag in draft.tags)
    return replace(
        draft,
        slug=slug if _PLAIN_SLUG.fullmatch(slug) else slugify(slug),
        title=" ".join(storable(draft.title).split()),
        summary=storable(draft.summary).replace("\r\n", "\n"),
        body=body,
        tags=tuple(dict.fromkeys(tag for tag in tags if tag)),
        properties=properties,
    )


def enforce_limits(draft: PageDraft) -> None:
    if not draft.title:
        raise InvalidArguments("A page needs a title.")
    _limit("title", len(draft.title), MAX_TITLE)
    _limit("summary", len(draft.summary), MAX_SUMMARY)
    _limit("body", len(draft.body.encode()), MAX_BODY_BYTES, "bytes")
    _limit("list of tags", len(draft.tags), MAX_TAGS, "entries")
    _limit("list of references", len(draft.references or ()), MAX_REFERENCES, "entries")
    for tag in draft.tags:
        _limit(f"tag {tag[:MAX_TAG]!r}", len(tag), MAX_TAG)


def _limit(what: str, size: int, limit: int, unit: str = "characters") -> None:
    if size > limit:
        raise InvalidArguments(f"The page's {what} has {size:,} {unit}; the limit is {limit:,}.", hint="Shorten it.")


def _declares_something(body: str) -> bool:
    if not body.lstrip().startswith("---"):
        return False
    block = body.lstrip()[3:].partition("\n---")
    return bool(block[1]) and any(f"\n{key}:" in block[0] for key in DECLARATIONS)


def text_list(value: Any) -> list[str]:
    """A list, the keys of a mapping, or text with commas between its items."""
    items = value if isinstance(value, list | Mapping) else [] if value is None else str(value).split(",")
    return [text for item in items if item is not None and (text := str(item).strip())]


def terms_of(properties: Mapping[str, Any]) -> tuple[str, ...]:
    """The terms that the page says it defines, in prose or as SQL."""
    terms = text_list(properties.get("terms")) + text_list(properties.get("term"))
    for definition in definitions_of(properties):
        if definition.is_term:
            terms += [definition.term, *definition.synonyms]
    return tuple(dict.fromkeys(terms))


def definitions_of(properties: Mapping[str, Any]) -> list[SqlDefinition]:
    """`units` is a list like `definitions`, or maps `table.column` to its unit."""
    units = properties.get("units")
    if isinstance(units, Mapping) and "unit" not in units:
        named = ((str(name).rpartition("."), unit) for name, unit in units.items())
        units = [{"table": table, "column": column, "unit": unit} for (table, _, column), unit in named]
    term = next(iter(text_list(properties.get("term"))), "")
    return parse_definitions(properties.get("definitions"), term=term) + parse_definitions(units)


def check_of(properties: Mapping[str, Any]) -> Check | None:
    return Check.parse(properties["check"]) if "check" in properties else None
