"""Templates and the filters that they use. Every value is escaped unless it is `Markup`."""

import json
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tacit.clock import now, rfc3339
from tacit.portal.cookies import ROOT
from tacit.portal.diffs import diff
from tacit.text.output import without_empty

_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))
_RECENT_DAYS = 30


def render(template: str, status: int, /, **context: Any) -> HTMLResponse:
    html = _environment().get_template(template).render({"visit": None, "error": None, "notice": "", **context})
    return HTMLResponse(html.encode(errors="replace"), status)


def address(path: str, /, **query: object) -> str:
    """A screen's address, without the parameters that are empty."""
    given = urlencode(without_empty(query), errors="replace")
    return f"{ROOT}{quote(path, errors='replace')}{'?' if given else ''}{given}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _ago(moment: datetime | str) -> Markup:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    age = now() - moment
    seconds = int(age.total_seconds())
    text = next((f"{seconds // size} {unit} ago" for size, unit in _UNITS if seconds >= size), "just now")
    shown = text if age.days < _RECENT_DAYS else f"{moment:%Y-%m-%d}"
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(rfc3339(moment), shown)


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
    environment.globals |= {"address": address, "diff": diff}
    environment.filters |= {
        "ago": _ago,
        "as_text": _as_text,
        "counted": counted,
        "number": "{:,}".format,
        "person": lambda who: who.removeprefix("apikey:").removesuffix("@apikey.local"),
        "spaced": lambda name: name.replace("_", " "),
    }
    return environment
