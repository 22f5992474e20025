"""A red stroke on part of a thing that has a name takes all of it.

SAM holds a cushion to be as good a subject as the sofa. The detector knows which one people name.
Things never replace the mask: a subject is often more than one thing, or none that has a name.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scribblematte.labels import BACKGROUND, FOREGROUND
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.runs import Run
from scribblematte.propagation.sam import GRID

HOLD = 0.1  # the share of a red stroke that picks a thing
REFUSAL = 0.1  # and the share of a blue one, drawn no later, that rules it out
MOST = 8  # boxes that SAM is asked to cut out
GLASSWARE = {"bottle", "bowl", "cup", "vase", "wine glass"}


class Things(NamedTuple):
    found: list[Detection]
    cut_out: Callable[[np.ndarray], np.ndarray]  # from corners on the grid to logits

    def picked(self, subject: np.ndarray, runs: list[Run]) -> list[np.ndarray]:
        """The logits of each thing that a red stroke picks. `subject` is the mask without them."""
        masks: dict[int, np.ndarray] = {}
        picked: list[np.ndarray] = []
        for run in (run for run in runs if run.label == FOREGROUND):
            free = np.all([np.ones(len(run.x)), *map(run.wrong, picked)], 0)
            for number in self._under(run, free):
                if number not in masks and len(masks) < MOST:
                    masks[number] = self.cut_out(self.found[number].corners * GRID)
            blue = [each for each in runs if each.label == BACKGROUND and each.time <= run.time]
            allowed = [
                (self.found[number].chance, mask)
                for number, mask in masks.items()
                if all(each.wrong(mask).mean() <= REFUSAL for each in blue)
            ]
            while (best := _best(allowed, run, free, subject)) is not None:
                picked.append(best)
                free &= run.wrong(best)
        return picked

    def glassware(self) -> np.ndarray:
        """The cells in the box of a thing that may be see-through."""
        cells = np.zeros((GRID, GRID), bool)
        for name, _, corners in self.found:
            left, top, right, bottom = np.rint(corners * GRID).astype(int)
            cells[top:bottom, left:right] |= name in GLASSWARE
        return cells

    def _under(self, run: Run, free: np.ndarray) -> list[int]:
        """The things whose boxes hold enough of the stroke's `free` cells, the smallest first."""
        cells = np.stack([run.x, run.y], 1) / GRID
        holding = [
            number
            for number, (*_, corners) in enumerate(self.found)
            if (free & ((cells >= corners[:2]) & (cells <= corners[2:])).all(1)).mean() > HOLD
        ]
        return sorted(holding, key=lambda number: self.found[number].area)


def _best(
    things: list[tuple[float, np.ndarray]], run: Run, free: np.ndarray, subject: np.ndarray
) -> np.ndarray | None:
    """The mask that holds most of the `free` cells. Of nested ones, the most like the subject."""
    merits = {}
    for number, (chance, mask) in enumerate(things):
        if (held := (free & ~run.wrong(mask)).mean()) > HOLD:
            inside = mask > 0
            overlap = (inside & subject).sum() / ((inside | subject).sum() + 1)
            merits[number] = held * chance + overlap
    return things[max(merits, key=merits.__getitem__)][1] if merits else None
