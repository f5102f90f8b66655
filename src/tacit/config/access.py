"""The `auth` and `personas` sections."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from tacit.config.base import Section


class ApiKey(Section):
    key: SecretStr = Field(description="The secret that the caller sends.")
    name: str = Field(min_length=1, description="The user id is `apikey:<name>`.")
    email: str | None = Field(None, description="Defaults to `<name>@apikey.local`.")
    description: str = Field("", description="A note for administrators.")
    roles: list[str] = Field([], description="Roles, which pick the persona.")

    @model_validator(mode="after")
    def _has_secret(self) -> Self:
        if not self.key.get_secret_value().strip():
            raise ValueError("the key is empty; is its environment variable set?")
        return self


class ApiKeysSection(Section):
    enabled: bool | None = Field(None, description="Accept API keys. On when `keys` has any.")
    keys: list[ApiKey] = Field([], description="Keys kept in this file. `tacit keys` manages those in the store.")

    @property
    def active(self) -> bool:
        return bool(self.keys) if self.enabled is None else self.enabled

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        names: set[str] = set()
        owners: dict[str, str] = {}
        for key in self.keys:
            if key.name in names:
                raise ValueError(f"two keys are named {key.name!r}")
            names.add(key.name)
            if (owner := owners.setdefault(key.key.get_secret_value(), key.name)) != key.name:
                raise ValueError(f"{owner!r} and {key.name!r} have the same secret")
        return self


class OidcSection(Section):
    enabled: bool = Field(False, description="Accept bearer tokens from an OIDC provider.")
    issuer: str = Field("", description="The provider's issuer URL.")
    client_id: str = Field("", description="The client that the portal signs in with.")
    client_secret: SecretStr | None = Field(None, description="That client's secret, if it has one.")
    audience: str | list[str] = Field(
        "", description="The `aud` that tokens must carry, or several. Default: `client_id`."
    )
    role_claim_path: str = Field("roles", description="Dotted path of the claim that lists roles.")
    role_prefix: str = Field("", description="Only roles that start with this count.")
    user_claim: str = Field("", description="Dotted path of the claim that `impersonate_as: claim` uses.")
    scopes: list[str] = Field(["openid", "email", "profile"], description="Scopes that clients ask for.")

    @property
    def audiences(self) -> list[str]:
        given = [self.audience] if isinstance(self.audience, str) else self.audience
        return list(filter(None, given)) or list(filter(None, [self.client_id]))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.enabled and not self.issuer.startswith(("https://", "http://")):
            raise ValueError("OIDC needs `issuer`, the provider's URL")
        if self.enabled and not self.audiences:
            raise ValueError("OIDC needs `audience` or `client_id`, or tokens meant for other services would pass")
        return self


class AuthSection(Section):
    allow_anonymous: bool = Field(False, description="Serve callers with no credential, with the role `anonymous`.")
    api_keys: ApiKeysSection = Field(default_factory=ApiKeysSection)
    oidc: OidcSection = Field(default_factory=OidcSection)

    @property
    def active(self) -> bool:
        return self.api_keys.active or self.oidc.enabled


class Patterns(Section):
    allow: list[str] = Field([], description="Globs that are allowed.")
    deny: list[str] = Field([], description="Globs that are refused, whatever `allow` says.")


def _dotted(shape: str) -> AfterValidator:
    def check(patterns: Patterns) -> Patterns:
        for pattern in (*patterns.allow, *patterns.deny):
            if pattern != "*" and pattern.count(".") != shape.count("."):
                raise ValueError(f"write {pattern!r} as {shape}, with * for any")
        return patterns

    return AfterValidator(check)


class ColumnRules(Section):
    # A misspelt key would leave data in clear.
    model_config = ConfigDict(extra="forbid")

    mask: list[str] = Field([], description="Globs of columns to mask, from `column` to `catalog.schema.table.column`.")
    mask_tags: list[str] = Field([], description="Mask columns that have or inherit one of these tags or terms.")
    mask_sensitive: bool = Field(
        False, description="Mask what is tagged as personal or sensitive, or detected as such."
    )
    unmask: list[str] = Field([], description="Globs of columns that stay in clear all the same.")
    # YAML reads a bare `null` as nothing.
    mask_with: Annotated[Literal["null", "hash"], BeforeValidator(lambda value: value or "null")] = Field(
        "null", description="What stands in a masked column. A keyed hash still joins and counts."
    )

    @property
    def active(self) -> bool:
        return bool(self.mask or self.mask_tags or self.mask_sensitive)

    def plus(self, other: "ColumnRules") -> "ColumnRules":
        """What either masks. Where both mask, NULL wins over a hash."""
        return ColumnRules(
            mask=[*self.mask, *other.mask],
            mask_tags=[*self.mask_tags, *other.mask_tags],
            mask_sensitive=self.mask_sensitive or other.mask_sensitive,
            unmask=[*self.unmask, *other.unmask],
            mask_with="null" if any(each.active and each.mask_with == "null" for each in (self, other)) else "hash",
        )


class PersonaContext(Section):
    description_prefix: str = Field("", description="Put before the server's description.")
    description_override: str = Field("", description="Replaces the server's description.")
    agent_instructions_suffix: str = Field("", description="Added to the instructions in `platform_info`.")
    agent_instructions_override: str = Field("", description="Replaces those instructions.")


class PersonaSection(Section):
    display_name: str = Field("", description="Shown to people.")
    description: str = Field("", description="Shown to people and agents.")
    roles: list[str] = Field([], description="Callers with one of these roles get the persona.")
    priority: int = Field(0, description="The highest wins when several personas match; then the first name.")
    tools: Patterns = Field(default_factory=Patterns, description="Tool names. Nothing is allowed by default.")
    connections: Patterns = Field(default_factory=Patterns, description="Connection names. Likewise.")
    catalogs: Annotated[Patterns, _dotted("catalog")] = Field(
        default_factory=Patterns, description="Catalogs. Here and below, an empty `allow` allows all."
    )
    schemas: Annotated[Patterns, _dotted("catalog.schema")] = Field(
        default_factory=Patterns, description="Schemas, as `catalog.schema`."
    )
    tables: Annotated[Patterns, _dotted("catalog.schema.table")] = Field(
        default_factory=Patterns, description="Tables, as `catalog.schema.table`."
    )
    columns: ColumnRules = Field(default_factory=ColumnRules, description="Columns whose values are masked.")
    objects: Patterns = Field(default_factory=Patterns, description="S3 buckets and prefixes, as `bucket/prefix`.")
    requests: Patterns = Field(default_factory=Patterns, description="API requests, as `METHOD /path`.")
    write_pages: bool | None = Field(None, description="May write pages directly. Defaults to whether it may review.")
    context: PersonaContext = Field(default_factory=PersonaContext)


class RoleMapping(Section):
    oidc_to_persona: dict[str, str] = Field({}, description="Role to persona. Tried before the personas' own roles.")


def split_personas(raw: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Personas sit directly under `personas`, beside the reserved `role_mapping`."""
    return {name: value for name, value in raw.items() if name != "role_mapping"}, raw.get("role_mapping", {})
