"""What the harness needs to know of a study before it runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tacit.evals.runner import AttemptRunner, TaskSet
from tacit.evals.sites import Sites


class Study(ABC):
    """`task_sets` are in the order of the report. The harness may take tasks out of them before `conduct`.

    A threshold applies to the `headline` conditions, and each of `comparisons` gets a paired difference.
    """

    task_sets: list[TaskSet]
    headline: Sequence[str]
    comparisons: Sequence[tuple[str, str]]

    @abstractmethod
    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        """Set the world up, and make each attempt that is still pending."""
