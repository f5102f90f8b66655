"""Sections about the server itself: where it listens, its store, its gates and its audit."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from tacit.config.base import ConfigPath, Duration, Section, inert

LOOPBACK = "127.0.0.1"


def split_address(address: str) -> tuple[str, int]:
    """The host, which may be empty, and the port."""
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) <= 65535):
        raise ValueError("expected host:port or :port, with a port up to 65535")
    return host.strip("[]"), int(port)


def _address(address: str) -> str:
    split_address(address)
    return address


def _url(url: str) -> str:
    if url and not url.startswith(("https://", "http://")):
        raise ValueError("expected a URL that starts with https:// or http://")
    return url.rstrip("/")


class TlsSection(Section):
    enabled: bool = Field(False, description="Serve HTTPS.")
    cert_file: ConfigPath | None = Field(None, description="The certificate chain, in PEM.")
    key_file: ConfigPath | None = Field(None, description="Its private key.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.enabled and not all(path and path.is_file() for path in (self.cert_file, self.key_file)):
            raise ValueError("TLS needs `cert_file` and `key_file`, both existing files")
        return self


class ShutdownSection(Section):
    grace_period: Duration = Field(timedelta(seconds=25), description="How long running calls may take to finish.")
    pre_shutdown_delay: Duration | None = Field(
        None, description="How long `/readyz` fails before the port closes. 2s off loopback, else none."
    )


class ServerSection(Section):
    name: str = Field("tacit", description="The name that clients see.")
    version: str = Field("", description="The version that `platform_info` reports. Defaults to Tacit's.")
    description: str = Field("", description="What this deployment holds, for agents.")
    tags: list[str] = Field([], description="Reported by `platform_info`.")
    agent_instructions: str = Field("", description="Your own instructions, added to Tacit's in `platform_info`.")
    transport: Literal["http", "stdio", "sse"] = Field("http", description="`sse` is served as `http`.")
    address: Annotated[str, AfterValidator(_address)] = Field(
        f"{LOOPBACK}:8080", description="Where to listen. `:8080` is every interface with auth on, else loopback."
    )
    public_url: Annotated[str, AfterValidator(_url)] = Field(
        "", description="The address that people use, when a proxy stands in front. Its host is allowed."
    )
    allowed_hosts: list[str] = Field([], description="More names accepted in `Host` and `Origin`; globs allowed.")
    max_result_chars: int = Field(60_000, ge=4_000, description="No tool result is longer, context included.")
    max_request_bytes: int = Field(16 * 1024 * 1024, ge=1024, description="Larger request bodies get 413.")
    tls: TlsSection = Field(default_factory=TlsSection)
    shutdown: ShutdownSection = Field(default_factory=ShutdownSection)
    prompts: Any = inert()
    streamable: Any = inert()


class DatabaseSection(Section):
    dsn: SecretStr | None = Field(None, description="A Postgres address. Without one, state is SQLite in the home.")
    max_open_conns: int = Field(25, ge=4, description="Postgres connections per process.")


class SecretsSection(Section):
    key: SecretStr | None = Field(
        None, description="Encrypts stored secrets; give every replica the same. Defaults to `secret.key` in the home."
    )


class AdminSection(Section):
    enabled: bool = Field(True, description="Serve the admin API.")
    persona: str = Field("admin", description="The persona that may use it.")
    path_prefix: str = Field("/api/v1/admin", pattern=r"^(/[\w.~-]+)+$", description="Where it is served.")


class AuditSection(Section):
    log_parameters: bool = Field(True, description="Keep each call's arguments.")
    redact_keys: list[str] = Field([], description="Arguments, in any case and at any depth, stored as `[REDACTED]`.")
    retention_days: int = Field(90, ge=0, le=36500, description="Older rows are deleted; 0 keeps them all.")
    delivery: Literal["sync", "async"] = Field("sync", description="Either way, the row is stored before the reply.")
    enabled: bool = inert(True)
    log_tool_calls: bool = inert(True)


class HandlesSection(Section):
    enabled: bool = Field(True, description="Issue session handles.")
    ttl: Duration = Field(timedelta(hours=8), description="How long an unused handle lasts.")
    require: bool = Field(False, description="Refuse a caller who has no live handle, until `platform_info`.")


class SessionsSection(Section):
    ttl: Duration = Field(timedelta(minutes=30), description="Idle time after which the search gate closes again.")
    handles: HandlesSection = Field(default_factory=HandlesSection)
    store: Literal["memory", "database"] = inert("database")
    cleanup_interval: Duration = Field(timedelta(hours=1), description="How often lapsed handles are deleted.")


class PurposeSection(Section):
    enabled: bool = Field(True, description="Offer a `purpose` argument, which is audited.")
    require: bool = Field(False, description="Refuse a call that sends a handle and no purpose.")
    tools: list[str] = Field(
        [
            "search",
            "fetch",
            "trino_query",
            "trino_execute",
            "trino_describe_table",
            "sql_query",
            "sql_describe_table",
            "datahub_get_*",
            "s3_get_object",
            "s3_list_objects",
            "api_invoke_endpoint",
        ],
        description="Tools that list it: globs, or `kind:<kind>`.",
    )


class WorkflowSection(Section):
    require_search: bool = Field(True, description="Refuse queries until the user has searched (a2 and a3).")
    discovery_tools: list[str] = Field(
        ["search", "datahub_browse", "datahub_get_*", "memory_curate"], description="Tools that open the gate."
    )
    query_tools: list[str] = Field(["trino_query", "trino_execute", "sql_query"], description="Tools behind it.")


class RateLimitSection(Section):
    enabled: bool | None = Field(None, description="Limit each user's calls, per replica. On when auth is.")
    requests_per_minute: int = Field(240, ge=1, description="The steady rate.")
    burst: int = Field(60, ge=1, description="Calls allowed at once.")
    exempt_tools: list[str] = Field([], description="Globs. `platform_info` is always exempt.")


class ToolsSection(Section):
    allow: list[str] = Field([], description="If set, only these tools exist, for everyone.")
    deny: list[str] = Field([], description="Tools that exist for no one.")
    description_overrides: dict[str, str] = Field({}, description="Tool name to the description that agents see.")


class PortalSection(Section):
    enabled: bool = Field(True, description="Serve the portal at `/portal`.")
    session_ttl: Duration = Field(timedelta(hours=12), description="How long a sign-in lasts.")


class ObservabilitySection(Section):
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="Logs go to standard error.")
    log_format: Literal["text", "json"] = Field("text", description="`json` writes one object a line.")
    otlp_endpoint: Annotated[str, AfterValidator(_url)] = Field(
        "", description="An OTLP/HTTP collector for traces. None are sent without it."
    )
