"""Which of SAM's masks the user means: a screen or the monitor, a sleeve or the person."""

import cv2
import numpy as np

from scribblematte.labels import BACKGROUND
from scribblematte.propagation.runs import Run, agreement

# Log odds for each unit of a trait. `trissl fit-ranking shipped-head-2` prints them.
WEIGHTS = {
    "rating": 0.2,
    "crispness": 1.7,
    "holds_subject": 5.6,
    "avoids_background": 8.9,
    "size": 1.6,
    "gap": -0.7,
    "consensus": 3.0,
    "containment": 0.6,
    "raggedness": -0.6,
    "border": 1.4,
    "first": 0.2,
}


def traits(masks: np.ndarray, ratings: np.ndarray, runs: list[Run]) -> dict[str, np.ndarray]:
    """One value of each trait for each of N masks (N x GRID x GRID logits, in SAM's threes)."""
    logits = masks[:, ::2, ::2]
    inside = logits > 0
    cells = inside.reshape(len(masks), -1).astype(np.float32)
    areas, shared = cells.sum(1) + 1, np.einsum("ac,bc->ab", cells, cells)  # spares BLAS
    blue = [run for run in runs if run.label == BACKGROUND]
    others = [run for run in runs if run.label != BACKGROUND]
    outline = sum(np.diff(inside, axis=axis).sum((1, 2)) for axis in (1, 2)) + 1
    return {
        "rating": ratings,
        "crispness": (logits > 1).sum((1, 2)) / ((logits > -1).sum((1, 2)) + 1),
        "holds_subject": np.array([agreement(mask, others) for mask in masks]),
        "avoids_background": np.array([agreement(mask, blue) for mask in masks]),
        "size": areas / areas.max(),
        "gap": np.array([_gap(mask, blue) for mask in inside]),
        "consensus": (shared / (areas + areas[:, None] - shared)).mean(1),
        "containment": (shared / areas).mean(1),
        "raggedness": np.log(outline / np.sqrt(areas)),
        "border": inside[:, [0, -1]].mean((1, 2)) + inside[:, :, [0, -1]].mean((1, 2)),
        "first": np.arange(len(masks)) % 3 == 0,
    }


def merits(masks: np.ndarray, ratings: np.ndarray, runs: list[Run]) -> np.ndarray:
    """Each mask's log odds, up to a constant."""
    found = traits(masks, ratings, runs)
    return np.sum([weight * found[name] for name, weight in WEIGHTS.items()], 0)


def _gap(inside: np.ndarray, blue: list[Run]) -> float:
    """How far off the blue strokes are, for the mask's size. People draw them near the subject."""
    if not blue:
        return 0
    away = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3).clip(0, 200)
    gaps = np.array([away[run.y // 2, run.x // 2].mean() for run in blue])
    return float(np.log((gaps + 2) / np.sqrt(inside.sum() + 1)).mean())
