"""Reads a text file however it was saved."""

import codecs
import os
import re
from pathlib import Path, PurePath

from tacit.errors import InvalidArguments

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SINGLE_BYTE = ("cp1252", "mac-roman", "cp850", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257")
_DOUBLE_BYTE = ("cp932", "gb18030", "big5", "cp949")
_LINES_JUDGED = 2000
# What the wrong code page makes of a word: `CafŽ`, `Fran‡ois`, `Ïðèâåò`.
_ODD_SPELLING = re.compile(r"[a-z][À-ÖØ-ÞŠŽŒŸƒ]|[A-Za-z][†‡ˆ‰‹›˜„‚¢£¤¥¦§¨©¬¯±¶¸][a-z]|[a-z]‘(?![a-z])|[À-ÿ]{4}")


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
    """Takes Unicode and the common code pages; anything else is an error that names `name`."""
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


def path_text(path: PurePath | str) -> str:
    """A path as UTF-8 text, whatever the locale."""
    return os.fsencode(path).decode(errors="replace")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    if head.count(0) > len(head) // 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    if _decodes(data, "utf-8"):
        return "utf-8"
    lines = [line for line in data.splitlines() if not line.isascii()][:_LINES_JUDGED]
    guess = _code_page(b"\n".join(lines))
    # Valid UTF-8 beside invalid means a mixed or damaged file. Only in Chinese, Japanese and Korean is some chance.
    if guess in _DOUBLE_BYTE and 2 * sum(_decodes(line, "utf-8") for line in lines) < len(lines):
        return guess
    return guess if data.decode("utf-8", "ignore").isascii() else "utf-8"


def _code_page(sample: bytes) -> str:
    """Windows-1252 is by far the commonest, and a few words are too little for statistics to overrule that."""
    import chardet

    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_SINGLE_BYTE + _DOUBLE_BYTE)
    scores = {codecs.lookup(result["encoding"]).name: result["confidence"] for result in found if result["encoding"]}
    possible = [name for name in dict.fromkeys([*scores, *_SINGLE_BYTE]) if _decodes(sample, name)]
    usual = [name for name in possible if not _ODD_SPELLING.search(sample.decode(name))] or possible
    return "cp1252" if "cp1252" in usual and scores.get(usual[0], 0) < 2 * scores.get("cp1252", 0) + 0.02 else usual[0]


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
