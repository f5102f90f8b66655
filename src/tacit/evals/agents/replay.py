"""Sends recorded calls again, to see what today's server gives back for them."""

from collections import defaultdict
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from tacit.errors import InvalidArguments
from tacit.evals.agents.base import Agent, AttemptContext
from tacit.evals.task_files import describe, json_lines
from tacit.evals.tasks import Step, Task, TaskModel


class Episode(TaskModel):
    """A line of a recording, such as a run's transcripts. With no `arm` it is played under every condition."""

    model_config = ConfigDict(extra="ignore")

    task: str
    arm: str | None = None
    calls: tuple[Step, ...] = ()
    reply: str | None = None
    lost: str | None = None


class Replay(Agent):
    def __init__(self, recording: Path) -> None:
        self.client = f"replay of {recording.name}"
        self._episodes: defaultdict[tuple[str, str | None], list[Episode]] = defaultdict(list)
        for place, line in json_lines(recording):
            try:
                episode = Episode.model_validate(line)
            except ValidationError as error:
                hint = "Each line has a task, its calls (tool, args) and, if there was one, the reply."
                raise InvalidArguments(f"{recording}, {place}: {describe(error)}.", hint=hint) from error
            if not episode.lost:
                self._episodes[episode.task, episode.arm].append(episode)

    def covers(self, task: Task, condition: str) -> bool:
        return bool(self._recorded(task, condition))

    def answer(self, context: AttemptContext) -> str | None:
        episodes = self._recorded(context.task, context.condition)
        episode = episodes[context.repeat % len(episodes)]
        for step in episode.calls:
            context.toolbox.call(step.tool, step.args)
        return episode.reply

    def _recorded(self, task: Task, condition: str) -> list[Episode]:
        return self._episodes.get((task.id, condition)) or self._episodes.get((task.id, None), [])
