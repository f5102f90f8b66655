"""Makes the homes that a run needs, from the user's flags and configuration."""

import itertools
import os
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from tacit.config import load_settings
from tacit.config.document import read_document
from tacit.evals.plan import SWITCH_KEYS, Plan
from tacit.evals.servers import SERVER_LOG, Site, User, merged
from tacit.textfile import read_text

# What ties a configuration to a real store or to real data.
_STORE_SECTIONS = ("home", "database", "secrets")
_DATA_SECTIONS = ("data", "db", "toolkits", "semantic", "query", "storage", "tools")


def tuning(config: Path | None) -> dict[str, Any]:
    """The part of a user's configuration that also suits a generated world, such as the embedding model."""
    return _without(_values(config), *_STORE_SECTIONS, *_DATA_SECTIONS)


def _values(config: Path | None) -> dict[str, Any]:
    """The file's values, with its paths made absolute, since they are written out again in another folder."""
    settings = load_settings(config)
    if config is None:
        return {}
    values = read_document(read_text(config), str(config), os.environ).values
    _copy_paths(settings.model_dump(exclude_unset=True), values)
    return values


def _copy_paths(resolved: Mapping[str, Any], values: dict[str, Any]) -> None:
    for key, value in resolved.items():
        if isinstance(value, Path):
            values[key] = str(value)
        elif isinstance(value, dict) and isinstance(values.get(key), dict):
            _copy_paths(value, values[key])


def _without(values: Mapping[str, Any], *sections: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in sections}


class Sites:
    def __init__(self, plan: Plan, scratch: Path) -> None:
        self._plan = plan
        self._scratch = scratch
        self._folders = (scratch / str(number) for number in itertools.count())
        self._off = {SWITCH_KEYS[switch]: False for switch in plan.without}

    def folder(self) -> Path:
        folder = next(self._folders)
        folder.mkdir()
        return folder

    def keep_logs(self, path: Path) -> None:
        """Scratch homes go when the run ends, and with them would go the cause of any failed call."""
        for log in sorted(self._scratch.glob(f"*/{SERVER_LOG}")):
            with path.open("ab") as kept:
                kept.write(log.read_bytes())

    def switches(self) -> dict[str, bool]:
        """The state of each switch on the servers that this run starts."""
        if self._plan.url:
            return {}
        settings = load_settings(self._plan.config, self._off)
        return {switch: attrgetter(key)(settings) for switch, key in SWITCH_KEYS.items()}

    def scratch(self, data: Path | None, *people: User, settings: Mapping[str, Any] | None = None) -> Site:
        """An empty home that goes when the run ends."""
        folder = self.folder()
        places = {"home": str(folder / "home")} | ({"data": str(data)} if data else {})
        values = merged(tuning(self._plan.config), {**places, **(settings or {}), **self._off})
        return Site(folder, values, [User("reviewer", "admin"), *people], own_store=False)

    def own(self) -> Site:
        """The user's set-up. Files of knowledge go into a scratch home, so that the user's is not changed."""
        plan, folder = self._plan, self.folder()
        settings = load_settings(
            plan.config, {"home": plan.home, "data": plan.data, "db": plan.db and plan.db.get_secret_value()}
        )
        own_store = not (plan.catalog or plan.pages)
        values = _values(plan.config) if own_store else _without(_values(plan.config), *_STORE_SECTIONS)
        places = {"home": str(settings.home if own_store else folder / "home")}
        places |= {"data": str(settings.data)} if settings.data else {}
        places |= {"db": settings.db.get_secret_value()} if settings.db else {}
        site = Site(folder, merged(values, places | self._off), [User("eval-admin", "admin")], own_store=own_store)
        if plan.catalog:
            site.run("import", "catalog", plan.catalog)
        if plan.pages:
            site.run("import", "pages", plan.pages)
        return site
