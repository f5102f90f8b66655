"""What the harness needs to know of a study before it runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tacit.evals.runner import Exam, Runner
from tacit.evals.sites import Sites


class Study(ABC):
    """`exams` are in the order of the report. The harness may take tasks out of them before `conduct`.

    A threshold applies to the `headline` conditions, and each of `comparisons` gets a paired difference.
    """

    exams: list[Exam]
    headline: Sequence[str]
    comparisons: Sequence[tuple[str, str]]

    @abstractmethod
    def conduct(self, proctor: Runner, sites: Sites) -> None:
        """Set the world up, and make each attempt that is still pending."""
