"""A tool call as a transport hands it to the pipeline."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tacit.access.caller import Identity
from tacit.cancellation import Cancellation
from tacit.config import Profile
from tacit.text.output import json_size


@dataclass(frozen=True)
class ToolRequest:
    identity: Identity
    tool: str
    arguments: Mapping[str, Any]
    transport: str = "http"
    source: str = "mcp"
    request_id: str = ""
    # Runs the call under a lower profile than the server's.
    profile: Profile | None = None
    arrived: float = field(default_factory=time.perf_counter)
    cancellation: Cancellation = field(default_factory=Cancellation)
    progress: Callable[[float, float | None, str], None] = lambda done, total, message: None

    @property
    def from_agent(self) -> bool:
        """A person's calls, such as the playground's, have no part in their agent's session or search gate."""
        return self.source == "mcp"

    @property
    def size(self) -> int:
        return json_size(self.arguments)
