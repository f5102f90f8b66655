"""Builds the settings, and reports every fault in them at once."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, SecretStr, ValidationError

from tacit.config.access import split_personas
from tacit.config.document import ConfigDocument, KeyPath, read_document
from tacit.config.postgres_url import database_in, place_of
from tacit.config.settings import Settings
from tacit.errors import ConfigError
from tacit.text.nearest import nearest
from tacit.textfile import read_text

log = logging.getLogger(__name__)

_MAX_FILE_BYTES = 4 * 1024 * 1024
ENVIRONMENT_KEYS = {
    "TACIT_HOME": "home",
    "TACIT_DATA": "data",
    "TACIT_DB": "db",
    "TACIT_PROFILE": "profile",
    "TACIT_ADDRESS": "server.address",
    "TACIT_PUBLIC_URL": "server.public_url",
    "TACIT_DATABASE_DSN": "database.dsn",
    "TACIT_SECRET_KEY": "secrets.key",
    "TACIT_EMBEDDING_PROVIDER": "memory.embedding.provider",
    "TACIT_LOG_LEVEL": "observability.log_level",
    "TACIT_LOG_FORMAT": "observability.log_format",
}


def default_home(name: str = "default") -> Path:
    return platformdirs.user_data_path("tacit", appauthor=False) / name


def load_settings(
    config: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    environment: Mapping[str, str] | None = None,
) -> Settings:
    """`flags` maps dotted keys to values; None means not given."""
    environment = os.environ if environment is None else environment
    document = ConfigDocument()
    if config:
        document = read_document(read_text(config, max_bytes=_MAX_FILE_BYTES), str(config), environment)
    values = _rename_keys(document)
    for key in ("home", "data"):
        if config and isinstance(values.get(key), str):
            values[key] = config.parent / Path(values[key]).expanduser()
    from_environment = {key: environment.get(variable) or None for variable, key in ENVIRONMENT_KEYS.items()}
    for key, value in (*from_environment.items(), *(flags or {}).items()):
        if value is not None:
            _override(document, tuple(key.split(".")), value)
    _settle_folders(document)
    return _validate(document, config)


def _rename_keys(document: ConfigDocument) -> dict[str, Any]:
    values = document.values
    if "injection" in values and "enrichment" not in values:
        values["enrichment"] = values.pop("injection")
        _move_lines(document, ("injection",), ("enrichment",))
    if isinstance(personas := values.get("personas"), dict):
        if personas.pop("default_persona", None) is not None:
            document.problems.append((("personas", "default_persona"), "is not supported; give each caller a role"))
        values["personas"], values["role_mapping"] = split_personas(personas)
        _move_lines(document, ("personas", "role_mapping"), ("role_mapping",))
    return values


def _move_lines(document: ConfigDocument, old: KeyPath, new: KeyPath) -> None:
    document.lines |= {(*new, *path[len(old) :]): n for path, n in document.lines.items() if path[: len(old)] == old}


def _override(document: ConfigDocument, path: tuple[str, ...], value: Any) -> None:
    section = document.values
    for part in path[:-1]:
        if not isinstance(section := section.setdefault(part, {}), dict):
            return
    section[path[-1]] = value
    document.lines.pop(path, None)


def _settle_folders(document: ConfigDocument) -> None:
    values = document.values
    for key in ("home", "data"):
        if isinstance(values.get(key), str | Path):
            values[key] = Path(values[key]).expanduser().resolve()
    home = default_home()
    if isinstance(data := values.get("data"), Path):
        if not data.is_dir():
            document.problems.append((("data",), f"{data} is not a folder; name the folder that holds your files"))
        home = _home_for(data.name, str(data))
    elif isinstance(db := values.get("db"), str):
        # Validation reports an address that can't be read.
        with suppress(ValueError):
            home = _home_for(database_in(SecretStr(db)), place_of(SecretStr(db)))
    values.setdefault("home", home)


def _home_for(name: str, place: str) -> Path:
    label = re.sub(r"[^\w-]+", "_", name)[:40]
    return default_home(f"{label}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:10]}")


def _validate(document: ConfigDocument, config: Path | None) -> Settings:
    source = str(config) if config else "the settings"
    problems = list(document.problems)
    try:
        settings = Settings.model_validate(
            document.values, context={"folder": config.parent.resolve()} if config else None
        )
    except ValidationError as error:
        problems += [(fault["loc"], fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
        raise _config_error(document, source, problems) from None
    unknown, idle = [], []
    for path, section, key in _keys_set(settings, ()):
        if key not in type(section).model_fields:
            near = nearest(key, type(section).model_fields, 1, cutoff=60)
            unknown.append((path, "is not a known key" + (f"; did you mean {near[0]}?" if near else "")))
        elif type(section).model_fields[key].json_schema_extra == {"inert": True}:
            idle.append(_dotted(path))
    # A misspelt rule would leave open what it was written to close.
    fatal = [fault for fault in unknown if settings.config.strict or fault[0][0] in ("personas", "auth")]
    problems += fatal
    problems += [
        (("role_mapping", "oidc_to_persona", role), "names no persona")
        for role, persona in settings.role_mapping.oidc_to_persona.items()
        if not persona
    ]
    if problems:
        raise _config_error(document, source, problems)
    for path, problem in unknown:
        log.warning("%s: %s", source, _describe(document, path, problem))
    if idle:
        log.warning("%s: these keys are accepted and do nothing: %s", source, ", ".join(idle))
    return settings


def _keys_set(value: object, path: KeyPath) -> Iterator[tuple[KeyPath, BaseModel, str]]:
    if isinstance(value, BaseModel):
        for key in sorted(value.model_fields_set):
            yield (*path, key), value, key
            if key in type(value).model_fields:
                yield from _keys_set(getattr(value, key), (*path, key))
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _keys_set(item, (*path, part))


def _dotted(path: KeyPath) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    return f"personas.{text}" if path[:1] == ("role_mapping",) else text


def _describe(document: ConfigDocument, path: KeyPath, problem: str) -> str:
    line = document.line_of(path)
    return f"{f'line {line}: ' if line else ''}{_dotted(path)}: {problem}"


def _config_error(document: ConfigDocument, source: str, problems: list[tuple[KeyPath, str]]) -> ConfigError:
    ordered = sorted(problems, key=lambda problem: document.line_of(problem[0]) or 0)
    listed = "".join(f"\n  {_describe(document, path, problem)}" for path, problem in ordered)
    return ConfigError(f"{len(problems)} problem{'s' if len(problems) > 1 else ''} in {source}:{listed}")
