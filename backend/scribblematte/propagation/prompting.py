"""From strokes to SAM's mask.

SAM does badly on many points at once. So it gives several readings of the first stroke, which are
pooled with the stroke reader's view of them all: the two err on different pictures. Things that
the strokes pick are then made whole, and their neighbours doubted. SAM gets another point only
where that mask goes against a stroke. Of each new mask, only the changes that reach it are kept.
"""

from collections.abc import Callable
from itertools import groupby

import cv2
import numpy as np
from scipy.special import expit, logit, softmax

from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.propagation import ranking
from scribblematte.propagation.runs import Run, agreement
from scribblematte.propagation.sam import GRID, Point
from scribblematte.propagation.things import Things

Decode = Callable[[list[Point], np.ndarray | None], tuple[np.ndarray, np.ndarray]]
Read = Callable[[np.ndarray], np.ndarray]  # from a label map to logits

MOST_TURNS = 24  # later strokes only correct the mask
SWAY = 0.4
MOST_POINTS = 6  # in one prompt
MOST_CORRECTIONS = 24
TRIES = 3  # for each stroke
TOLERANCE = 0.03  # the share of a stroke that may be wrong: people stray over edges
OPEN_MIND = 1.5  # above 1, unlikely readings keep some support
GENEROSITY = 0.4  # added to the pooled logits: where the two disagree, people mostly mean more
THING_TRUST = 0.95
UNASKED = 0.45  # scales chances beside a picked thing, so that only what all readings hold is kept
NOTHING = -8.0  # the logit of an empty mask


def first_subject(runs: list[Run]) -> Run | None:
    return next((run for mark in (FOREGROUND, UNKNOWN) for run in runs if run.label == mark), None)


def readings(decode: Decode, run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Nine masks and their ratings: SAM's three for each end of the stroke, and for all of it."""
    start, end = run.ends()
    answers = [decode(prompt, None) for prompt in ([start], [end], [run.middle(), start, end])]
    masks, ratings = (np.concatenate(part) for part in zip(*answers, strict=True))
    return masks, ratings


def read_in_turn(read: Read, runs: list[Run]) -> np.ndarray:
    """The stroke reader's logits. Away from itself, a new stroke only sways the earlier ones."""
    labels = np.zeros((GRID, GRID), np.uint8)
    opinions: list[np.ndarray] = []
    for _, together in groupby(runs, lambda run: run.time):
        for run in together:
            labels[run.y, run.x] = run.label
        if np.isin(labels, (FOREGROUND, UNKNOWN)).any():
            new = read(labels)
            old = opinions[-1] if opinions else new
            opinions.append(np.where(_reach(run, old, new), new, old + SWAY * (new - old)))
        if len(opinions) == MOST_TURNS:
            break
    return opinions[-1]


def segment(decode: Decode, read: Read, things: Things, runs: list[Run]) -> np.ndarray:
    """3 x GRID x GRID logits: the mask, how far any reading holds a cell, and the picked things."""
    if (subject := first_subject(runs)) is None:
        return np.full((3, GRID, GRID), NOTHING, np.float32)
    masks, ratings = readings(decode, subject)
    merits = ranking.merits(masks, ratings, runs)
    chances = expit(np.concatenate([masks, read_in_turn(read, runs)[None]]).clip(-12, 12))
    pooled = _mixed(np.append(softmax(merits), 1) / 2, chances)
    named = np.max([np.full_like(pooled, NOTHING), *things.picked(pooled > 0.5, runs)], 0)
    logits, points = logit(_with_things(pooled, named, runs)) + GENEROSITY, [subject.middle()]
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
    support = _mixed(softmax(merits / OPEN_MIND), masks > 0)
    widest = 12 * np.sqrt(np.maximum(support, chances[-1])) - 6
    return np.stack([logits, widest, np.minimum(named, logits)], dtype=np.float32)


def _with_things(pooled: np.ndarray, named: np.ndarray, runs: list[Run]) -> np.ndarray:
    """Makes the picked things whole, and doubts the rest, but for the parts that have a stroke."""
    inside = named > 0
    if not inside.any():
        return pooled
    strokes = np.zeros_like(inside)
    for run in runs:
        strokes[run.y, run.x] = run.label != BACKGROUND
    asked = touching((pooled > expit(-GENEROSITY)) & ~_grown(inside), strokes)
    whole = pooled + THING_TRUST * (expit(named.clip(max=12)) - pooled).clip(0)
    return np.where(_grown(inside | asked), whole, UNASKED * whole)


def _grown(region: np.ndarray) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((5, 5), np.uint8)) > 0


def _mixed(weights: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Not by BLAS, whose threads would then spin on the cores for the rest of the preview."""
    return np.einsum("n,nyx->yx", weights.astype(np.float32), maps)


def _corrected(
    decode: Decode, logits: np.ndarray, points: list[Point], run: Run, runs: list[Run]
) -> np.ndarray:
    proposal = decode(points, logits)[0][0]
    mended = np.where(_reach(run, logits, proposal), proposal, logits)
    if run.label != BACKGROUND and run.wrong(mended).mean() > TOLERANCE:  # another subject
        masks, ratings = decode(points[-1:], None)
        own = [each for each in runs if each is run or each.label == BACKGROUND]
        other = np.maximum(mended, masks[ranking.merits(masks, ratings, own).argmax()])
        mended = max(mended, other, key=lambda mask: agreement(mask, runs))
    return mended if agreement(mended, runs) >= agreement(logits, runs) else logits


def _reach(run: Run, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The regions that change as the stroke asks, and that it touches."""
    changed = (old > 0) & (new <= 0) if run.label == BACKGROUND else (old <= 0) & (new > 0)
    stroke = np.zeros_like(changed)
    stroke[run.y, run.x] = True
    return _grown(touching(changed, stroke))


def touching(regions: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of `regions` that hold a seed."""
    count, parts = cv2.connectedComponents(regions.view(np.uint8))
    kept = np.zeros(count, bool)
    kept[parts[seeds & regions]] = True
    return kept[parts]
