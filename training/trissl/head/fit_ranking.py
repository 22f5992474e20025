"""Fits the weights by which the product chooses among SAM's masks."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from tqdm import tqdm

from scribblematte.propagation import prompting, ranking
from scribblematte.propagation.runs import runs_in
from trissl.head.cases import BUSY, Cases

SHARPNESS = 20  # a mask is e times as good a choice for each 1/20 more IoU
RIDGE = 0.003
SMALLEST = 0.012  # share of the picture; a smaller thing is seldom cut out


def _balanced(scenes: list[Cases]) -> list[tuple[Cases, int]]:
    """Mostly takes of busy photos. They are few, and on a lone subject the widest mask wins."""
    busy = [cases for cases in scenes if cases.scene.kind in BUSY]
    others = [cases for cases in scenes if cases.scene.kind not in BUSY]
    step = max(1, len(others) // (2 * len(busy))) if busy else 1
    return [(cases, take) for cases in busy for take in range(3)] + [(c, 0) for c in others[::step]]


def examples(scenes: list[Cases]) -> tuple[np.ndarray, np.ndarray]:
    """Scenes x masks x traits, and each mask's IoU with the wanted subject."""
    traits, overlaps = [], []
    for cases, take in tqdm(_balanced(scenes), "Running SAM", mininterval=1):
        alpha, _, labels = cases.drawn(take)
        runs, wanted = runs_in(labels), alpha > 0.5
        if (subject := prompting.first_subject(runs)) and wanted.mean() > SMALLEST:
            decode = partial(cases.sam().decode, cases.scene.encoding(cases.sam))
            masks, ratings = prompting.readings(decode, subject)
            found, inside = ranking.traits(masks, ratings, runs), masks > 0
            traits.append(np.transpose([found[name] for name in ranking.WEIGHTS]))
            overlaps.append((inside & wanted).sum((1, 2)) / (inside | wanted).sum((1, 2)))
    return np.array(traits), np.array(overlaps)


def fit(traits: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """A softmax regression, in which the masks of one scene compete."""
    spread, targets = traits.std((0, 1)) + 1e-3, softmax(SHARPNESS * overlaps, 1)

    def loss(scaled: np.ndarray) -> float:
        chances = log_softmax(traits @ (scaled / spread), 1)
        return -(targets * chances).sum(1).mean() + RIDGE * np.square(scaled).sum()

    return minimize(loss, np.zeros_like(spread)).x / spread


def chosen_overlap(traits: np.ndarray, overlaps: np.ndarray, weights: np.ndarray) -> float:
    return float(np.take_along_axis(overlaps, (traits @ weights).argmax(1)[:, None], 1).mean())
