"""The Claude Code CLI, with none of its own tools or settings, connected to the attempt through a relay."""

import json
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tacit.errors import ConfigError
from tacit.evals.agents.base import Agent, AttemptContext, CapReached, ProviderFailure
from tacit.evals.agents.relay import Relay
from tacit.evals.plan import Plan

_TIMEOUT_SECONDS = 900
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeCode(Agent):
    def __init__(self, plan: Plan) -> None:
        if not (program := shutil.which("claude")):
            raise ConfigError("There is no `claude` command on the PATH.", hint="Install Claude Code and sign in.")
        self._program = program
        self._model = plan.model or ""
        version = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        self.client = f"claude-code {version.partition(' ')[0].strip()}"

    def answer(self, context: AttemptContext) -> str:
        toolbox = context.toolbox
        with closing(Relay(lambda: toolbox.tools, toolbox.call, toolbox.instructions)) as relay:
            result = self._run(context, relay.url)
        usage = result.get("usage", {})
        read = sum(usage.get(name, 0) for name in _INPUT_COUNTS)
        context.meter.add(read, usage.get("output_tokens", 0), result.get("total_cost_usd", 0.0))
        if result.get("subtype") == "error_max_budget_usd":
            raise CapReached
        if result.get("is_error"):
            raise ProviderFailure(str(result.get("result") or result.get("subtype"))[:300])
        return str(result.get("result", ""))

    def _run(self, context: AttemptContext, url: str) -> dict[str, Any]:
        options = {
            "--model": self._model,
            "--output-format": "stream-json",
            "--mcp-config": "servers.json",
            "--tools": "",
            "--allowedTools": "mcp__tacit",
            "--setting-sources": "",
            "--append-system-prompt": context.briefing,
        }
        if context.meter.allowance is not None:
            options["--max-budget-usd"] = f"{context.meter.allowance:.6f}"
        command = [self._program, "--print", "--verbose", "--strict-mcp-config", "--no-session-persistence"]
        command += [word for option in options.items() for word in option]
        # An empty folder, so that no project's instructions or files reach the model.
        with tempfile.TemporaryDirectory() as folder:
            servers = {"mcpServers": {"tacit": {"type": "http", "url": url}}}
            Path(folder, "servers.json").write_text(json.dumps(servers), encoding="utf-8")
            try:
                done = subprocess.run(
                    command,
                    input=context.task.prompt,
                    cwd=folder,
                    capture_output=True,
                    encoding="utf-8",
                    timeout=_TIMEOUT_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired as error:
                raise ProviderFailure(f"Claude Code gave no answer in {_TIMEOUT_SECONDS} seconds.") from error
        return _result(done, context)


def _result(done: subprocess.CompletedProcess[str], context: AttemptContext) -> dict[str, Any]:
    for line in done.stdout.split("\n"):
        event: dict[str, Any] = json.loads(line) if line.startswith("{") and line.endswith("}") else {}
        if event.get("subtype") == "init" and any(one["status"] != "connected" for one in event["mcp_servers"]):
            raise ProviderFailure("Claude Code did not connect to the tools.")
        if event.get("type") == "assistant":
            context.remarks += [block["text"] for block in event["message"]["content"] if block["type"] == "text"]
        if event.get("type") == "result":
            return event
    raise ProviderFailure(f"Claude Code ended with code {done.returncode} and no result: {done.stderr[-300:]}")
