"""What a check found, and how a claim stands with a given reader."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from tacit.claims.check import Check
from tacit.clock import rfc3339
from tacit.errors import ToolCall

CLAIM_CHANGED = "claim.changed"
"""Published under the claim's reference when it is refuted or holds again."""


class Verdict(StrEnum):
    HOLDS = "holds"
    REFUTED = "refuted"
    UNVERIFIED = "unverified"


@dataclass(frozen=True)
class CheckOutcome:
    """One run of a check. `reason` says why an unverified one could not run."""

    verdict: Verdict
    observed: Any = None
    reason: str = ""


@dataclass(frozen=True)
class ClaimStatus:
    """A claim's state for one reader.

    `refuted` is the last conclusive answer: it outlasts runs that could not reach the source.
    `check` and `outcome` details are present only if the reader may make the check's call.
    """

    verdict: Verdict
    refuted: bool
    withheld: bool
    checked_at: datetime | None
    held_at: datetime | None
    check: Check | None = None
    observed: Any = None
    reason: str = ""

    @property
    def call(self) -> ToolCall | None:
        """The call that gives the current value."""
        return self.check.call if self.check else None

    @property
    def notice(self) -> str:
        """One sentence to deliver beside the claim, or in its place when it is withheld."""
        held = f"last held {rfc3339(self.held_at)}" if self.held_at else "never held"
        if self.verdict is Verdict.HOLDS:
            return f"Checked: {held}."
        if not self.refuted:
            return f"Unverified: its check could not run ({held})."
        lead = "Withheld: this claim" if self.withheld else "Refuted: this claim"
        remedy = f" For the current value call {self.check.describe()}." if self.check else ""
        return f"{lead} failed its check ({held}).{remedy}"

    def to_json(self) -> dict[str, Any]:
        """For agents: never the claimed figure, which a weak model would repeat."""
        result: dict[str, Any] = {"status": self.verdict.value}
        if self.withheld:
            result["withheld"] = True
        if self.held_at:
            result["last_held_at"] = rfc3339(self.held_at)
        if self.verdict is not Verdict.HOLDS and self.call:
            result["current_value"] = {"tool": self.call.tool, "arguments": self.call.arguments}
        return result

    def for_review(self) -> dict[str, Any]:
        """For the author at capture and for reviewers: claimed and observed side by side."""
        result = self.to_json()
        if self.checked_at:
            result["checked_at"] = rfc3339(self.checked_at)
        if self.check:
            result["claimed"] = self.check.expect.claimed
            if self.verdict is not Verdict.UNVERIFIED:
                result["observed"] = self.observed
        if self.reason:
            result["reason"] = self.reason
        return result
