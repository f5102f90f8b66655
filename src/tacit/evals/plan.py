"""Everything that decides what a run does. It is saved in the manifest, so it holds no secret."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, PlainSerializer, model_validator

from tacit.config.postgres_url import PostgresUrl, without_password
from tacit.evals.tasks import TaskModel

StudyName = Literal["ablation", "cold-start", "lifecycle", "knowledge-use", "graph"]
AgentName = Literal["delivery", "anthropic", "openai", "claude-code", "replay", "external"]
Profile = Literal["a0", "a1", "a2", "a3"]
Switch = Literal["passages", "deep-fetch", "suggested-edges", "warnings", "withholding"]

PROFILES: tuple[Profile, ...] = get_args(Profile)
WIKI_SIZES = (50, 500, 5000)
SWITCH_KEYS: dict[Switch, str] = {
    "passages": "search.passages",
    "deep-fetch": "fetch.deep",
    "suggested-edges": "knowledge.pages.suggested_edges",
    "warnings": "enrichment.warnings",
    "withholding": "claims.withhold",
}


class Plan(TaskModel):
    study: StudyName = "ablation"
    agent: AgentName = "delivery"
    seed: int = Field(default=1, ge=0)
    repeats: int = Field(default=1, ge=1, le=100)
    profiles: tuple[Profile, ...] = ()
    sizes: tuple[int, ...] = ()
    only: tuple[str, ...] = ()
    without: tuple[Switch, ...] = ()
    budget: int | None = Field(default=None, ge=1)
    threshold: float | None = Field(default=None, ge=0, le=1)

    tasks: Path | None = None
    facts: Path | None = None
    url: str | None = None
    home: Path | None = None
    config: Path | None = None
    data: Path | None = None
    # A saved run keeps no password.
    db: Annotated[PostgresUrl, PlainSerializer(without_password)] | None = None
    catalog: Path | None = None
    pages: Path | None = None

    model: str | None = None
    base_url: str | None = None
    recording: Path | None = None
    port: int = Field(default=0, ge=0, le=65535)
    max_cost: float | None = Field(default=None, gt=0)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if problem := self._study_problem() or self._agent_problem():
            raise ValueError(problem)
        return self

    def _given(self, *names: str) -> str:
        return ", ".join(f"--{name.replace('_', '-')}" for name in names if getattr(self, name))

    def _study_problem(self) -> str | None:
        if self.study != "ablation" and self.url:
            return f"the {self.study} study plants knowledge, so it runs in a scratch home and takes no --url"
        if self.study != "ablation" and (flags := self._given("tasks", "profiles")):
            return f"{flags} goes with the ablation study only"
        if self.study != "graph" and self.sizes:
            return "--sizes goes with the graph study only"
        if not self.tasks and (flags := self._given("facts", "url", "data", "db", "catalog", "pages")):
            return f"{flags} needs --tasks, the questions to ask"
        if self.url and (
            flags := self._given("profiles", "without", "home", "config", "data", "db", "catalog", "pages")
        ):
            return f"a running server is measured as it is, so {flags} cannot go with --url"
        if self.tasks and not self._given("url", "home", "config", "data", "db", "catalog", "pages"):
            return "--tasks needs something to ask: --data, --db, --config, --home or --url"
        return None

    def _agent_problem(self) -> str | None:
        is_api = self.agent in ("anthropic", "openai")
        if (is_api or self.agent == "claude-code") and not self.model:
            return f"--agent {self.agent} needs --model"
        if is_api and self.max_cost and (self.input_price is None or self.output_price is None):
            return "--max-cost needs --input-price and --output-price, in dollars for a million tokens"
        if not is_api and (flags := self._given("base_url", "input_price", "output_price")):
            return f"{flags} goes with --agent anthropic or openai"
        if not is_api and self.agent != "claude-code" and self.max_cost:
            return f"--agent {self.agent} reports no cost, so --max-cost cannot apply"
        if self.agent == "delivery" and self.model:
            return "delivery uses no model; choose an --agent for --model"
        if (self.agent == "replay") != bool(self.recording):
            return "--agent replay and --recording go together"
        if self.port and self.agent != "external":
            return "--port goes with --agent external"
        return None
