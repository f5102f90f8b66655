"""Templates and the filters that they use. Every value is escaped unless it is `Markup`."""

import json
import re
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tacit.access.caller import Caller
from tacit.clock import now, rfc3339
from tacit.portal.cookies import ROOT
from tacit.portal.diffs import diff
from tacit.portal.fact_parts import PART_LABELS
from tacit.text.output import without_empty
from tacit.text.words import counted

_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))
_RECENT_DAYS = 30
_ID = r"(?:mcp:\w+:)?\b[0-9a-f]{32}\b"
_NAMED_ID = re.compile(rf"(?i)\b(changeset|insight|memory) {_ID}(?:, {_ID})*")
_TOOL_TALK = re.compile(
    r"\b(?:apply_knowledge|bulk_review|memory_(?:capture|manage)|force_new|base_version|entity_urns?|insight_ids?"
    r"|send override|with search)\b"
)


def render(template: str, status: int, /, **context: Any) -> HTMLResponse:
    defaults = {"visit": None, "error": None, "notice": "", "posted": False}
    html = _environment().get_template(template).render(defaults | context)
    return HTMLResponse(html.encode(errors="replace"), status)


def address(path: str, /, **query: object) -> str:
    """A screen's address, without the parameters that are empty."""
    given = urlencode(without_empty(query), doseq=True, errors="replace")
    return f"{ROOT}{quote(path, errors='replace')}{'?' if given else ''}{given}"


def in_plain_words(message: str) -> str:
    """An error is worded for agents too. People get it without ids, and without advice on tools' arguments."""
    kept = " ".join(part for part in re.split(r"(?<=[.?]) ", message) if not _TOOL_TALK.search(part))
    kept = _NAMED_ID.sub(r"\1", kept).replace("no insight.", "no such fact.")
    return re.sub(_ID, "the fact", re.sub(f"^{_ID}", "The fact", kept))


def _ago(moment: datetime | str) -> Markup:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    age = now() - moment
    seconds = int(age.total_seconds())
    text = next((f"{seconds // size} {unit} ago" for size, unit in _UNITS if seconds >= size), "just now")
    shown = text if age.days < _RECENT_DAYS else f"{moment:%Y-%m-%d}"
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(rfc3339(moment), shown)


def _person(who: str) -> str:
    return "Tacit" if who == Caller.system().email else who.removeprefix("apikey:").removesuffix("@apikey.local")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tacit.portal"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"address": address, "diff": diff, "part_labels": PART_LABELS}
    environment.filters |= {
        "ago": _ago,
        "as_text": _as_text,
        "counted": counted,
        "number": "{:,}".format,
        "plainly": in_plain_words,
        "person": _person,
        "spaced": lambda name: name.replace("_", " "),
        "zip": zip,
    }
    return environment
