"""The ids that Notion and Confluence put in the names of exported files, and in links to them."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

_NOTION_NAME = re.compile(r"(?:^|[ _-])([0-9a-f]{32})$")
# Notion shortens the id in a folder's name to its first and last four digits.
_NOTION_FOLDER = re.compile(r" (?:[0-9a-f]{32}|[0-9a-f]{4}-[0-9a-f]{4}(?<=[a-f].{3}|.[a-f].{2}|.{2}[a-f].|.{3}[a-f]))$")
_CONFLUENCE_NAME = re.compile(r"(?:^|_)(\d+)$")
_WEB_LINK = re.compile(
    r"(?<=\]\()(?:"
    r"https?://(?:[\w-]+\.)?notion\.(?:so|site|com)/[^\s()?#]*?(?P<notion>[0-9a-f]{32})"
    r"|[^\s()]*?(?:/spaces/[^\s()/]+/pages/|viewpage\.action\?pageId=)(?P<confluence>\d+)"
    r")[^\s()]*(?=[) ])"
)
# A relation in a Notion database is written `Late fees (Late%20fees%20<id>.md)`.
_RELATION = re.compile(r"(?<!\])\((?P<address>[^\s()]{0,500}[0-9a-f]{32}\.md)\)")


def export_id(name: PurePosixPath) -> str:
    """`Late fees 0123…cdef.md` from Notion, and `Late-fees_65541.html` from Confluence."""
    found = _NOTION_NAME.search(name.stem) or (name.suffix == ".html" and _CONFLUENCE_NAME.search(name.stem))
    return found[1] if found else ""


def without_notion_id(name: str) -> str:
    return _NOTION_FOLDER.sub("", _NOTION_NAME.sub("", name))


def with_local_links(body: str, file: str, files_by_id: Mapping[str, str]) -> str:
    """The body of `file`, in which links to the wiki's web site lead to the exported files."""

    def local(link: re.Match[str]) -> str:
        target = files_by_id.get(link["notion"] or link["confluence"])
        return quote(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{file}"))) if target else link[0]

    def relation(link: re.Match[str]) -> str:
        return f"([{without_notion_id(PurePosixPath(unquote(link['address'])).stem)}]({link['address']}))"

    return _RELATION.sub(relation, _WEB_LINK.sub(local, body)) if files_by_id else body
