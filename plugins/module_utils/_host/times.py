"""Moments, and time limits as Slurm writes them."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from .errors import Refusal


def now() -> datetime:
    return datetime.now(timezone.utc)


def moment(text: str, option: str) -> datetime:
    """UTC, unless the text names another offset."""
    try:
        parsed = datetime.fromisoformat(re.sub(r" ?(Z|UTC)$", "+00:00", text.strip()))
        return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc, microsecond=0).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise Refusal(f"{option} is {text[:80]!r}. Write it as 2027-01-31 or 2027-01-31T11:30:00Z.") from None


def iso(when: datetime | None) -> str | None:
    return when.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ") if when else None


def limit_minutes(value: object, option: str) -> int | None:
    """None is no limit. Seconds round up, as in Slurm."""
    if isinstance(value, int) and value >= 60:
        raise Refusal(
            f"{option} is the number {value}, which is also what YAML makes of a time such as 8:00:00. "
            f'Put it in quotes: "8:00:00", or "{value}" for minutes.'
        )
    text = str(value).strip()
    if text.upper() in ("INFINITE", "UNLIMITED", "NONE"):
        return None
    found = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,7}(?::[0-9]{1,2}){0,2})", text)
    if not found:
        raise Refusal(f'{option} is {text[:80]!r}. Write it as Slurm does: "90", "8:00:00", "2-12" or UNLIMITED.')
    parts = [int(part) for part in found[2].split(":")]
    # Without days, the first of fewer than three numbers is minutes.
    hours, minutes, seconds = [*([] if found[1] or len(parts) == 3 else [0]), *parts, 0, 0][:3]
    return (int(found[1] or 0) * 24 + hours) * 60 + minutes - (-seconds // 60)


def limit_text(minutes: int | None) -> str:
    if minutes is None:
        return "UNLIMITED"
    days, rest = divmod(minutes, 24 * 60)
    return f"{days}-{rest // 60:02}:{rest % 60:02}:00".removeprefix("0-")
