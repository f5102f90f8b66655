"""Tacit. The Python modules are internal: the tools, routes, commands and config keys are the interface."""

import os

__version__ = "0.1.0"

# Dependencies read these when they are imported, so they are set before anything else.
os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
