"""Strokes as SAM's grid sees them, and how well a mask obeys them."""

from dataclasses import dataclass

import cv2
import numpy as np

from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.propagation.sam import GRID, Point

TIP = 0.06  # how far in from a stroke's very end its end point lies


@dataclass(frozen=True)
class Run:
    """The grid cells of one connected stroke."""

    label: int
    y: np.ndarray
    x: np.ndarray
    time: int  # the number of the earliest stroke in it

    def wrong(self, logits: np.ndarray) -> np.ndarray:
        values = logits[self.y, self.x]
        if self.label == UNKNOWN:  # green lies on the subject or just beside it
            return cv2.dilate(logits, np.ones((11, 11), np.uint8))[self.y, self.x] < 0
        return values > 0 if self.label == BACKGROUND else values < 0

    def middle(self, among: np.ndarray | slice = np.s_[:]) -> Point:
        """The chosen cell that has most chosen cells around it."""
        cells = np.zeros((GRID, GRID), np.float32)
        cells[self.y[among], self.x[among]] = 1
        best = int((cv2.stackBlur(cells, (31, 31)) * cells).argmax())
        return best % GRID, best // GRID, self.label != BACKGROUND

    def ends(self) -> list[Point]:
        """A cell near each end of the stroke's longer axis."""
        cells = np.stack([self.x, self.y], 1)
        centred = cells - cells.mean(0)
        order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 1], kind="stable")
        tips = cells[order[[int(TIP * len(order)), int((1 - TIP) * len(order))]]]
        return [(x, y, self.label != BACKGROUND) for x, y in tips.tolist()]


def runs_in(labels: np.ndarray, order: np.ndarray | None = None) -> list[Run]:
    """By the time that `order` gives their cells, and then the largest first."""
    runs = []
    for label in (FOREGROUND, BACKGROUND, UNKNOWN):
        count, parts = cv2.connectedComponents((labels == label).view(np.uint8))
        y, x = parts.nonzero()
        owner = parts[y, x]
        for cells in ((y[owner == n], x[owner == n]) for n in range(1, count)):
            runs.append(Run(label, *cells, 0 if order is None else int(order[cells].min())))
    return sorted(runs, key=lambda run: (run.time, -len(run.x)))


def agreement(logits: np.ndarray, runs: list[Run]) -> float:
    """1 if the mask obeys every stroke. A long stroke counts for more, but not in proportion."""
    if not runs:
        return 1
    weights = [len(run.x) ** 0.5 * (0.3 if run.label == UNKNOWN else 1) for run in runs]
    return 1 - float(np.average([run.wrong(logits).mean() for run in runs], weights=weights))
