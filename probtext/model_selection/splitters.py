"""Dividing documents into folds and samples."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from probtext.arrays import Indices, Mask


class Split(NamedTuple):
    training: Mask
    held_out: Mask
    statistics_rows: Mask | None = None  # the documents that give idf and cut-offs; None for all


class Splitter(Protocol):
    def split(self, labels: Mask, part: Mask) -> list[Mask]:
        """Divide the documents of `part` into folds. `labels` is [document, topic]; only `part` is read."""


@dataclass(frozen=True)
class TopicSplitter:
    """The paper's folds: stratified on one topic, with documents taken in corpus order.

    They equal those of scikit-learn's shuffled `StratifiedKFold`, whose import takes a third of a short run.
    """

    fold_count: int
    seed: int

    def split(self, labels: Mask, part: Mask) -> list[Mask]:
        documents = np.flatnonzero(part)
        # A small train size can leave a class with fewer documents than folds.
        if np.bincount(labels[documents, 0]).min() < self.fold_count:
            return SharedSplitter(self.fold_count, self.seed, np.arange(len(part))).split(labels, part)
        is_first_class = labels[documents, 0] == labels[documents[0], 0]
        random, folds, start = np.random.RandomState(self.seed), np.full(len(part), -1), 0
        for members in (documents[is_first_class], documents[~is_first_class]):
            round_robin = np.arange(start, start := start + len(members)) % self.fold_count
            folds[members] = random.permutation(np.sort(round_robin))
        return [folds == fold for fold in range(self.fold_count)]


@dataclass(frozen=True, eq=False)
class SharedSplitter:
    """Folds that all topics share, stratified on each document's rarest topic. A group stays in one fold."""

    fold_count: int
    seed: int
    groups: Indices  # by document: `Dataset.duplicate_groups`

    def split(self, labels: Mask, part: Mask) -> list[Mask]:
        documents = np.flatnonzero(part)
        _, first_members, group_indices = np.unique(
            self.groups[documents], return_index=True, return_inverse=True
        )
        order = _sort_by_stratum(_assign_strata(labels[documents[first_members]]), self.seed)
        folds = np.full(len(part), -1)
        folds[documents] = (np.argsort(order) % self.fold_count)[group_indices]
        return [folds == fold for fold in range(min(self.fold_count, len(order)))]


def sample_stratified(labels: Mask, part: Mask, size: int, seed: int) -> Mask:
    """`size` documents of `part`, with each stratum in proportion. A larger sample contains a smaller one."""
    documents = np.flatnonzero(part)
    strata = _assign_strata(labels[documents])
    order = _sort_by_stratum(strata, seed)
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    quantiles = (np.arange(len(order)) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes)
    sample = np.zeros_like(part)
    sample[documents[order[np.argsort(quantiles, kind="stable")[:size]]]] = True
    return sample


def compute_min_class_size(outer_fold_count: int, inner_fold_count: int) -> int:
    """The fewest documents of a class that put one in every outer and every inner fold."""
    return max(outer_fold_count, -(-inner_fold_count * outer_fold_count // (outer_fold_count - 1)))


def _assign_strata(labels: Mask) -> Indices:
    """The rank by frequency of each document's rarest topic, or -1 for no topic."""
    rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
    return np.where(labels.any(axis=1), labels[:, rarest_first].argmax(axis=1), -1)


def _sort_by_stratum(strata: Indices, seed: int) -> Indices:
    """An order that is random within each stratum."""
    order: Indices = np.lexsort((np.random.RandomState(seed).permutation(len(strata)), strata))
    return order
