"""`tacit doctor`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, open_app
from tacit.errors import TacitError

if TYPE_CHECKING:
    from tacit.app import App
    from tacit.query.connection import Connection
    from tacit.query.probe import Probe


def doctor(
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    token: Annotated[
        str | None, typer.Option(help="Check only what this token or API key gets, and why. `-` reads standard input.")
    ] = None,
) -> None:
    """Try the config, the store and each connection, and say how to fix what fails. Exits with 1 if anything does."""
    healthy = True
    with open_app(home, config, data, db) as app:
        for subject, probe in _probes(app) if token is None else _token_probes(app, token):
            mark = Text("ok    ", "green") if probe.ok else Text("FAIL  ", "red")
            mark = Text("warn  ", "yellow") if probe.is_warning else mark
            console.print(mark + Text(f"{subject}: {probe.detail}"))
            for line in probe.remedy.splitlines():
                console.print(f"      {line}")
            healthy &= probe.ok
    raise typer.Exit(0 if healthy else 1)


def _token_probes(app: "App", token: str) -> Iterator[tuple[str, "Probe"]]:
    from tacit.query.probe import Probe

    credential = (sys.stdin.readline() if token == "-" else token).strip().removeprefix("Bearer ")
    personas = app.core.personas
    try:
        identity = app.core.identities.verify(credential)
    except TacitError as error:
        yield "token", Probe(False, error.message, error.hint or "")
        return
    yield "token", Probe(True, f"{identity.email} ({identity.user_id}), roles: {', '.join(identity.roles) or 'none'}")
    try:
        yield "persona", Probe(True, personas.caller(identity).persona)
    except TacitError as error:
        listed = {role for persona in personas.all().values() for role in persona.roles}
        known = sorted(listed | app.core.settings.role_mapping.oidc_to_persona.keys())
        yield "persona", Probe(False, error.message, f"The roles that pick a persona: {', '.join(known) or 'none'}.")


def _probes(app: "App") -> Iterator[tuple[str, "Probe"]]:
    from tacit.query.probe import Probe, probe

    core = app.core
    yield "store", Probe(True, "Postgres" if core.store.is_postgres else f"SQLite in {core.settings.home}")
    connections = app.query.connections.all()
    for connection in connections:
        tried = probe(app.query.connections, connection)
        if connection.kind == "trino" and connection.is_embedded:
            yield from _data_files(app, connection, tried)
        else:
            yield f"{connection.kind} {connection.name}", tried
    if not connections:
        yield "connections", Probe(False, "there are none", "Pass --data FOLDER or --db URL, or enable a toolkit.")
    if core.settings.auth.oidc.enabled:
        try:
            core.identities.oidc.check()
            yield "OIDC", Probe(True, "the provider's keys can be read")
        except TacitError as error:
            yield "OIDC", Probe(False, error.message, error.hint or "")
    if core.settings.auth.api_keys.active:
        keys = [key for key in core.identities.keys.all() if not key.expired]
        if idle := [key.name for key in keys if core.identities.caller_for(key.identity.user_id) is None]:
            yield (
                "API keys",
                Probe(False, f"no persona matches {', '.join(idle[:10])}", "List their roles in a persona."),
            )
        else:
            yield "API keys", Probe(True, f"{len(keys)} live", "" if keys else "Create one with `tacit keys create`.")
    for mismatch in app.catalog.matcher.mismatches():
        yield f"catalog {mismatch.source}", Probe(not mismatch.is_total, mismatch.summary, mismatch.remedy)
    embeddings = app.index.probe_model()
    if embeddings.model is None:
        yield "embeddings", Probe(True, "switched off; search uses words alone")
    elif embeddings.problem:
        remedy = "Search uses words alone meanwhile. See memory.embedding in docs/configuration.md."
        yield "embeddings", Probe(False, embeddings.problem, remedy)
    else:
        yield "embeddings", Probe(True, f"{embeddings.model}, {embeddings.pending:,} documents waiting")
    for kind, key, problem in core.jobs.failing()[:10]:
        yield f"job {kind} {key}".strip(), Probe(False, problem, "A running server retries it.")


def _data_files(app: "App", connection: "Connection", summary: "Probe") -> Iterator[tuple[str, "Probe"]]:
    """A line for each file of a data folder, after the one for the whole."""
    from tacit.connectors.embedded.engine import EmbeddedEngine
    from tacit.query.probe import Probe

    engine = app.query.connections.engine(connection)
    reports = engine.file_reports() if isinstance(engine, EmbeddedEngine) else []
    has_failures = any(report.failed for report in reports)
    yield f"{connection.kind} {connection.name}", replace(summary, remedy="") if has_failures else summary
    for report in reports:
        yield report.file, Probe(not report.failed, report.outcome, "\n".join(report.notes))
