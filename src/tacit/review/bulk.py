"""Applies several facts, each as its own changeset and only as it was previewed."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from tacit.access.caller import Caller
from tacit.errors import Conflict, TacitError
from tacit.memory.model import Fact
from tacit.review.decisions import in_bulk
from tacit.review.promotion import Promotion
from tacit.review.publisher import rivals_among
from tacit.review.services import ReviewServices
from tacit.review.state import facts_only


def apply_each(
    review: ReviewServices, caller: Caller, states: Mapping[str, str], propose: Callable[[str], Promotion], source: str
) -> dict[str, TacitError]:
    """`states` has each fact's previewed state, by id. Returns the refusals."""
    facts: list[Fact] = []
    current: dict[str, str] = {}

    def check(id_: str) -> None:
        current[id_] = review.promoter.preview(caller, replace(propose(id_), state=states[id_])).state
        facts.append(review.reviewers.insight(caller, id_))

    def apply(id_: str) -> None:
        # The facts before it may have added to the same description, but none may change what this one retires.
        review.promoter.apply(caller, replace(propose(id_), state=facts_only(current[id_])), source=source)

    refusals = in_bulk(states, check)
    for id_, rival in rivals_among(facts).items():
        refusals[id_] = Conflict(f"Two of them define {rival.latest.term!r}: apply one.")
    return refusals | in_bulk((id_ for id_ in states if id_ not in refusals), apply)
