"""The `toolkits` section: named connections to Trino, Postgres, S3, DataHub and HTTP APIs."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Generic, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, AliasChoices, Field, SecretStr, field_validator, model_validator

from tacit.config.base import ConfigPath, Duration, Section, inert
from tacit.config.postgres_url import PostgresUrl, database_in

_UNCRAWLED_CATALOGS = ("system", "jmx")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
# Tacit's guard and audit rely on these, or other keys set them.
_OWN_TRINO_HEADERS = re.compile(
    r"authorization|host|content-.*|x-trino-(user|original-user|catalog|schema|path|time-zone|role|session|client-tags"
    r"|transaction-id|trace-token|prepared-statement|client-capabilities|query-data-encoding)",
    re.IGNORECASE,
)


def _http_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ValueError("expected an address that starts with http:// or https://")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("expected an address without a user, a password, a query or a fragment")
    return text


HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Instance(Section):
    description: str = Field("", description="What this connection holds, shown to agents.")
    descriptions: dict[str, str] = Field({}, description="Text to list in place of a tool's own description, by tool.")
    connection_name: str | None = Field(None, description="The name that calls use. Default: the instance's key.")


class Crawl(Section):
    enabled: bool = Field(True, description="Read this connection's tables and columns into the catalog.")
    include: list[str] = Field([], description="Globs on `catalog`, `catalog.schema` or a full name. Empty means all.")
    exclude: list[str] = Field([], description="Globs as in `include`, which they override.")
    sample_values: bool = Field(True, description="Sample the values and date ranges of columns.")

    def covers(self, catalog: str, schema: str | None = None, table: str | None = None) -> bool:
        """Whether to crawl this table, or to look inside this catalog or schema."""
        names = [name for name in (catalog, schema, table) if name is not None]
        if not self.enabled or schema == "information_schema":
            return False
        if any(len(_parts(pattern)) <= len(names) and _matches(pattern, names) for pattern in self.exclude):
            return False
        if catalog in _UNCRAWLED_CATALOGS:
            return any(_parts(pattern)[0] == catalog and _matches(pattern, names) for pattern in self.include)
        return not self.include or any(_matches(pattern, names) for pattern in self.include)


def _parts(pattern: str) -> list[str]:
    return pattern.lower().split(".", 2)


def _matches(pattern: str, names: list[str]) -> bool:
    return all(fnmatchcase(name, part) for name, part in zip(names, _parts(pattern), strict=False))


class SqlInstance(Instance):
    """What the SQL engines have in common."""

    connection_name: str | None = inert()
    catalog: str | None = Field(None, description="The catalog of names that leave it out.")
    schema_: str | None = Field(None, alias="schema", description="The schema of names that leave it out.")
    timeout: Duration = Field(timedelta(seconds=120), description="Time limit of a query that states none.")
    default_limit: int = Field(1000, ge=1, description="Rows returned when a query states no `limit`.")
    max_limit: int = Field(10000, ge=1, description="The most rows that a query may ask for.")
    read_only: bool = Field(True, description="Refuse writes, also through `trino_execute`.")
    platform: str | None = Field(None, description="Platform in this connection's URNs. Default: that of `semantic`.")
    platform_instance: str | None = Field(None, description="DataHub platform instance that prefixes names in URNs.")
    env: str = Field("PROD", description="Environment in this connection's URNs.")
    catalog_mapping: dict[str, str] = Field({}, description="Trino catalog name to its name in DataHub.")
    urn_case: Literal["lower", "upper"] = Field("lower", description="Letter case of table names in URNs.")
    crawl: Crawl = Field(default_factory=Crawl, description="What the catalog reads from this connection.")
    impersonate: bool = Field(False, description="Run each query as the calling user. Trino must allow that.")
    impersonate_as: Literal["email", "email_name", "user_id", "claim"] = Field(
        "email",
        description="The caller's Trino user name: their verified email, its part before the @, their user id, or "
        "the claim that `auth.oidc.user_claim` names.",
    )
    impersonate_domains: list[str] = Field(
        [], description="The email domains whose users may be impersonated. `email_name` needs it for OIDC users."
    )
    allow_system_runtime: bool = Field(
        False, description="Let callers read `system.runtime`, which shows the text of other people's queries."
    )


class OAuthClient(Section):
    oauth2_token_url: HttpUrl | None = Field(None, description="Where client credentials are exchanged for a token.")
    oauth2_client_id: str | None = Field(None, description="The OAuth client.")
    oauth2_client_secret: SecretStr | None = Field(None, description="Its secret.")
    oauth2_scopes: list[str] = Field([], description="Scopes to ask for.")


class TrinoInstance(OAuthClient, SqlInstance):
    host: str = Field(pattern=r"^[\w.:\[\]-]+$", description="The coordinator's host name, without scheme or port.")
    port: int | None = Field(None, ge=1, le=65535, description="Default: 8080, or 443 with `ssl`.")
    user: str = Field(min_length=1, description="The account that Tacit connects as.")
    password: SecretStr | None = Field(None, description="Password of `user`.")
    jwt: SecretStr | None = Field(None, description="A bearer token, in place of a password.")
    jwt_file: ConfigPath | None = Field(None, description="A file with such a token, read for each request.")
    client_cert_file: ConfigPath | None = Field(None, description="PEM certificate to sign in with.")
    client_key_file: ConfigPath | None = Field(None, description="Its private key, if that is in a file of its own.")
    ssl: bool = Field(False, description="Connect over HTTPS.")
    ssl_verify: bool = Field(True, description="Check the coordinator's certificate.")
    ca_file: ConfigPath | None = Field(None, description="PEM bundle to check it against, in place of the usual one.")
    time_zone: str = Field("UTC", description="The session time zone.")
    roles: dict[str, str] = Field({}, description="The role to use, by catalog. The key `system` is for all of them.")
    session_properties: dict[str, str] = Field({}, description="Session properties of every query.")
    client_tags: list[str] = Field([], description="Tags on every query, by which Trino may pick a resource group.")
    static_headers: dict[str, SecretStr] = Field(
        {}, description="Headers sent with each request, such as `X-Trino-Routing-Group`. Kept as secrets."
    )

    @field_validator("session_properties", mode="before")
    @classmethod
    def _booleans_as_text(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in given.items()}

    @field_validator("roles", "session_properties", "client_tags")
    @classmethod
    def _fit_in_a_header(cls, given: Any) -> Any:
        if unfit := [name for name in given if not re.fullmatch(r"[^\s,=]+", name)]:
            raise ValueError(f"{unfit[0]!r} must be a name without spaces, commas or =")
        return given

    @field_validator("static_headers")
    @classmethod
    def _are_free_headers(cls, given: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in given.items():
            if _OWN_TRINO_HEADERS.fullmatch(name):
                raise ValueError(f"Tacit sets {name} itself; use the connection's own key for it, if there is one")
            text = value.get_secret_value()
            if not (_HEADER_NAME.fullmatch(name) and text.isascii() and text.isprintable()):
                raise ValueError(f"the header {name!r} must be one line of ASCII text")
        return given

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        given = [key for key in ("password", "jwt", "jwt_file", "oauth2_token_url") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"set {given[0]} or {given[1]}, not both")
        oauth = (self.oauth2_token_url, self.oauth2_client_id, self.oauth2_client_secret)
        if any(oauth) and not all(oauth):
            raise ValueError("set oauth2_token_url, oauth2_client_id and oauth2_client_secret together")
        return self


class PostgresInstance(SqlInstance):
    url: PostgresUrl = Field(description="`postgresql://user:password@host:port/database`, with any libpq options.")
    password: SecretStr | None = Field(None, description="In place of one in `url`, `PGPASSWORD` or `~/.pgpass`.")
    schema_: str | None = Field(
        None, alias="schema", description="The schema of names that leave it out. Default: the role's own first one."
    )
    time_zone: str | None = Field(None, description="The session time zone. Default: the server's.")
    max_connections: int = Field(10, ge=1, description="The most queries at once, for each process. Others wait.")
    platform: str | None = Field("postgres", description="Platform in this connection's URNs.")
    catalog_mapping: dict[str, str] = Field({}, description="The database's name to its name in DataHub.")
    read_only: bool = Field(True, description="Must stay true.")
    impersonate: bool = Field(False, description="Must stay false: every query runs as the role in `url`.")
    allow_system_runtime: bool = Field(
        False, description="Let callers read `pg_stat_activity` and `pg_stat_statements`: other people's queries."
    )
    allow_tacit_store: bool = Field(
        False, description="Serve a database in which the role can read a Tacit store, private memories included."
    )
    catalog: str | None = inert()
    impersonate_as: Literal["email", "email_name", "user_id", "claim"] = inert("email")
    impersonate_domains: list[str] = inert([])

    @model_validator(mode="after")
    def _only_reads_as_itself(self) -> Self:
        if self.impersonate or not self.read_only:
            raise ValueError("a Postgres connection only reads, as its own role: remove read_only and impersonate")
        return self

    @property
    def database(self) -> str:
        return database_in(self.url)


class S3Instance(Instance):
    region: str | None = Field(None, description="Default: `AWS_REGION`, the AWS configuration, or us-east-1.")
    endpoint: str | None = Field(None, description="Address of a compatible store. Default: AWS.")
    public_endpoint: str | None = Field(None, description="The address in presigned URLs, if it differs.")
    access_key_id: str | None = Field(None, description="Default: the usual AWS sources of credentials.")
    secret_access_key: SecretStr | None = Field(None, description="Secret of `access_key_id`.")
    session_token: SecretStr | None = Field(None, description="Token of temporary credentials.")
    profile: str | None = Field(None, description="A profile of the AWS configuration files.")
    use_path_style: bool = Field(False, description="Name the bucket in the path, as MinIO needs.")
    disable_ssl: bool = Field(False, description="Use HTTP where `endpoint` has no scheme.")
    timeout: Duration = Field(timedelta(seconds=30), description="Time limit of each request.")
    read_only: bool = Field(True, description="Refuse put, copy, delete and presigned PUTs.")
    max_get_size: int = Field(10 * 2**20, ge=1, description="The most bytes read from an object in one call.")
    max_put_size: int = Field(100 * 2**20, ge=1, description="The most bytes written in one call.")
    bucket_prefix: str = Field("", description="Only buckets whose names start with this can be seen or used.")


class DataHubInstance(Instance):
    url: HttpUrl = Field(validation_alias=AliasChoices("url", "endpoint"), description="Address of DataHub's GMS.")
    token: SecretStr | None = Field(None, description="A personal access token.")
    timeout: Duration = Field(timedelta(seconds=30), description="Time limit of each request.")
    default_limit: int = inert(10)
    max_limit: int = inert(100)
    max_lineage_depth: int = Field(5, ge=1, description="The deepest lineage that a call may ask for.")
    read_only: bool = inert(True)


class ApiInstance(OAuthClient, Instance):
    base_url: HttpUrl = Field(description="Every request goes to this address or below it.")
    spec: ConfigPath | None = Field(None, description="An OpenAPI file, JSON or YAML, read at each start.")
    openapi_spec: str | None = Field(None, description="An OpenAPI description as text, in place of `spec`.")
    catalog_id: str | None = Field(None, description="The API catalog that describes it. Default: its own name.")
    read_only: bool = Field(True, description="Allow only GET, HEAD and PROPFIND.")
    auth_mode: Literal["none", "api_key", "bearer", "basic", "oauth2_client_credentials"] = Field(
        "none", description="How Tacit signs in to the API."
    )
    credential: SecretStr | None = Field(None, description="The key or bearer token.")
    api_key_header: str | None = Field(
        None, description="Header that carries the key. Default: as the description says, else X-API-Key."
    )
    api_key_param: str | None = Field(None, description="Query parameter that carries the key, in place of a header.")
    username: str | None = Field(None, description="User for `basic`.")
    password: SecretStr | None = Field(None, description="Password for `basic`.")
    static_headers: dict[str, SecretStr] = Field({}, description="Headers sent with each request, kept as secrets.")
    timeout: Duration = Field(timedelta(seconds=60), description="Time limit of a call that states none.")
    max_response_bytes: int = Field(10 * 2**20, ge=1, description="A larger reply is an error.")

    @model_validator(mode="after")
    def _has_what_its_mode_needs(self) -> Self:
        needs = {
            "none": (),
            "api_key": ("credential",),
            "bearer": ("credential",),
            "basic": ("username", "password"),
            "oauth2_client_credentials": ("oauth2_token_url", "oauth2_client_id", "oauth2_client_secret"),
        }[self.auth_mode]
        if missing := [key for key in needs if not getattr(self, key)]:
            raise ValueError(f"auth_mode {self.auth_mode} needs {' and '.join(missing)}")
        if self.auth_mode == "none" and self.credential:
            raise ValueError("credential needs auth_mode api_key or bearer")
        return self


InstanceT = TypeVar("InstanceT", bound=Instance)


class Toolkit(Section, Generic[InstanceT]):
    enabled: bool = Field(False, description="Use these instances.")
    default: str | None = Field(None, description="The instance of calls that name none. Needed if there are several.")
    config: dict[str, Any] = Field({}, repr=False, description="Values for every instance; an instance's own win.")
    instances: dict[str, InstanceT] = Field({}, description="The connections, by name.")

    @model_validator(mode="before")
    @classmethod
    def _share_config(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or not isinstance(instances := given.get("instances"), Mapping):
            return given
        if str(given.get("enabled")).lower() in ("false", "no", "off"):
            return {**given, "instances": {}}
        shared = given["config"] if isinstance(given.get("config"), Mapping) else {}
        merged = {name: {**shared, **own} if isinstance(own, Mapping) else own for name, own in instances.items()}
        return {**given, "instances": merged}

    @model_validator(mode="after")
    def _default_is_clear(self) -> Self:
        if self.enabled and self.default and self.default not in self.instances:
            raise ValueError(f"default names no instance; choose from: {', '.join(self.instances) or 'none'}")
        return self

    @property
    def active(self) -> dict[str, InstanceT]:
        return self.instances if self.enabled else {}


class _NeedsDefault(Toolkit[InstanceT], Generic[InstanceT]):
    @model_validator(mode="after")
    def _has_default(self) -> Self:
        if len(self.active) > 1 and not self.default:
            raise ValueError(f"there are several instances, so set default to one of: {', '.join(self.instances)}")
        return self


class TrinoToolkit(_NeedsDefault[TrinoInstance]):
    pass


class PostgresToolkit(_NeedsDefault[PostgresInstance]):
    pass


class S3Toolkit(_NeedsDefault[S3Instance]):
    pass


class DataHubToolkit(_NeedsDefault[DataHubInstance]):
    pass


class ApiToolkit(Toolkit[ApiInstance]):
    pass


class ToolkitsSection(Section):
    trino: TrinoToolkit = Field(default_factory=TrinoToolkit, description="Trino coordinators.")
    postgres: PostgresToolkit = Field(default_factory=PostgresToolkit, description="Postgres databases to query.")
    s3: S3Toolkit = Field(default_factory=S3Toolkit, description="S3 and compatible stores.")
    datahub: DataHubToolkit = Field(default_factory=DataHubToolkit, description="DataHub servers to mirror.")
    api: ApiToolkit = Field(default_factory=ApiToolkit, description="HTTP APIs behind the gateway.")
    mcp: Any = inert()

    @model_validator(mode="after")
    def _sql_names_differ(self) -> Self:
        if shared := self.trino.active.keys() & self.postgres.active.keys():
            raise ValueError(f"{min(shared)} names both a trino and a postgres instance; rename one")
        return self

    def by_kind(self) -> Iterator[tuple[str, Toolkit[Any]]]:
        yield from ((kind, getattr(self, kind)) for kind in ("trino", "postgres", "s3", "datahub", "api"))
