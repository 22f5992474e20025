"""Where the next stroke would help most."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy.special import entr

from scribblematte.pixels import Box, Size, picked, resized
from scribblematte.propagation.markov import Chain

CELLS = 4  # the paper's M
STEPS = 16  # a free box is placed to within this fraction of its side
WORTH_ASKING = 4e-4  # the doubt in a box, per pixel of the image, below which we stop
INFORMATION_SHARE = 0.15  # how far the paper's terms may sway a choice made by doubt


class Suggester:
    def __init__(self, chain: Chain, size: Size, terms: Sequence[str]) -> None:
        self.chain, self.size, self.terms = chain, size, terms
        self.box_size = size[0] // CELLS, size[1] // CELLS
        column, row = (chain.superpixels.centres() * CELLS).astype(int).T
        members = np.arange(CELLS**2)[:, None] == row * CELLS + column
        self.members = members / np.maximum(members.sum(1, keepdims=True), 1)  # rows average

    @cached_property
    def _fixed_terms(self) -> dict[str, np.ndarray]:
        everyone = np.arange(self.chain.superpixels.count)
        inside = self.members > 0
        outside = ~inside / np.maximum((~inside).sum(1, keepdims=True), 1)
        likeness = np.stack(
            [
                shares[member] @ self.chain.features.similarity(everyone[member, None], everyone)
                for shares, member in zip(self.members, inside, strict=True)
            ]
        )
        return {
            "similarity": (likeness * outside).sum(1),  # Eq. 3
            "diversity": -(likeness * self.members).sum(1),  # Eq. 4
            "edges": self.members @ self.chain.features.edge_score,  # Eq. 6
        }

    def information(self, chances: np.ndarray) -> np.ndarray:
        """Eq. 2 for the 16 regions, row by row, with each term stretched to 0..1 first."""
        values = self._fixed_terms | {"entropy": self.members @ entr(chances).sum(1)}  # Eq. 5
        return sum((_stretched(values[term]) for term in self.terms), np.zeros(CELLS**2))

    def ranked(self, chances: np.ndarray, asked: Sequence[Box], central: bool = False) -> list[Box]:
        """The regions not yet asked about, best first. `central` favours where subjects stand."""
        scores = self.information(chances)
        if central:
            scores = scores + np.outer([0, 1, 1, 0.3], [0.2, 1, 1, 0.2]).ravel() * 1.5
        cells = (divmod(int(cell), CELLS) for cell in np.argsort(-scores, kind="stable"))
        boxes = (self._box(column / CELLS, row / CELLS) for row, column in cells)
        return [box for box in boxes if box not in asked and min(self.box_size) > 0]

    def most_doubted(
        self, doubt: np.ndarray, chances: np.ndarray, asked: Sequence[Box]
    ) -> Box | None:
        """The box, placed freely, that holds most doubt outside those already asked about."""
        side = CELLS * STEPS
        information = _stretched(self.information(chances)).reshape(CELLS, CELLS).astype(np.float32)
        value = resized(doubt, (side, side)) * (
            1 + INFORMATION_SHARE * picked(information, (side, side))
        )
        for box in asked:
            x, y = (round(box[axis] * side / self.size[axis]) for axis in (0, 1))
            value[y : y + STEPS, x : x + STEPS] = 0
        window = np.hanning(STEPS + 8)[4:-4] ** 0.5  # so that the doubt ends up mid-box
        sums = cv2.sepFilter2D(value, -1, window, window, anchor=(0, 0))[: 1 - STEPS, : 1 - STEPS]
        row, column = divmod(int(sums.argmax()), len(sums))
        box = self._box(column / side, row / side)
        worthwhile = sums.max() > WORTH_ASKING * side**2 and min(self.box_size) > 0
        return box if worthwhile and box not in asked else None

    def _box(self, across: float, down: float) -> Box:
        return int(across * self.size[0]), int(down * self.size[1]), *self.box_size


def _stretched(values: np.ndarray) -> np.ndarray:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 else np.zeros_like(values)
