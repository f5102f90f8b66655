"""Every tool that this deployment has. It is built from the settings alone, before any service."""

from dataclasses import dataclass
from functools import cached_property

from tacit.access.caller import Caller, matches
from tacit.config import Settings
from tacit.tools.api import ApiTools
from tacit.tools.base import ToolSpec, specs_of
from tacit.tools.datahub import DataHubTools
from tacit.tools.fetch import FetchTools
from tacit.tools.memory import MemoryTools
from tacit.tools.platform import PlatformTools
from tacit.tools.review import ReviewTools
from tacit.tools.s3 import S3Tools
from tacit.tools.schema import Schema, input_schema
from tacit.tools.search import SearchTools
from tacit.tools.trino import TrinoTools

FAMILIES = (
    PlatformTools,
    SearchTools,
    FetchTools,
    TrinoTools,
    S3Tools,
    DataHubTools,
    ApiTools,
    MemoryTools,
    ReviewTools,
)


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    family: type
    description: str
    takes_session: bool
    takes_purpose: bool

    @cached_property
    def own_schema(self) -> Schema:
        return input_schema(self.spec.arguments)

    @cached_property
    def listed_schema(self) -> Schema:
        """With the arguments that the pipeline takes off."""
        shared = [name for name, on in (("purpose", self.takes_purpose), ("session_id", self.takes_session)) if on]
        properties = self.own_schema["properties"] | {name: {"type": "string"} for name in shared}
        return self.own_schema | {"properties": properties}


class Toolbox:
    def __init__(self, settings: Settings) -> None:
        descriptions = _description_overrides(settings)
        purpose = settings.purpose
        self.tools = {
            spec.name: Tool(
                spec,
                family,
                descriptions.get(spec.name, spec.description),
                takes_session=settings.sessions.handles.enabled and spec.name != "platform_info",
                takes_purpose=purpose.enabled
                and (matches(purpose.tools, spec.name) or f"kind:{spec.kind}" in purpose.tools),
            )
            for family in FAMILIES
            for spec in specs_of(family)
            if spec.listed is None or getattr(family, spec.listed)(settings)
        }

    def visible(self, caller: Caller) -> list[Tool]:
        return [tool for name, tool in self.tools.items() if caller.allows_tool(name)]


def _description_overrides(settings: Settings) -> dict[str, str]:
    toolkits = settings.toolkits
    overrides: dict[str, str] = {}
    for toolkit in (toolkits.trino, toolkits.s3, toolkits.datahub):
        for instance in toolkit.instances.values():
            overrides |= instance.descriptions
    return overrides | settings.tools.description_overrides
