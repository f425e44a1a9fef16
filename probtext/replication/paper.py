"""The figures that Lehmann and Shawe-Taylor (2006) published."""

import csv
from dataclasses import dataclass
from importlib.resources import files

STORY_COUNT = 23_360
FOLD_COUNT = 5


@dataclass(frozen=True)
class PublishedScore:
    f1: float
    sd: float


def _read_rows(name: str) -> list[dict[str, str]]:
    text = (files("probtext.replication") / "published" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


TOPIC_NAMES = {row["topic"]: row["name"] for row in _read_rows("table1.csv")}
TOPIC_COUNTS = {row["topic"]: int(row["stories"]) for row in _read_rows("table1.csv")}
TABLE2 = {
    (row["kernel"], row["topic"]): PublishedScore(float(row["f1"]), float(row["sd"]))
    for row in _read_rows("table2.csv")
}
TOPICS = list(TOPIC_COUNTS)
KERNELS = list(dict.fromkeys(kernel for kernel, _ in TABLE2))
# Among RCV1 stories of all subjects, these are about as frequent as `TOPICS` are within ECAT, in that order.
STAND_IN_TOPICS = ["M13", "C15", "E21", "C33", "CCAT", "E41", "ECAT", "GCAT", "C17"]
_COUNT_TOLERANCE = 0.1  # RCV1-v2 corrected some topic codes


def describe_relation(document_count: int, topic_counts: dict[str, int]) -> str:
    """One sentence on whether a corpus is the paper's."""
    ratios = [count / TOPIC_COUNTS[topic] for topic, count in topic_counts.items() if topic in TOPIC_COUNTS]
    if document_count == STORY_COUNT and ratios and all(abs(r - 1) <= _COUNT_TOLERANCE for r in ratios):
        return "By size and topic counts these may be the paper's stories; it lists no ids."
    return f"These are not the paper's own {STORY_COUNT:,} stories."
