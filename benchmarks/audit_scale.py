"""The audit listing and overview at 1,000,000 rows against 100,000, on Postgres.

python -m benchmarks.audit_scale

The rows are spread over 60 days up to now, among 25 users and 8 tools.
"""

from contextlib import ExitStack
from statistics import median

import psycopg

from benchmarks.support import deployment, seconds
from tacit.audit.rollups import Rollups
from tacit.config import load_settings
from tacit.core import build_core
from tests.support.server import ADMIN

SIZES = (100_000, 1_000_000)
REQUESTS = {
    "listing": "audit/events",
    "listing, one user": "audit/events?user_id=user-3",
    "listing, one session": "audit/events?session_id=session-77",
    "overview, 24 hours": "audit/metrics/overview",
    "overview, all time": "audit/metrics/overview?start_time=2000-01-01T00:00:00Z",
}
FILL = """
INSERT INTO audit_events (id, timestamp, duration_ms, request_id, session_id, user_id, tool_name, parameters, success,
  response_chars, request_chars, content_blocks, transport, source, enrichment_applied, enrichment_tokens_full,
  enrichment_tokens_dedup, authorized, event_kind)
SELECT lpad(n::text, 22, '0'), now() - interval '60 days' * (1 - n::float / %(rows)s), random() * 500, '1',
  'session-' || n / 20, 'user-' || n / 20 %% 25, 'tool_' || floor(random() * 8), '{"sql":"SELECT 1"}', random() > 0.05,
  2000, 100, 2, 'http', 'mcp', true, 100, 100, true, 'mcp_tool_call'
FROM generate_series(1, %(rows)s) n
"""


def fill(site, rows):
    core = build_core(load_settings(site.config_file))
    with psycopg.connect(site.config["database"]["dsn"], autocommit=True) as database:
        database.execute(FILL, {"rows": rows})
        database.execute("ANALYZE")
        # A server does this as the hours pass.
        while Rollups(core.store).advance():
            pass
        database.execute("VACUUM ANALYZE")
    core.store.close()


def main():
    with ExitStack() as stack:
        clients = []
        for rows in SIZES:
            site = stack.enter_context(deployment("postgres"))
            fill(site, rows)
            clients.append(stack.enter_context(site.serving()).client().http)
            assert clients[-1].get(f"{ADMIN}/audit/events").json()["total"] == rows
        for name, path in REQUESTS.items():
            url = f"{ADMIN}/{path}"
            rounds = [[seconds(lambda c=c, url=url: c.get(url).raise_for_status()) for c in clients] for _ in range(31)]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"{name}: {large * 1000:.1f} ms against {small * 1000:.1f} ms, {large / small:.2f} times")


if __name__ == "__main__":
    main()
