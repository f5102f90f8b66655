"""Time, always in UTC."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def rfc3339(moment: datetime, *, precise: bool = False) -> str:
    """Whole seconds unless `precise`, since agents pay for every character."""
    text = moment.astimezone(UTC).isoformat(timespec="microseconds" if precise else "seconds")
    return text.replace("+00:00", "Z")
