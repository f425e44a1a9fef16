"""Which runs are replications of the paper, and on which topics."""

from dataclasses import dataclass

from probtext.experiment.manifest import KernelRecord
from probtext.experiment.settings import ALL
from probtext.replication import paper
from probtext.report.summary import Summary


@dataclass(frozen=True)
class Replication:
    summary: Summary
    topics: list[str]  # the paper's nine or their stand-ins; the run may lack some of the former

    @property
    def has_stand_ins(self) -> bool:
        return self.topics != paper.TOPICS

    @property
    def description(self) -> str:
        return self.summary.corpus_description + ", with other topics than the paper's" * self.has_stand_ins

    @property
    def relation(self) -> str:
        """How the corpus and the topics relate to the paper's."""
        if not self.has_stand_ins:
            return paper.describe_relation(self.summary.corpus.documents, self.summary.corpus.topic_counts)
        return (
            f"These are not the paper's topics: {', '.join(self.topics)} stand in for "
            f"{', '.join(paper.TOPICS)}, in that order."
        )

    @property
    def published_scores(self) -> dict[tuple[str, str], paper.PublishedScore]:
        """The paper's figures for the cells that this run also has."""
        keys = [] if self.has_stand_ins else self.summary.cells
        return {key: paper.TABLE2[key] for key in keys if key in paper.TABLE2}

    def get_topic(self, paper_topic: str) -> str:
        return self.topics[paper.TOPICS.index(paper_topic)]

    def list_family(self, name: str, weighting: str | None = None) -> list[KernelRecord]:
        """The run's kernels with this name and weighting, as in the paper: on single words, and not tuned."""
        return [
            kernel
            for kernel in self.summary.results.manifest.kernels
            if kernel.name == name
            and weighting in (None, kernel.parameters.get("weighting"))
            and not kernel.parameters.keys() & {"features", "tune"}
        ]


def detect_replication(summary: Summary) -> Replication | None:
    """The paper's protocol on all of its topics, on only some of them, or on all nine stand-ins."""
    if (
        summary.results.manifest.protocol != "paper"
        or summary.corpus.test_documents
        or summary.train_size != ALL
    ):
        return None
    topics = set(summary.topics)
    if topics >= set(paper.TOPICS) or topics <= set(paper.TOPICS):
        return Replication(summary, paper.TOPICS)
    return Replication(summary, paper.STAND_IN_TOPICS) if topics >= set(paper.STAND_IN_TOPICS) else None
