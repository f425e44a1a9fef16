"""Adding the paper's published figures to a report's tables."""

from dataclasses import replace
from statistics import fmean

from probtext.replication import paper
from probtext.replication.scope import Replication
from probtext.report.blocks import Entry, Row, Table
from probtext.report.topics import create_count_entries


def add_published_scores(table: Table, replication: Replication) -> Table:
    """Table 2: under each kernel's F1 by topic, the paper's."""
    published = replication.published_scores
    rows = []
    for row in table.rows:
        rows.append(row)
        scores = [published.get((row.name, topic)) for topic in replication.summary.topics]
        if present := list(filter(None, scores)):
            entries = [Entry(f"{score.f1:.1f}", f"{score.sd:.1f}") if score else Entry() for score in scores]
            macro = Entry(f"{fmean(score.f1 for score in present):.1f}") if all(scores) else Entry()
            rows.append(Row("paper", [*entries, macro], is_nested=True))
    notes = ["paper: Table 2 of Lehmann and Shawe-Taylor (2006)."] * bool(published) + [replication.relation]
    return replace(table, rows=rows, notes=table.notes + notes)


def add_published_counts(table: Table, replication: Replication) -> Table:
    """Table 1: beside each topic's number of documents, the paper's."""
    paper_topics = dict(zip(replication.topics, paper.TOPICS, strict=True))
    rows = []
    for row in table.rows:
        if topic := paper_topics.get(row.name):
            name = f"(for {topic})" if replication.has_stand_ins else paper.TOPIC_NAMES[topic]
            entries = create_count_entries(paper.TOPIC_COUNTS[topic], paper.STORY_COUNT)
            rows.append(Row(f"{row.name} {name}", row.entries + entries))
        else:
            rows.append(Row(row.name, [*row.entries, Entry(), Entry()]))
    return replace(table, columns=[*table.columns, "paper", "paper's share"], rows=rows)
