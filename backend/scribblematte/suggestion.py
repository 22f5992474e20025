"""Where the next stroke would help most."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy.special import entr

from scribblematte.pixels import Box, Size, cropped, picked, resized, size_of
from scribblematte.propagation.markov import Chain
from scribblematte.trimap import Belief

CELLS = 4  # the paper's M
SIDES = (0.06, 0.12, 0.24)  # of free boxes, as shares of a square with the image's area
ASPECTS = (1, 4, 1 / 4)
THRIFT = 1.2  # a box's worth is the doubt in it, over its side to this power
WORTH_ASKING = 2.4e-3  # below this, an answer cuts about 0.3% of a validation photo's error
URGENT = 5.5e-3  # above this a whole part may be wrong, and disputes over details must wait
INFORMATION_SHARE = 0.15  # how far the paper's terms may sway a choice made by doubt


def disputed(belief: Belief, matte: np.ndarray) -> np.ndarray:
    """More doubt, where the `matte` parts from the head's alpha: one of the two is wrong there."""
    assert belief.alpha is not None
    gap = resized(matte, size_of(belief.alpha)) - belief.alpha
    return 2.5 * gap**2 * (1 - belief.matted())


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
        self,
        doubt: np.ndarray,
        chances: np.ndarray,
        asked: Sequence[Box],
        answered: Sequence[Box],
        least: float = WORTH_ASKING,
    ) -> Box | None:
        """The box that best fits the doubt, in place, size and shape, if it is worth the `least`.

        People draw on what fills a box, so a small gap needs a small box of its own. It may lie
        in a larger one that was `answered`. Any other box that was `asked` is left alone.
        """
        information = _stretched(self.information(chances)).reshape(CELLS, CELLS).astype(np.float32)
        doubt = doubt * (1 + INFORMATION_SHARE * picked(information, size_of(doubt)))
        offers = []
        for side in SIDES:
            area, fresh = side**2 * self.size[0] * self.size[1], doubt.copy()
            for box in asked:
                if box not in answered or box[2] * box[3] < 2 * area:
                    cropped(fresh, _scaled(box, self.size, size_of(doubt)))[:] = 0
            for shape in self._shapes(area):
                held, box = self._fullest(fresh, shape)
                offers += [(held / side**THRIFT, box)] if box not in asked else []
        worth, best = max(offers, default=(0, None))
        return best if worth > least else None

    def _shapes(self, area: float) -> list[Size]:
        """Square, wide and tall. No side is over half of the image's."""
        wanted = np.sqrt(area * np.array([(aspect, 1 / aspect) for aspect in ASPECTS]))
        shapes = np.minimum(wanted, np.divide(self.size, 2)).astype(int).tolist()
        return [(width, height) for width, height in shapes if width and height]

    def _fullest(self, doubt: np.ndarray, shape: Size) -> tuple[float, Box]:
        """The most doubt per cell of the map that such a box holds, and that box."""
        cells = _scaled((0, 0, *shape), self.size, size_of(doubt))[2:]
        across, down = (np.hanning(side + 4)[2:-2] for side in cells)  # the middle counts most
        sums = cv2.sepFilter2D(doubt, -1, across, down, borderType=cv2.BORDER_CONSTANT)
        _, most, _, place = cv2.minMaxLoc(sums)
        corner = (np.array(place) - np.array(cells) // 2) * self.size / size_of(doubt)
        x, y = corner.clip(0, np.subtract(self.size, shape)).astype(int).tolist()
        return most / doubt.size, (x, y, *shape)

    def _box(self, across: float, down: float) -> Box:
        return int(across * self.size[0]), int(down * self.size[1]), *self.box_size


def _scaled(box: Box, size: Size, new: Size) -> Box:
    """The same box on a map of another size, where it keeps at least one cell."""
    x, y, width, height = (value * new[n % 2] // size[n % 2] for n, value in enumerate(box))
    return x, y, max(1, width), max(1, height)


def _stretched(values: np.ndarray) -> np.ndarray:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 else np.zeros_like(values)
