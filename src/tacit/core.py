"""What every layer's builder starts from. Services are handed the parts they use, never the whole."""

from dataclasses import dataclass

from tacit.access.identities import Identities
from tacit.access.personas import Personas
from tacit.audit.log import AuditLog
from tacit.config import Settings
from tacit.errors import ConfigError
from tacit.migrations.runner import migrate
from tacit.store.engine import Store
from tacit.store.jobs import Jobs
from tacit.store.vault import Vault


@dataclass(frozen=True)
class Core:
    settings: Settings
    store: Store
    jobs: Jobs
    vault: Vault
    audit: AuditLog
    personas: Personas
    identities: Identities


def build_core(settings: Settings) -> Core:
    """Opens the store and brings its schema up to date."""
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot use {settings.home} as the home folder: {error.strerror}.", hint="Choose another with --home."
        ) from error
    dsn, key = settings.database.dsn, settings.secrets.key
    store = Store.open(settings.home, dsn.get_secret_value() if dsn else None, settings.database.max_open_conns)
    migrate(store)
    jobs = Jobs(store)
    vault = Vault(settings.home, key.get_secret_value() if key else None)
    personas = Personas(settings, store)
    identities = Identities(settings.auth, store, vault, personas)
    return Core(settings, store, jobs, vault, AuditLog(settings.audit, store, jobs), personas, identities)
