"""Dates in ISO and common regional formats."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache

_TIME_OF_DAY = re.compile(r"[T ]\d\d?:\d\d.*")
_DATE_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


@lru_cache(maxsize=4096)
def parse_date(text: str) -> datetime.date:
    """The date in `text`. Raises ValueError if it is invalid or ambiguous."""
    day = _TIME_OF_DAY.sub("", text.strip())
    with suppress(ValueError):
        return datetime.date.fromisoformat(day)
    parts = " ".join(re.findall(r"\w+", day))
    candidates = set()
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            candidates.add(datetime.datetime.strptime(parts, date_format).date())
    if len(candidates) == 1:
        return candidates.pop()
    problem = "could be " + " or ".join(map(str, sorted(candidates))) if candidates else "is not a date"
    raise ValueError(f"{text!r:.60} {problem}. Write it as YYYY-MM-DD.")
