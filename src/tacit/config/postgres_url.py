"""The address of a Postgres database, which may hold a password. It is split where libpq splits it."""

import re
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, SecretStr

_HOST = r"(?:\[[^\]@/]*\]|[^@/?:,]*)(?::\d*)?"
_URL = re.compile(
    rf"postgres(?:ql)?://(?:(?P<user>[^:@/]*)(?::[^@/]*)?@)?(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<database>[^@?]*))?(?:\?(?P<options>.*))?"
)
_SECRET_OPTIONS = ("password", "sslpassword", "oauth_client_secret")


def _parts(url: SecretStr) -> dict[str, str]:
    if not (match := _URL.fullmatch(url.get_secret_value())):
        raise ValueError(
            "expected postgresql://user:password@host:port/database, with any @ or / in the password percent-encoded; "
            "other warehouses are reached through Trino"
        )
    return match.groupdict("")


def database_in(url: SecretStr) -> str:
    parts = _parts(url)
    options = {key: value for key, _, value in (option.partition("=") for option in parts["options"].split("&"))}
    if not (database := options.get("dbname") or parts["database"] or options.get("user") or parts["user"]):
        raise ValueError("the address names no database; end it with /NAME")
    return unquote(database)


def without_password(url: SecretStr) -> str:
    parts = _parts(url)
    kept = [each for each in parts["options"].split("&") if unquote(each.partition("=")[0]) not in _SECRET_OPTIONS]
    user, options = parts["user"] and f"{parts['user']}@", "&".join(kept)
    return f"postgresql://{user}{parts['hosts']}/{parts['database']}{options and '?'}{options}"


def has_password(url: SecretStr) -> bool:
    return bool(re.match(r"[^/]*//[^:@/]*:[^@/]+@|.*[?&]password=", url.get_secret_value()))


def place_of(url: SecretStr) -> str:
    """The same for every role and password that reach one database."""
    parts = _parts(url)
    return f"{parts['hosts'] or without_password(url)}/{database_in(url)}"


def _checked(url: SecretStr) -> SecretStr:
    database_in(url)
    return url


PostgresUrl = Annotated[SecretStr, AfterValidator(_checked)]
