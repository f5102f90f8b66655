"""Opens zip files, and refuses those that unpack to far more than any real file does."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from tacit.errors import InvalidArguments

# Text and workbooks shrink to between a third and a fiftieth. A bomb shrinks to a thousandth.
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 10_000_000

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError)
"""What reading a damaged zip file raises."""

_UTF8_NAME, _ENCRYPTED = 0x800, 0x1


class BadArchive(InvalidArguments):
    """The message is a clause, to follow the file's name."""


def open_zip(file: Path | IO[bytes], packed_bytes: int) -> zipfile.ZipFile:
    """Python never unpacks more than a member declares, so the declared sizes bound the work."""
    try:
        archive = zipfile.ZipFile(file)
    except (*ZIP_ERRORS, UnicodeError) as error:
        raise BadArchive("it is not a zip file, or is cut short.", hint="Export or download it again.") from error
    try:
        check_expansion(packed_bytes, sum(member.file_size for member in archive.infolist()))
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise BadArchive("it is protected by a password.", hint="Unpack it yourself.")
        # Python unpacks the other methods without a bound on memory.
        if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
            raise BadArchive("it is packed by another method than Deflate.", hint="Unpack it yourself.")
    except BadArchive:
        archive.close()
        raise
    return archive


def check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_bytes):
        raise BadArchive(
            f"it unpacks to more than {MAX_EXPANSION} times its size, as a zip bomb does.",
            hint="If you trust it, unpack it yourself.",
        )


def visible_members(archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The files by name, without dotfiles and what macOS adds."""
    found = {member_name(member): member for member in archive.infolist() if not member.is_dir()}
    return {
        name: member
        for name, member in sorted(found.items(), key=lambda item: item[0])
        if name.parts and not any(part.startswith((".", "__MACOSX", "~$")) for part in name.parts)
    }


def member_name(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 names without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))
