"""This process's metrics. No label holds text that a caller chose."""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from tacit.audit.event import AuditEvent
from tacit.store.jobs import Jobs

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 300)


class Prometheus:
    media_type = CONTENT_TYPE_LATEST

    def __init__(self, jobs: Jobs) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter("tacit_tool_calls", "Tool calls by outcome.", ["tool", "outcome"], registry=registry)
        self._seconds = Histogram(
            "tacit_tool_call_seconds", "How long tool calls take.", ["tool"], buckets=_SECONDS, registry=registry
        )
        self._warnings = Counter("tacit_warnings", "Warnings put on results.", ["code"], registry=registry)
        failing = Gauge("tacit_jobs_failing", "Background jobs that are waiting to be retried.", registry=registry)
        failing.set_function(lambda: len(jobs.failing()))

    def observe(self, event: AuditEvent) -> None:
        tool = event.tool_name if event.toolkit_kind else "unknown"
        self._calls.labels(tool, event.error_code or "ok").inc()
        self._seconds.labels(tool).observe(event.duration_ms / 1000)
        for finding in event.findings or ():
            if finding.kind == "warning":
                self._warnings.labels(finding.subject).inc()

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
