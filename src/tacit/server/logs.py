"""Logs and traces. Logs go to standard error, since on stdio standard output is the protocol's."""

import json
import logging
from datetime import UTC, datetime

from tacit import __version__
from tacit.audit.event import AuditEvent
from tacit.clock import rfc3339
from tacit.config import Settings

_calls = logging.getLogger("tacit.calls")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": rfc3339(datetime.fromtimestamp(record.created, UTC), precise=True),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))


def configure_observability(settings: Settings) -> None:
    section = settings.observability
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JsonLines() if section.log_format == "json" else text)
    # Libraries stay at warning: their debug lines hold requests, credentials included.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("tacit").setLevel(section.log_level.upper())
    if section.otlp_endpoint:
        _export_traces(section.otlp_endpoint, settings.server.name)


def log_call(event: AuditEvent) -> None:
    outcome = event.error_code or "ok"
    fields = {"call_id": event.id, "user_id": event.user_id, "outcome": outcome, "duration_ms": event.duration_ms}
    _calls.debug("%r %s in %d ms", event.tool_name, outcome, event.duration_ms, extra={"fields": fields})


def _export_traces(endpoint: str, service: str) -> None:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": service, "service.version": __version__}))
    exporter = OTLPSpanExporter(endpoint.removesuffix("/v1/traces") + "/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
