"""A home remembers the data folder that it was last served with, so that `--home` alone is enough for a command."""

import os
from pathlib import Path

from tacit.config.loader import default_home
from tacit.config.settings import Settings

_NOTE = "data-folder"


def remember_data_folder(settings: Settings) -> None:
    note = settings.home / _NOTE
    if settings.data is None:
        note.unlink(missing_ok=True)
    elif _remembered(note) != settings.data:
        note.write_bytes(os.fsencode(settings.data))


def with_remembered_data_folder(settings: Settings) -> Settings:
    """For commands only: a server must never serve a folder that it was not told to."""
    folder = None if settings.data else _remembered(settings.home / _NOTE)
    return settings.model_copy(update={"data": folder}) if folder else settings


def folders_with_other_homes(settings: Settings) -> list[Path]:
    """For a command that names no home, data folder or database: the data folders that it may have been meant for."""
    if settings.home != default_home() or settings.database.dsn:
        return []
    return sorted(filter(None, map(_remembered, settings.home.parent.glob(f"*/{_NOTE}"))))


def _remembered(note: Path) -> Path | None:
    written = os.fsdecode(note.read_bytes()) if note.is_file() else ""
    return Path(written) if written and Path(written).is_dir() else None
