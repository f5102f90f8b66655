"""Brings a backup of an older schema up to date, by the same migrations as a store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tacit.errors import ConfigError
from tacit.migrations.runner import HEAD, migrate, upgrade
from tacit.store.backup import load_older_backup, read_header, write_backup
from tacit.store.engine import Store


@contextmanager
def current_backup(path: Path, scratch: Path) -> Iterator[Path]:
    """The backup itself if it is current. Else an upgraded copy, made through a temporary store under `scratch`."""
    header = read_header(path)
    if header["schema"] > HEAD:
        raise ConfigError(f"{path} was written by a newer Tacit ({header['tacit']}).", hint="Upgrade Tacit.")
    if header["schema"] == HEAD:
        yield path
        return
    with TemporaryDirectory(prefix="restore-", dir=scratch) as folder:
        upgraded = Path(folder) / "upgraded.jsonl.gz"
        with closing(Store.open(Path(folder))) as store:
            with store.write() as db:
                upgrade(db, header["schema"])
            load_older_backup(store, path)
            migrate(store)
            write_backup(store, upgraded, header | {"schema": HEAD})
        yield upgraded
