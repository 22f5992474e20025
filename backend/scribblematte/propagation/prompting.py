"""From strokes to SAM's mask.

SAM does badly on many points at once. So it starts with one, and gets another only where its
mask goes against a stroke. Of each new mask, only the changes that reach that stroke are kept.
Strokes are visited in the order drawn, so a new one leaves the earlier answers as they were.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.propagation.sam import GRID, Point

Decode = Callable[[list[Point], np.ndarray | None], tuple[np.ndarray, np.ndarray]]

MOST_POINTS = 6  # in one prompt
MOST_CORRECTIONS = 24
TRIES = 3  # for each stroke
TOLERANCE = 0.03  # the share of a stroke that may be wrong: people stray over edges
NOTHING = -8.0  # the logit of an empty mask


@dataclass(frozen=True)
class Run:
    """The grid cells of one connected stroke."""

    label: int
    y: np.ndarray
    x: np.ndarray

    def wrong(self, logits: np.ndarray) -> np.ndarray:
        values = logits[self.y, self.x]
        if self.label == UNKNOWN:  # green lies on the subject or just beside it
            return cv2.dilate(logits, np.ones((11, 11), np.uint8))[self.y, self.x] < 0
        return values > 0 if self.label == BACKGROUND else values < 0

    def middle(self, among: np.ndarray) -> Point:
        """The chosen cell that has most chosen cells around it."""
        cells = np.zeros((GRID, GRID), np.float32)
        cells[self.y[among], self.x[among]] = 1
        best = int((cv2.stackBlur(cells, (31, 31)) * cells).argmax())
        return best % GRID, best // GRID, self.label != BACKGROUND


def runs_in(labels: np.ndarray, order: np.ndarray | None = None) -> list[Run]:
    """By the time that `order` gives their cells, and then the largest first."""
    runs = []
    for label in (FOREGROUND, BACKGROUND, UNKNOWN):
        count, parts = cv2.connectedComponents((labels == label).view(np.uint8))
        y, x = parts.nonzero()
        owner = parts[y, x]
        runs += [Run(label, y[owner == n], x[owner == n]) for n in range(1, count)]
    return sorted(runs, key=lambda r: (0 if order is None else order[r.y, r.x].min(), -len(r.x)))


def agreement(logits: np.ndarray, runs: list[Run]) -> float:
    """1 if the mask obeys every stroke. A long stroke counts for more, but not in proportion."""
    weights = [len(run.x) ** 0.5 * (0.3 if run.label == UNKNOWN else 1) for run in runs]
    return 1 - float(np.average([run.wrong(logits).mean() for run in runs], weights=weights))


def segment(decode: Decode, runs: list[Run]) -> np.ndarray:
    """2 x GRID x GRID logits: the mask, and the widest reading of the first stroke."""
    subjects = [run for label in (FOREGROUND, UNKNOWN) for run in runs if run.label == label]
    if not subjects:
        return np.full((2, GRID, GRID), NOTHING, np.float32)
    points = [subjects[0].middle(np.ones(len(subjects[0].x), bool))]
    masks, ratings = decode(points, None)
    logits = _best(masks, ratings, runs)
    budget = MOST_CORRECTIONS
    for run in runs * 2:  # a later correction can undo an earlier one
        for _ in range(TRIES):
            wrong = run.wrong(logits)
            point = run.middle(wrong) if wrong.mean() > TOLERANCE and budget else None
            if point is None or point in points:
                break
            budget -= 1
            points = [points[0], *[*points[1:], point][1 - MOST_POINTS :]]
            logits = _corrected(decode, logits, points, run, runs)
    return np.stack([logits, masks.max(0)])


def _best(masks: np.ndarray, ratings: np.ndarray, runs: list[Run]) -> np.ndarray:
    """Among masks that fit the strokes, prefers a crisp, well-rated whole to a part."""
    areas = (masks > 0).sum((1, 2))
    fits = np.array([agreement(mask, runs) for mask in masks])
    crispness = (masks > 1).sum((1, 2)) / np.maximum((masks > -1).sum((1, 2)), 1)
    merits = ratings + crispness + areas / max(areas.max(), 1)
    return masks[np.argmax(fits * max(1, len(runs) / 4) + 0.2 * merits)]


def _corrected(
    decode: Decode, logits: np.ndarray, points: list[Point], run: Run, runs: list[Run]
) -> np.ndarray:
    proposal = decode(points, logits)[0][0]
    mended = _near(run, logits, proposal)
    if run.label != BACKGROUND and run.wrong(mended).mean() > TOLERANCE:  # another subject
        masks, ratings = decode(points[-1:], None)
        other = _best(np.maximum(masks, mended), ratings, runs)
        mended = max(mended, other, key=lambda mask: agreement(mask, runs))
    return mended if agreement(mended, runs) >= agreement(logits, runs) else logits


def _near(run: Run, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new`, except in changed regions that the stroke does not touch."""
    changed = (old > 0) & (new <= 0) if run.label == BACKGROUND else (old <= 0) & (new > 0)
    stroke = np.zeros_like(changed)
    stroke[run.y, run.x] = True
    reached = cv2.dilate(touching(changed, stroke).view(np.uint8), np.ones((5, 5), np.uint8))
    return np.where(reached, new, old)


def touching(regions: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of `regions` that hold a seed."""
    count, parts = cv2.connectedComponents(regions.view(np.uint8))
    kept = np.zeros(count, bool)
    kept[parts[seeds & regions]] = True
    return kept[parts]
