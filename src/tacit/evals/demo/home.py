"""The demo's own folder. Each start makes it afresh but keeps the keys, so a connected client goes on working."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from tacit.config.loader import default_home
from tacit.errors import ConfigError, Conflict
from tacit.evals.demo import stocktake
from tacit.evals.servers import Site, User, merged
from tacit.evals.sites import tuning
from tacit.evals.worlds.company import Company

_LOCK = "demo.lock"
_ROLES = {"reviewer": "admin", "sales-analyst": "analyst", "finance-analyst": "analyst"}
_SETTINGS = {
    "server.description": "Juniper, an imaginary roaster that sells coffee wholesale to cafes.",
    # The tour shows what a query brings back when nobody has searched.
    "workflow.require_search": False,
}


@dataclass(frozen=True)
class DemoUsers:
    reviewer: User
    teacher: User
    colleague: User


@contextmanager
def claim_folder(home: Path | None, *, serving: bool) -> Iterator[Path]:
    """A folder inside `home`, so that nothing else is touched. A mere tour takes another if a demo is running."""
    folder = home.expanduser().resolve() / "demo" if home else default_home("demo")
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()) and not (folder / "keys.json").exists() and not (folder / _LOCK).exists():
                raise ConfigError(f"{folder} holds files that are not the demo's.", hint="Choose another --home.")
            held.enter_context(FileLock(folder / _LOCK, timeout=0))
        except Timeout as error:
            if serving:
                raise Conflict(f"Another demo is using {folder}.", hint="Stop it, or choose another --home.") from error
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="tacit-demo-")))
        except OSError as error:
            raise ConfigError(f"Cannot write to {folder}: {error.strerror}.", hint="Choose another --home.") from error
        yield folder


def furnish(folder: Path, company: Company, config: Path | None) -> tuple[Site, DemoUsers]:
    settings = tuning(config)
    people = _people(folder / "keys.json")
    for made in ("company", "state"):
        shutil.rmtree(folder / made, ignore_errors=True)
    files = company.write(folder / "company")
    past_queries = folder / "company" / "queries.sql"
    stocktake.write_files(files.data, files.pages, past_queries)
    places = {"home": str(folder / "state"), "data": str(files.data)}
    site = Site(folder, merged(settings, _SETTINGS | places), people, own_store=False)
    site.log.unlink(missing_ok=True)
    site.run("import", "catalog", files.catalog)
    site.run("import", "pages", files.pages)
    site.run("import", "queries", past_queries)
    return site, DemoUsers(*people)


def _people(path: Path) -> list[User]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        keys = json.loads(path.read_bytes())
        return [User(name, role, keys[name]) for name, role in _ROLES.items()]
    people = [User(name, role) for name, role in _ROLES.items()]
    path.touch(mode=0o600)
    path.write_text(json.dumps({user.name: user.key for user in people}), encoding="utf-8")
    return people
