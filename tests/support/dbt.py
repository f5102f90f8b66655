"""Runs dbt, which lives in a venv of its own."""

import os
import shutil
import subprocess

from tests.conftest import missing
from tests.support import services


def parse_project(source, folder):
    """The manifest that dbt writes for a copy of the project."""
    dbt = shutil.which(services.ROOT / "dbt/bin/dbt") or missing("dbt")
    project = shutil.copytree(source, folder / "project")
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "HOME": str(project)}
    done = subprocess.run([dbt, "parse"], cwd=project, env=os.environ | quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return project / "target" / "manifest.json"
