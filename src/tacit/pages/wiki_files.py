"""Finds the page files of a wiki: in a folder, or in a zip file as Notion and Confluence export it."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from tacit.archives import ZIP_ERRORS, BadArchive, check_expansion, member_name, open_zip, visible_members
from tacit.errors import InvalidArguments
from tacit.pages import front_matter
from tacit.pages.drafts import MAX_BODY_BYTES
from tacit.pages.export_names import export_id
from tacit.textfile import decode_text, read_text

MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm")

_MAX_FILE_BYTES = 4 * (MAX_BODY_BYTES + front_matter.MAX_CHARACTERS)
_OBSIDIAN_SETTINGS = ".obsidian"


@dataclass(frozen=True)
class WikiFile:
    """`name` is its path within the wiki. In a zip file, `path` goes on past the zip file's own name."""

    name: PurePosixPath
    path: Path
    text: Callable[[], str]
    in_obsidian: bool = False

    @property
    def is_html(self) -> bool:
        return self.name.suffix.lower() in HTML


def wiki_files(path: Path) -> list[WikiFile]:
    if path.is_dir():
        files = list(_in_folder(path))
        # Notion packs a large export as a zip file of zip files, of which the outer one may have been unpacked.
        files = files or [file for part in sorted(path.glob("[!.]*.zip")) for file in _in_zip(part)]
    elif path.suffix.lower() == ".zip":
        files = _in_zip(path)
    else:
        return [_on_disk(path, PurePosixPath(path.name), (path.parent / _OBSIDIAN_SETTINGS).is_dir())]
    files = [file for file in files if not (file.is_html and "attachments" in file.name.parts[:-1])]
    if any(not file.is_html for file in files):
        # HTML beside Markdown is usually a site that was built from it.
        files = [file for file in files if not file.is_html or export_id(file.name)]
    if any(file.is_html and export_id(file.name) for file in files):
        # Confluence adds a list of the pages.
        files = [file for file in files if file.name.name != "index.html"]
    if not files:
        raise InvalidArguments(
            f"{path} holds no Markdown or HTML files.", hint="Their names must end in .md, .markdown or .html."
        )
    return sorted(files, key=lambda file: file.name)


def _is_page(name: PurePosixPath) -> bool:
    lower = name.name.lower()
    is_hidden = lower.startswith((".", "~$")) or "node_modules" in name.parts
    return lower.endswith(MARKDOWN + HTML) and not is_hidden and not lower.endswith(".excalidraw.md")


def _on_disk(path: Path, name: PurePosixPath, in_obsidian: bool) -> WikiFile:
    return WikiFile(name, path, partial(read_text, path, max_bytes=_MAX_FILE_BYTES), in_obsidian)


def _in_folder(folder: Path) -> Iterator[WikiFile]:
    def refuse(error: OSError) -> None:
        raise InvalidArguments(f"Cannot read {error.filename}: {error.strerror}.", hint="Check its permissions.")

    in_obsidian = (folder / _OBSIDIAN_SETTINGS).is_dir()
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in ("node_modules", "__MACOSX")]
        inside = Path(parent).relative_to(folder).as_posix()
        for name in filter(_is_page, (PurePosixPath(inside, name) for name in names)):
            yield _on_disk(folder / name, name, in_obsidian)


def _in_zip(path: Path) -> list[WikiFile]:
    try:
        size = path.stat().st_size
        with open_zip(path, size) as archive:
            in_obsidian = any(_OBSIDIAN_SETTINGS in member_name(member).parts for member in archive.infolist())
            contents = _pages_in(archive) or _pages_in_parts(archive, size)
    except BadArchive as error:
        raise InvalidArguments(f"Cannot read {path}: {error.message}", hint=error.hint) from error
    except ZIP_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidArguments(f"Cannot read {path}: {cause}.", hint="Check the path, or export it again.") from error
    # The one folder that holds everything is named after the export, and differs from one export to the next.
    wrapped = len({name.parts[0] for name in contents}) == 1 and all(len(name.parts) > 1 for name in contents)
    return [
        WikiFile(PurePosixPath(*name.parts[wrapped:]), path / name, partial(_decoded, data, path / name), in_obsidian)
        for name, data in contents.items()
    ]


def _pages_in(archive: zipfile.ZipFile) -> dict[PurePosixPath, bytes | None]:
    """None for a file that is too large."""
    return {
        name: _unpacked(archive, member) if member.file_size <= _MAX_FILE_BYTES else None
        for name, member in visible_members(archive).items()
        if _is_page(name)
    }


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _pages_in_parts(archive: zipfile.ZipFile, packed_bytes: int) -> dict[PurePosixPath, bytes | None]:
    contents: dict[PurePosixPath, bytes | None] = {}
    unpacked_bytes = 0
    for name, member in visible_members(archive).items():
        if name.suffix.lower() == ".zip":
            with tempfile.TemporaryFile() as copy, archive.open(member) as packed:
                shutil.copyfileobj(packed, copy)
                with open_zip(copy, packed_bytes) as part:
                    unpacked_bytes += sum(inner.file_size for inner in part.infolist())
                    check_expansion(packed_bytes, unpacked_bytes)
                    contents |= _pages_in(part)
    return contents


def _decoded(data: bytes | None, path: Path) -> str:
    if data is None:
        raise InvalidArguments(f"{path} is larger than the limit of {_MAX_FILE_BYTES:,} bytes.", hint="Split it.")
    return decode_text(data, str(path))
