"""Writes the key tables of docs/configuration.md from the settings' own descriptions.

python -m tests.server.config_reference
"""

import json
import typing
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel

from tacit.config import Settings

PAGE = Path(__file__).parents[2] / "docs/configuration.md"
MARK = "<!-- The rest is written by `python -m tests.server.config_reference`. -->\n"


def _inner_section(annotation):
    """The section that a field holds, and what stands between the field's name and that section's keys."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation, ""
    for argument in typing.get_args(annotation):
        if found := _inner_section(argument):
            return found[0], {dict: ".<name>", list: "[]"}.get(typing.get_origin(annotation), "") + found[1]
    return None


def keys(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        key = prefix + ("personas.role_mapping" if name == "role_mapping" else field.alias or name)
        inner = _inner_section(field.annotation)
        if inner and inner[0].__name__ != "Patterns":
            yield from keys(inner[0], f"{key}{inner[1]}.")
        else:
            yield key + ".{allow,deny}" * bool(inner), field


def _default(field):
    value = field.default
    if field.is_required():
        return "required" if "Defaults to" not in (field.description or "") else ""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        unit, size = next(
            pair
            for pair in [("d", 86400), ("h", 3600), ("m", 60), ("s", 1), ("ms", 0.001)]
            if pair[0] == "ms" or seconds % pair[1] == 0
        )
        return f"`{seconds / size:g}{unit}`"
    if field.default_factory or value is None or value in ("", [], {}, ()):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _choices(field):
    is_choice = typing.get_origin(field.annotation) is typing.Literal and len(typing.get_args(field.annotation)) > 1
    return f" One of {', '.join(f'`{c}`' for c in typing.get_args(field.annotation))}." if is_choice else ""


def reference():
    sections, idle = {}, []
    for key, field in keys():
        if field.json_schema_extra == {"inert": True}:
            idle.append(f"`{key}`")
            continue
        assert field.description, f"{key} has no description"
        section, _, rest = key.partition(".")
        meaning = (field.description + _choices(field)).replace("|", "\\|")
        sections.setdefault(f"`{section}`" if rest else "Top level", []).append(
            f"| `{rest or key}` | {_default(field)} | {meaning} |"
        )
    tables = [
        f"### {name}\n\n| Key | Default | Meaning |\n|---|---|---|\n" + "\n".join(rows)
        for name, rows in sections.items()
    ]
    return "\n\n".join(["\n## Keys", *tables, "### Accepted, with no effect", ", ".join(idle) + ".\n"])


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + reference()


if __name__ == "__main__":
    PAGE.write_text(page())
