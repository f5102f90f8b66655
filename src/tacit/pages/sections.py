"""Editing one section of a page."""

from tacit.errors import InvalidArguments
from tacit.pages.markdown import Heading, headings
from tacit.text.nearest import nearest

_HEADINGS_LISTED = 40


def replace_section(body: str, section: str, text: str) -> str:
    """Put `text` in place of what stands under the heading `section`, subsections included.

    Text that opens with a heading of the section's level replaces the heading too.
    """
    lines = body.split("\n")
    heading, end = _locate(body, section, len(lines))
    text = text.strip("\n")
    opening = headings(text)[:1]
    renames = bool(opening) and opening[0].start == 0 and opening[0].level == heading.level
    kept = [] if renames else [*lines[heading.start : heading.end], ""]
    return _joined([*lines[: heading.start], *kept, text], lines[end:], body)


def extend_section(body: str, section: str, text: str) -> str:
    """Add `text` at the end of the section."""
    lines = body.split("\n")
    _, end = _locate(body, section, len(lines))
    return _joined(["\n".join(lines[:end]).rstrip("\n"), "", text.strip("\n")], lines[end:], body)


def _joined(head: list[str], tail: list[str], original: str) -> str:
    edited = "\n".join(head).rstrip("\n")
    if tail:
        return "\n".join([edited, "", *tail])
    return edited + ("\n" if original.endswith("\n") else "")


def _locate(body: str, section: str, line_count: int) -> tuple[Heading, int]:
    """The one heading that `section` names, and the line at which its section ends."""
    found = headings(body)
    name = section.strip().lstrip("#")
    level = len(section.strip()) - len(name)
    named = [heading for heading in found if _folded(heading.text) == _folded(name)]
    if len(named) > 1 and level:
        named = [heading for heading in named if heading.level == level] or named
    if len(named) != 1:
        raise _no_single_heading(section, found, len(named))
    heading = named[0]
    later = (other for other in found if other.start > heading.start)
    return heading, next((other.start for other in later if other.level <= heading.level), line_count)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _no_single_heading(section: str, found: list[Heading], matches: int) -> InvalidArguments:
    written = [f"{'#' * heading.level} {heading.text}" for heading in found]
    listed = ", ".join(map(repr, written[:_HEADINGS_LISTED])) or "none"
    problem = f"has {matches} headings" if matches else "has no heading"
    near = [] if matches else nearest(section, written, 1)
    return InvalidArguments(
        f"The page {problem} {section!r}, and is unchanged. Its headings: {listed}.",
        hint=(f"Did you mean {near[0]!r}? " if near else "")
        + "Name one heading exactly, or send the whole body without a section.",
        details={"headings": written[:_HEADINGS_LISTED]},
    )
