"""Personas from the config and from the store, and which one a caller gets."""

from functools import reduce

import sqlalchemy as sa

from tacit.access.caller import LOCAL_IDENTITY, Caller, Identity, local_caller, with_common_masks
from tacit.access.links import LinkedTables
from tacit.config import Settings
from tacit.config.access import ColumnRules, PersonaSection
from tacit.connectors.embedded.folder import DataFolder
from tacit.errors import Conflict, NotFound, Unauthorized
from tacit.references import TableName
from tacit.store.cache import Cached
from tacit.store.engine import Store
from tacit.store.tables.access import personas

_GENERATION = "personas"


class Personas:
    """A stored persona takes the place of a configured one of the same name."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._all = Cached(store, _GENERATION, self._load)
        self._links = LinkedTables(DataFolder(settings.data)) if settings.data else None
        self.local = local_caller(settings)

    def caller(self, identity: Identity) -> Caller:
        if identity is LOCAL_IDENTITY:
            return self.local
        known = self.all()
        name = self._choose(identity.roles, known)
        if name is None:
            raise Unauthorized(
                f"No persona matches the roles of {identity.email}. {identity.why_no_roles}".strip(),
                hint="Ask an administrator for a role that a persona lists.",
            )
        caller = Caller(
            identity.user_id,
            identity.email,
            name,
            with_common_masks(known[name], self._settings),
            self._settings.profile,
            is_admin=name == self._settings.admin.persona,
            offered=self.local.offered,
            claims=identity.claims,
        )
        return self._links.restrict(caller) if self._links else caller

    def all_masks(self) -> ColumnRules:
        """Rules that mask at least what is masked for any caller."""
        rules = reduce(ColumnRules.plus, (each.columns for each in self.all().values()), self._settings.masking)
        return ColumnRules(mask=rules.mask, mask_tags=rules.mask_tags, mask_sensitive=rules.mask_sensitive)

    def linked_tables(self) -> dict[TableName, set[TableName]]:
        return self._links.targets() if self._links else {}

    def all(self) -> dict[str, PersonaSection]:
        return self._all.get()

    def _load(self, db: sa.Connection) -> dict[str, PersonaSection]:
        stored = {row.name: PersonaSection.model_validate(row.definition) for row in db.execute(personas.select())}
        return dict(sorted((self._settings.personas | stored).items()))

    def get(self, name: str) -> PersonaSection:
        if (persona := self.all().get(name)) is None:
            raise NotFound(f"There is no persona named {name!r}.")
        return persona

    def create(self, name: str, persona: PersonaSection) -> None:
        with self._store.write():
            self._store.lock(_GENERATION)
            if name in self.all():
                raise Conflict(f"A persona named {name!r} exists.", hint="Change it with PUT, or choose another name.")
            self._save(name, persona)

    def replace(self, name: str, persona: PersonaSection) -> None:
        with self._store.write():
            self._store.lock(_GENERATION)
            self.get(name)
            self._save(name, persona)

    def delete(self, name: str) -> None:
        """Deleting the stored version of a configured persona brings the configured one back."""
        with self._store.write() as db:
            self.get(name)
            if name == self._settings.admin.persona:
                raise Conflict("The admin persona cannot be deleted.")
            if not db.execute(sa.delete(personas).where(personas.c.name == name)).rowcount:
                raise Conflict(f"The persona {name!r} comes from the config file.", hint="Remove it there.")
            self._store.bump(_GENERATION)

    def _save(self, name: str, persona: PersonaSection) -> None:
        definition = persona.model_dump(mode="json", exclude_defaults=True)
        insert = self._store.upsert(personas).values(name=name, definition=definition)
        with self._store.write() as db:
            db.execute(
                insert.on_conflict_do_update(index_elements=["name"], set_={"definition": insert.excluded.definition})
            )
            self._store.bump(_GENERATION)

    def _choose(self, roles: tuple[str, ...], known: dict[str, PersonaSection]) -> str | None:
        mapping = self._settings.role_mapping.oidc_to_persona
        mapped = [mapping[role] for role in roles if mapping.get(role) in known]
        candidates = mapped or [name for name, persona in known.items() if not set(roles).isdisjoint(persona.roles)]
        return min(candidates, key=lambda name: (-known[name].priority, name), default=None)
