"""The paper's two phases: Markov propagation, then the patch CNN."""

import numpy as np

from scribblematte.labels import UNKNOWN, UNMARKED
from scribblematte.pixels import resized, size_of
from scribblematte.presets import Preset
from scribblematte.progress import Progress
from scribblematte.propagation import patch_cnn
from scribblematte.propagation.markov import SHARP, Chain, one_hot
from scribblematte.trimap import Belief

THRESHOLD = 0.65
MARGIN = 0.006
ROUGH_MARGIN = 0.015  # around a user's mask


def markov_phase(chain: Chain, labels: np.ndarray, preset: Preset) -> np.ndarray:
    """N x 3 probabilities."""
    marks = chain.with_background(chain.superpixels.marks(labels))
    if preset.markov:
        return chain.absorb(marks, sharpness=SHARP)
    return np.where(marks[:, None] == UNMARKED, np.float32(1 / 3), one_hot(marks))


def believe(chain: Chain, labels: np.ndarray, preset: Preset, progress: Progress | None) -> Belief:
    """With no `progress` this is a preview, and leaves out the slow CNN."""
    superpixels = chain.superpixels
    chances = markov_phase(chain, labels, preset)
    if preset.cnn and progress:
        learned = patch_cnn.propagate(superpixels, chances, progress)
        free = superpixels.marks(labels) == UNMARKED
        if learned is not None:
            chances[free] = (chances + learned)[free] / 2 if preset.markov else learned[free]
    return Belief(chances[superpixels.index], THRESHOLD, MARGIN)


def correct_mask(chain: Chain, labels: np.ndarray, mask: np.ndarray) -> Belief:
    """The user's mask, changed by as much as the strokes change the chain's view of it."""
    superpixels = chain.superpixels
    mask = resized(mask, size_of(superpixels.index))
    shares, marks = superpixels.means(mask)[:, 0], superpixels.marks(labels)
    change = chain.absorb(marks, shares) - chain.absorb(np.zeros_like(marks), shares)
    change[marks == UNKNOWN] = (-1, -1, 1)
    chances = np.dstack([mask, 1 - mask, np.zeros_like(mask)]) + change[superpixels.index]
    return Belief(chances.clip(0, 1), THRESHOLD, ROUGH_MARGIN)
