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
from scribblematte.propagation.features import describe
from scribblematte.propagation.superpixels import Superpixels

# How fast the affinity falls with the similarity. A walk that must decide alone stops hard at
# edges. One that only adds evidence to a mask, or to the trimap head, spreads more gently.
SHARP, GENTLE = 36.0, 14.0
MASK_PULL = 2e-3  # the affinity of each superpixel for the label that a rough mask gives it


class Chain:
    def __init__(self, superpixels: Superpixels) -> None:
        self.superpixels, self.features = superpixels, describe(superpixels)
        self._similarities = self.features.similarity(*superpixels.pairs.T).astype(float)

    def affinities(self, sharpness: float) -> sparse.csr_array:
        values = np.exp(sharpness * (self._similarities - 1))
        upper = sparse.csr_array((values, self.superpixels.pairs.T), (self.superpixels.count,) * 2)
        return upper + upper.T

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

    def absorb(
        self, marks: np.ndarray, mask: np.ndarray | None = None, sharpness: float = GENTLE
    ) -> np.ndarray:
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
        rows = self.affinities(sharpness)[free]
        system = sparse.diags_array(rows.sum(1) + pull.sum(1)) - rows[:, free]
        result[free] = splu(system.tocsc(), "MMD_AT_PLUS_A").solve(rows @ result + pull)
        return result.clip(0, 1)


def one_hot(marks: np.ndarray) -> np.ndarray:
    """N x 3, with zeros for an unmarked superpixel."""
    return (marks[:, None] == MARKS).astype(np.float32)
