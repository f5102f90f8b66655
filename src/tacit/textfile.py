"""Reads a text file however it was saved."""

import codecs
from pathlib import Path

from tacit.errors import InvalidArguments

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, max_bytes: int | None = None) -> str:
    """The file's text with `\\n` line ends."""
    try:
        if max_bytes is not None and path.stat().st_size > max_bytes:
            raise InvalidArguments(f"{path} is larger than the limit of {max_bytes:,} bytes.", hint="Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidArguments(f"Cannot read {path}: {error.strerror}.", hint="Check the path.") from error
    return decode_text(data, str(path))


def decode_text(data: bytes, name: str) -> str:
    """Takes UTF-8, UTF-16, UTF-32 and Windows-1252; anything else is an error that names `name`."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidArguments(
            f"{name}, line {line}: the text is in a mixed or unknown encoding.", hint="Save the file as UTF-8."
        ) from error
    if "\0" in text:
        raise InvalidArguments(f"{name} is not a text file.", hint="Save it as UTF-8 text.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    if head.count(0) > len(head) // 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        # Valid multi-byte sequences beside invalid ones mean damaged UTF-8 or another script, not Windows-1252.
        if data.decode("utf-8", "ignore").isascii():
            return "cp1252"
    return "utf-8"
