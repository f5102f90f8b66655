"""A home remembers the `--data` and `--db` that it was last served with, so that `--home` is enough for a command."""

import os
from pathlib import Path

from pydantic import SecretStr

from tacit.config.loader import default_home
from tacit.config.postgres_url import without_password
from tacit.config.settings import Settings

_NOTE = "data-folder"
_DB_NOTE = "db-address"


def remember_data_folder(settings: Settings) -> None:
    note = settings.home / _NOTE
    if settings.data is None:
        note.unlink(missing_ok=True)
    elif _remembered(note) != settings.data:
        note.write_bytes(os.fsencode(settings.data))


def remember_db(settings: Settings) -> None:
    """Its password is not kept."""
    if settings.db is None:
        (settings.home / _DB_NOTE).unlink(missing_ok=True)
    else:
        (settings.home / _DB_NOTE).write_text(without_password(settings.db), encoding="utf-8")


def with_remembered_sources(settings: Settings) -> Settings:
    """For commands only: a server must never serve what it was not told to."""
    note = settings.home / _DB_NOTE
    if not settings.db and note.is_file() and (address := note.read_text(encoding="utf-8")):
        settings = settings.model_copy(update={"db": SecretStr(address)})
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
