"""Markov propagation (Smart Scribbles, Algorithm 1).

Marked superpixels absorb a walk that moves between neighbours in proportion to their affinity.
With W the affinities and D their row sums, the chance of ending in each label solves
(D - W)[free, free] P = W[free, marked] L, where L is one-hot. That is the paper's probability
matrix, already summed by label.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from scribblematte.labels import BACKGROUND, FOREGROUND, MARKS, UNMARKED
from scribblematte.propagation.features import Features, describe
from scribblematte.propagation.superpixels import Superpixels

SHARPNESS = 14.0  # of the affinity, as a function of the similarity
MASK_PULL = 2e-3  # the affinity of each superpixel for the label that a rough mask gives it


class Chain:
    def __init__(self, superpixels: Superpixels, features: Features | None = None) -> None:
        self.superpixels, self.features = superpixels, features or describe(superpixels)
        first, second = superpixels.pairs.T
        affinity = np.exp(SHARPNESS * (self.features.similarity(first, second).astype(float) - 1))
        upper = sparse.csr_array((affinity, (first, second)), (superpixels.count,) * 2)
        self.affinities = upper + upper.T

    def with_background(self, marks: np.ndarray) -> np.ndarray:
        """If no background is marked, marks the half of the border least like the subject."""
        subject = np.flatnonzero(marks)
        if BACKGROUND in marks or not len(subject):
            return marks
        border = np.setdiff1d(self.superpixels.on_border(), subject)
        likeness = self.features.similarity(border[:, None], subject).max(1)
        marks = marks.copy()
        marks[border[likeness.argsort()[: (len(border) + 1) // 2]]] = BACKGROUND
        return marks

    def absorb(self, marks: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """N x 3 probabilities. `mask` is each superpixel's share of a rough mask."""
        result = one_hot(marks)
        free = marks == UNMARKED
        if not free.any():
            return result
        # A faint pull towards every label keeps the system solvable when nothing is marked.
        pull = np.full((free.sum(), len(MARKS)), 1e-10)
        if mask is not None:
            pull[:, FOREGROUND - 1] += MASK_PULL * mask[free]
            pull[:, BACKGROUND - 1] += MASK_PULL * (1 - mask[free])
        rows = self.affinities[free]
        system = sparse.diags_array(rows.sum(1) + pull.sum(1)) - rows[:, free]
        result[free] = splu(system.tocsc(), "MMD_AT_PLUS_A").solve(rows @ result + pull)
        return result.clip(0, 1)


def one_hot(marks: np.ndarray) -> np.ndarray:
    """N x 3, with zeros for an unmarked superpixel."""
    return (marks[:, None] == MARKS).astype(np.float32)
