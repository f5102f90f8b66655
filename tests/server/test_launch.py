"""A stdio server lists its tools before its services load."""

import subprocess
import sys

HEAVY = {"boto3", "duckdb", "fastapi", "metricflow", "numpy", "psycopg", "sqlalchemy", "sqlglot"}


def test_listing_the_tools_loads_no_heavy_library():
    code = "import sys, tacit.cli.serve, tacit.server.mcp_server, tacit.tools.toolbox; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tacit.tools.metrics" in loaded
    assert not HEAVY.intersection(loaded)
