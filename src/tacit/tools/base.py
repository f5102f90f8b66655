"""What a tool is: arguments in, a result out. The pipeline does everything around that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict

from tacit.access.caller import Caller
from tacit.audit.event import Finding
from tacit.cancellation import Cancellation
from tacit.enrichment.subject import Subject
from tacit.text.output import compact_json
from tacit.tools.schema import Schema, input_schema

ToolKind = Literal["platform", "search", "trino", "postgres", "s3", "datahub", "api", "memory", "knowledge"]


class Arguments(BaseModel):
    """A tool's arguments. The pipeline adds `session_id` and `purpose`, so no tool declares them."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


@dataclass
class Call:
    """The call in progress. `id` is its audit row's; `budget` is how many characters its own result may take."""

    id: str
    caller: Caller
    session_id: str = ""
    budget: int = 60_000
    cancellation: Cancellation = field(default_factory=Cancellation)
    # Takes what is done, the total if known, and a message.
    progress: Callable[[float, float | None, str], None] = lambda done, total, message: None
    # For the audit row, also of a call that fails: set it as soon as it is known.
    connection: str | None = None
    resolved: list[str] = field(default_factory=list)

    def note_resolved(self, how: str) -> None:
        """Tells the agent, under the result's `resolved` key, how a near miss was read."""
        self.resolved.append(how)


@dataclass(frozen=True)
class Pageable:
    """How to shorten a result that is over budget.

    `first(n)` gives the data with only the first n of its `count` items, saying what is left out and how to get it.
    """

    count: int
    first: Callable[[int], dict[str, Any]]


@dataclass(frozen=True)
class Result:
    """`data` is the structured result, in JSON types only. The first text block is `render(data)`."""

    data: dict[str, Any]
    render: Callable[[dict[str, Any]], str] = compact_json
    subject: Subject | None = None
    pageable: Pageable | None = None
    # References of the knowledge delivered: pages, facts (also those placed on a page or table), definitions.
    served: Sequence[str] = ()
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class ToolSchema:
    """All that is known of a tool without running it. `tool` explains the fields; the settings decide the last two."""

    name: str
    kind: ToolKind
    description: str
    arguments: type[Arguments]
    read_only: bool
    destructive: bool
    aliases: Mapping[str, str]
    private: Sequence[str]
    writes_backend: Callable[[Any], bool] | None
    listed: str | None
    takes_session: bool = False
    takes_purpose: bool = False

    @cached_property
    def own_input(self) -> Schema:
        """The JSON Schema of `arguments`."""
        return input_schema(self.arguments)

    @cached_property
    def listed_input(self) -> Schema:
        """With the arguments that the pipeline takes off."""
        shared = [name for name, on in (("purpose", self.takes_purpose), ("session_id", self.takes_session)) if on]
        properties = self.own_input["properties"] | {name: {"type": "string"} for name in shared}
        return self.own_input | {"properties": properties}


@dataclass(frozen=True)
class Tool:
    """`handler` is given the call and its validated arguments."""

    schema: ToolSchema
    handler: Callable[[Call, Any], Result]


@dataclass(frozen=True)
class Prompt:
    """An MCP prompt, offered to whoever may use its `tool`."""

    name: str
    tool: str
    description: str
    text: str


_Method = TypeVar("_Method", bound=Callable[..., Result])


def tool(
    name: str,
    kind: ToolKind,
    description: str,
    *,
    read_only: bool = True,
    destructive: bool = False,
    aliases: Mapping[str, str] | None = None,
    private: Sequence[str] = (),
    writes_backend: Callable[[Any], bool] | None = None,
    listed: str | None = None,
) -> Callable[[_Method], _Method]:
    """Declares a method `(self, call: Call, args: SomeArguments) -> Result` as a tool.

    - `aliases`: other names that agents use for an argument, as {other: real}. Changes of case, camelCase and a
      missing plural are resolved without being listed.
    - `private`: arguments whose text stays out of the audit.
    - `writes_backend(args)`: whether this call may change a backend, so that its audit row is written before it runs.
    - `listed`: the name of a static method `(settings) -> bool` of the family; when false the tool does not exist.
    """

    def declare(method: _Method) -> _Method:
        vars(method)["tool_schema"] = ToolSchema(
            name=name,
            kind=kind,
            description=description,
            arguments=get_type_hints(method)["args"],
            read_only=read_only,
            destructive=destructive,
            aliases=aliases or {},
            private=private,
            writes_backend=writes_backend,
            listed=listed,
        )
        return method

    return declare


def tools_of(family: type) -> list[tuple[ToolSchema, Callable[..., Result]]]:
    """Each tool that the class declares, with its unbound method."""
    return [(member.tool_schema, member) for member in vars(family).values() if hasattr(member, "tool_schema")]
