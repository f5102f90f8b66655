import json
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from tacit.cli.main import build_cli
from tacit.errors import TacitError
from tacit.evals.runs import Run


def tacit(*words):
    """A command in this process. A `TacitError` is raised, where `main` would print it."""
    words = list(map(str, words))
    result = CliRunner().invoke(build_cli(words), words, env={"COLUMNS": "200"})
    if isinstance(result.exception, TacitError) or not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return result


@dataclass
class Evaluation:
    exit_code: int
    output: str
    folder: Path

    @property
    def attempts(self):
        return list(Run.load(self.folder).attempts.values())

    @property
    def transcripts(self):
        return [json.loads(line) for line in (self.folder / "transcripts.jsonl").read_text().splitlines()]

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def scores(self):
        return {row["name"]: row["score"] and row["score"]["value"] for row in self.summary["conditions"]}

    def cells(self, grid, row):
        return {condition: cell["value"] for condition, cell in self.summary[grid][row].items()}


def evaluate(*words, out="run"):
    result = tacit("eval", *words, "--out", out)
    return Evaluation(result.exit_code, result.output, Path(out))


def resume(evaluation, server, *words):
    keys = ("--key", server.key("analyst"), "--admin-key", server.key("admin"))
    result = tacit("eval", "resume", evaluation.folder, *keys, *words)
    return Evaluation(result.exit_code, result.output, evaluation.folder)


def recording(episodes):
    """The flags that replay these episodes."""
    path = Path("recording.jsonl")
    path.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))
    return "--agent", "replay", "--recording", path
