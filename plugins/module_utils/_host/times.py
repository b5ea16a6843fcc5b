"""Moments, and time limits as Slurm writes them."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from .errors import Refusal

# Year first, since 01/04/2027 is January to some and April to others.
_MOMENT = re.compile(
    r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d))"
    r"(?:(?:T| +)(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)?)?"
    r" *(?:Z|UTC|([+-])(\d\d?)(?::?([0-5]\d))?)?",
    re.ASCII | re.IGNORECASE,
)


def now() -> datetime:
    return datetime.now(timezone.utc)


def _as_iso(text: str) -> str:
    """Python reads the offset in 2027-01-04+01:00 as a time of day, and wants every number padded."""
    found = _MOMENT.fullmatch(text)
    if not found:
        return re.sub(r" ?(Z|UTC)$", "+00:00", text)
    parts = found.groups("")
    date = "-".join(part.zfill(2) for part in parts[:6] if part)
    time, offset = (":".join(part.zfill(2) for part in numbers) for numbers in (parts[6:9], parts[10:]))
    return f"{date}T{time}{parts[9] or '+'}{offset}"


def moment(text: str, option: str) -> datetime:
    """UTC, unless the text names another offset. A date alone is the midnight at which that day begins."""
    try:
        parsed = datetime.fromisoformat(_as_iso(text.strip()))
        return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc, microsecond=0).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise Refusal(f"{option} is {text[:80]!r}. Write it as 2027-01-31 or 2027-01-31T11:30:00Z.") from None


def iso(when: datetime | None) -> str | None:
    return when.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ") if when else None


def hours(start: datetime, end: datetime) -> float:
    return (end - start).total_seconds() / 3600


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
