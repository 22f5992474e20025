"""SLIC superpixels and their adjacency (Smart Scribbles, section 3.1)."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import slic

from scribblematte.labels import MARKS, UNMARKED
from scribblematte.pixels import fitted, picked, size_of

SIDE = 640  # the longest side at which they are found
COUNT = 1200
SMALLEST_AREA = 25  # so that a small image gets fewer


@dataclass(frozen=True)
class Superpixels:
    image: np.ndarray  # RGB bytes, at most SIDE long
    index: np.ndarray  # the superpixel of each of its pixels
    areas: np.ndarray
    pairs: np.ndarray  # E x 2 neighbours, the smaller number first

    @property
    def count(self) -> int:
        return len(self.areas)

    def means(self, values: np.ndarray) -> np.ndarray:
        """N x C means of an H x W or H x W x C map."""
        planes = values.reshape(self.index.size, -1).T
        sums = [np.bincount(self.index.ravel(), plane, self.count) for plane in planes]
        return (np.stack(sums, 1) / self.areas[:, None]).astype(np.float32)

    def histograms(self, bins: np.ndarray, size: int) -> np.ndarray:
        """N x `size` shares of each superpixel's pixels, given each pixel's bin."""
        counts = np.bincount((self.index * size + bins).ravel(), minlength=self.count * size)
        return (counts.reshape(self.count, size) / self.areas[:, None]).astype(np.float32)

    def centres(self) -> np.ndarray:
        """N x 2: x and y, in 0..1."""
        height, width = self.index.shape
        return self.means(np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5) / (
            np.array([width, height], np.float32)
        )

    def on_border(self) -> np.ndarray:
        return np.unique(np.concatenate([*self.index[[0, -1]], *self.index.T[[0, -1]]]))

    def marks(self, labels: np.ndarray) -> np.ndarray:
        """Each superpixel's commonest label under the strokes of a label map of any size."""
        index = picked(self.index, size_of(labels))
        marked = labels != UNMARKED
        votes = np.bincount(index[marked] * 4 + labels[marked], minlength=self.count * 4)
        return votes.reshape(self.count, 1 + len(MARKS)).argmax(1)


def find(image: np.ndarray) -> Superpixels:
    small = fitted(image, SIDE)
    lab = cv2.cvtColor(cv2.GaussianBlur(small, (3, 3), 0), cv2.COLOR_RGB2Lab).astype(np.float32)
    count = max(1, min(COUNT, lab[..., 0].size // SMALLEST_AREA))
    compactness = 14 / max(float(np.ptp(lab)), 1)  # slic rescales the colours to 0..1
    index = slic(lab, count, compactness, max_num_iter=5, convert2lab=False, start_label=0)
    return from_index(small, index.astype(np.int32))


def from_index(image: np.ndarray, index: np.ndarray) -> Superpixels:
    areas = np.bincount(index.ravel())
    sides = [(index[:, 1:], index[:, :-1]), (index[1:], index[:-1])]
    ends = np.hstack([np.sort([a[a != b], b[a != b]], 0) for a, b in sides])
    pairs = np.divmod(np.unique(ends[0] * len(areas) + ends[1]), len(areas))
    return Superpixels(image, index, areas, np.stack(pairs, 1))
