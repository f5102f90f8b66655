"""How `tacit review` prints."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import ndiff
from typing import TYPE_CHECKING

from tacit.cli.common import console
from tacit.text.output import clip, compact_json

if TYPE_CHECKING:
    from tacit.memory.model import FactHistory
    from tacit.review.changesets import Changeset
    from tacit.review.evidence import DraftEvidence
    from tacit.review.insights import Insight
    from tacit.review.neighbours import Neighbour
    from tacit.review.promotion import Applied

# A capture could otherwise move the cursor, and hide part of itself from its reviewer.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DIFF_STYLES = {"+": "green", "-": "red", " ": "dim"}


def _say(text: str, style: str | None = None) -> None:
    console.print(_CONTROLS.sub("\ufffd", text), style=style)


def queue(found: Sequence[Insight], total: int) -> None:
    if not found:
        _say("Nothing to review. What agents save with memory_capture appears here.")
        return
    for each in found:
        fact = each.fact
        flags = {
            "check fails": each.standing and each.standing.refuted,
            "conflict": each.has_conflict,
            "unconfirmed": fact.latest.unconfirmed.parts,
            "stale": fact.stale_reason,
        }
        marks = "".join(f"  [{name}]" for name, raised in flags.items() if raised)
        _say(f"{fact.id}  {fact.status}  {fact.author_email}  {fact.created_at:%Y-%m-%d}{marks}", "bold")
        text = " ".join(fact.latest.content.split())
        _say(f"  {clip(text, 200)}")
        if each.evidence:
            for definition in fact.latest.stated.definition:
                _say(f"  On {definition.table}: {definition.instruction}", "cyan")
            _evidence(each.evidence, "  ")
        for old in each.conflicts.retires:
            _say(f"  Would retire: {clip((old.published or old.latest).content, 200)}", "yellow")
        _neighbours(each.neighbours, "  ")
    _say(f"{len(found)} of {total}. Next: tacit review show ID", "dim")


def _evidence(evidence: DraftEvidence, indent: str = "") -> None:
    if evidence.text:
        _say(f"{indent}From this {evidence.kind}: {evidence.text}", "dim")
    if evidence.effect:
        _say(f"{indent}Effect: {evidence.effect}")
    if evidence.change:
        _say(indent + evidence.change, "yellow")


def insight(shown: Insight, history: FactHistory) -> None:
    fact = shown.fact
    _say(f"{fact.id}  {fact.status}  {fact.latest.kind}  {fact.latest.term}".rstrip(), "bold")
    _say(f"\n{fact.latest.content}\n")
    if fact.has_pending_edit and fact.published:
        _say(f"Applied now: {fact.published.content}", "yellow")
    for link in shown.links:
        _say(f"Filed on: {link.urn} ({link.reason or link.origin})")
    if shown.evidence:
        _evidence(shown.evidence)
    for call in fact.calls:
        _say(f"From: mcp:call:{call}")
    if shown.standing:
        check = ", ".join(
            f"{key} {value}" for key, value in shown.standing.for_review().items() if key != "current_value"
        )
        _say(f"Check: {check}", "red" if shown.standing.refuted else None)
    if fact.stale_reason:
        _say(f"Stale: {fact.stale_reason}", "yellow")
    for part, value in fact.latest.stated.to_json().items():
        _say(f"Stated {part}: {compact_json(value)}")
    for part, value in fact.latest.unconfirmed.to_json().items():
        _say(f"Withheld until you edit, --keep or --drop it, {part}: {compact_json(value)}", "yellow")
    for old in shown.conflicts.retires:
        _say(f"Would retire {old.id}: {(old.published or old.latest).content}", "yellow")
    _neighbours(shown.neighbours)
    _say(f"State: {shown.state}", "dim")
    for event in history.events:
        detail = "".join(f"  {key}: {value}" for key, value in event.detail.items())
        _say(f"{event.at:%Y-%m-%d %H:%M}  {event.name} by {event.actor}{detail}", "dim")


def preview(result: Applied) -> None:
    _differences(result)
    _say(f"Nothing was changed. To apply exactly this, add: --state {result.state}")


def _differences(result: Applied) -> None:
    for difference in result.differences:
        _say(f"{difference.target}  {difference.part}", "bold")
        for line in ndiff(_lines(difference.before), _lines(difference.after)):
            if line[0] in _DIFF_STYLES:
                _say(line, _DIFF_STYLES[line[0]])
    for fact in result.retired:
        _say(f"Retires {fact.id}: {(fact.shared or fact.latest).content}")
    _neighbours(result.rivals)
    if result.unconfirmed:
        _say(f"Withheld until confirmed: {', '.join(result.unconfirmed)}.", "yellow")
    for fact in result.doubts:
        _say(f"May contradict {fact.id}, which stays. To take that out: tacit review retract {fact.id[:8]}", "yellow")


def applied(result: Applied) -> None:
    _differences(result)
    id_ = result.changeset.id
    done = "Already applied" if result.repeated else "Applied"
    _say(f"{done} as changeset {id_}. Undo: tacit review rollback {id_[:8]}")
    if result.delivery and result.delivery.state in ("waiting", "refused"):
        _say(f"DataHub: {result.delivery.state}. {result.delivery.reason}", "yellow")


def applied_in_bulk(total: int, refusals: Mapping[str, Exception]) -> None:
    for id_, refusal in refusals.items():
        _say(f"{id_}: {refusal}", "yellow")
    _say(f"Applied {total - len(refusals)} of {total}, each as its own changeset.")


def changesets(found: Sequence[Changeset], total: int) -> None:
    for each in found:
        state = ("  [rolled back]" if each.rolled_back else "") + ("  [override]" if each.override else "")
        _say(f"{each.id}  {each.created_at:%Y-%m-%d}  {each.applied_by}  {each.change_type}  {each.target_urn}{state}")
    _say(f"{len(found)} of {total}." if found else "Nothing has been applied yet.", "dim")


def _neighbours(found: Sequence[Neighbour], indent: str = "") -> None:
    for each in found:
        label, style = ("Also defined by", "yellow") if each.defines_term else ("Near", "dim")
        _say(f"{indent}{label} {each.title or each.reference}: {each.text}", style)


def _lines(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else str(value).splitlines()
