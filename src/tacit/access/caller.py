"""Who is calling, and what they may see and do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from tacit.config.access import Patterns, PersonaSection
from tacit.config.settings import Profile, Settings

_BASE_TOOLS = ("platform_info", "trino_*", "sql_*", "s3_*")
_DISCOVERY_TOOLS = (*_BASE_TOOLS, "search", "fetch", "list_connections", "metric_query", "datahub_*", "api_*")
_PROFILE_TOOLS: dict[Profile, Sequence[str]] = {
    "a0": _BASE_TOOLS,
    "a1": _BASE_TOOLS,
    "a2": _DISCOVERY_TOOLS,
    "a3": ("*",),
}

UNRESTRICTED = PersonaSection(
    display_name="Administrator", tools=Patterns(allow=["*"]), connections=Patterns(allow=["*"])
)


def first_match(patterns: Iterable[str], name: str) -> str | None:
    return next((pattern for pattern in patterns if fnmatchcase(name, pattern)), None)


def matches(patterns: Iterable[str], name: str) -> bool:
    return first_match(patterns, name) is not None


@dataclass(frozen=True)
class TokenClaims:
    """What an OIDC token says of who its holder is in other systems."""

    email_verified: bool = False
    # The value of `auth.oidc.user_claim`.
    user_name: str | None = None


@dataclass(frozen=True)
class Identity:
    """What a credential proves. With no `claims`, its email is one that an administrator set."""

    user_id: str
    email: str
    roles: tuple[str, ...] = ()
    claims: TokenClaims | None = None
    why_no_roles: str = field(default="", compare=False)


LOCAL_IDENTITY = Identity("local", "local@localhost")


@dataclass(frozen=True)
class Caller:
    """`persona` is a name and `rules` its definition. `is_local` marks the one administrator of a laptop."""

    user_id: str
    email: str
    persona: str
    rules: PersonaSection = field(hash=False, repr=False)
    profile: Profile = "a3"
    is_admin: bool = False
    is_local: bool = False
    # The server-wide `tools` filter.
    offered: Patterns = field(default_factory=Patterns, hash=False, repr=False)
    claims: TokenClaims | None = None

    @classmethod
    def system(cls) -> "Caller":
        """Tacit itself, for background work. It sees everything."""
        return cls("system", "system@localhost", "system", UNRESTRICTED, is_admin=True)

    def as_profile(self, profile: Profile) -> "Caller":
        return replace(self, profile=profile)

    @property
    def can_review(self) -> bool:
        return self.is_admin or _listed(self.rules.tools, "apply_knowledge")

    @property
    def can_write_pages(self) -> bool:
        return self.can_review if self.rules.write_pages is None else self.rules.write_pages

    @property
    def sees_catalog(self) -> bool:
        """This and the next two say which layers ride on results. They don't bar a page that is asked for by name."""
        return self.profile != "a0"

    @cached_property
    def sees_pages(self) -> bool:
        return self.allows_tool("search")

    @cached_property
    def sees_memory(self) -> bool:
        return self.allows_tool("memory_capture") or self.allows_tool("memory_manage")

    @cached_property
    def bound_to_tables(self) -> bool:
        """Whether any catalog, schema or table is barred."""
        return any(rule.deny or (rule.allow and "*" not in rule.allow) for rule in self._table_rules)

    @cached_property
    def has_masks(self) -> bool:
        return self.rules.columns.active

    @property
    def is_confined(self) -> bool:
        """Whether any table is barred, or any column masked."""
        return self.bound_to_tables or self.has_masks

    def allows_tool(self, name: str) -> bool:
        in_profile = matches(_PROFILE_TOOLS[self.profile], name)
        return in_profile and _listed(self.rules.tools, name) and _not_barred(self.offered, name)

    def allows_connection(self, name: str) -> bool:
        return _listed(self.rules.connections, name)

    def allows_catalog(self, catalog: str) -> bool:
        """Whether anything in it may be allowed."""
        return self._allows_name(catalog)

    def allows_schema(self, catalog: str, schema: str) -> bool:
        """Whether anything in it may be allowed."""
        return self._allows_name(catalog, schema)

    def allows_table(self, catalog: str, schema: str, table: str) -> bool:
        return self._allows_name(catalog, schema, table)

    def allows_object(self, bucket: str, key: str) -> bool:
        rule, path = self.rules.objects, f"{bucket}/{key}"
        allowed = not rule.allow or matches(map(_prefix_glob, rule.allow), path)
        return allowed and not matches(map(_prefix_glob, rule.deny), path)

    def allows_prefix(self, bucket: str, prefix: str = "") -> bool:
        """Whether the bucket or folder may be shown: it is allowed, or lies on the way to something that is."""
        if matches(map(_prefix_glob, self.rules.objects.deny), f"{bucket}/{prefix}"):
            return False
        on_the_way = (
            fnmatchcase(bucket, pattern.partition("/")[0]) and pattern.partition("/")[2].startswith(prefix)
            for pattern in self.rules.objects.allow
        )
        return self.allows_object(bucket, prefix) or any(on_the_way)

    def allows_request(self, method: str, path: str) -> bool:
        return _not_barred(self.rules.requests, f"{method.upper()} {path}")

    @property
    def _table_rules(self) -> tuple[Patterns, ...]:
        return self.rules.catalogs, self.rules.schemas, self.rules.tables

    def _allows_name(self, *name: str) -> bool:
        if not self.bound_to_tables:
            return True
        for rule in self._table_rules:
            # A denial bars a catalog or schema only when it covers all that is inside.
            for parts in map(_parts, rule.deny):
                if _begins_alike(parts, name) and all(part == "*" for part in parts[len(name) :]):
                    return False
            if rule.allow and not any(_begins_alike(_parts(pattern), name) for pattern in rule.allow):
                return False
        return True


def local_caller(settings: Settings) -> Caller:
    """The local administrator: the caller on a laptop, and of commands that work on the store directly."""
    return Caller(
        LOCAL_IDENTITY.user_id,
        LOCAL_IDENTITY.email,
        settings.admin.persona,
        with_common_masks(UNRESTRICTED, settings),
        settings.profile,
        is_admin=True,
        is_local=True,
        offered=Patterns(allow=settings.tools.allow, deny=settings.tools.deny),
    )


def with_common_masks(persona: PersonaSection, settings: Settings) -> PersonaSection:
    if not settings.masking.active:
        return persona
    return persona.model_copy(update={"columns": persona.columns.plus(settings.masking)})


def _listed(rule: Patterns, name: str) -> bool:
    return matches(rule.allow, name) and not matches(rule.deny, name)


def _not_barred(rule: Patterns, name: str) -> bool:
    return (not rule.allow or matches(rule.allow, name)) and not matches(rule.deny, name)


def _parts(pattern: str) -> list[str]:
    return pattern.lower().split(".")


def _begins_alike(patterns: Sequence[str], name: Sequence[str]) -> bool:
    return all(fnmatchcase(part.lower(), pattern) for pattern, part in zip(patterns, name, strict=False))


def _prefix_glob(pattern: str) -> str:
    return f"{pattern}*" if "/" in pattern else f"{pattern}/*"
