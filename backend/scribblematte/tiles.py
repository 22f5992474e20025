"""Finds the parts of a large image that need work, so that the rest costs nothing."""

import numpy as np

from scribblematte.pixels import Box, size_of


def covering(wanted: np.ndarray, side: int) -> list[Box]:
    """Boxes at most `side` long that do not overlap, and that cover the true pixels.

    In each row of boxes, one starts at the next column that has such a pixel.
    """
    width, height = size_of(wanted)
    boxes = []
    rows = np.flatnonzero(wanted.any(1))
    while len(rows):
        top = int(rows[0])
        columns = np.flatnonzero(wanted[top : top + side].any(0))
        while len(columns):
            left = int(columns[0])
            boxes.append((left, top, min(side, width - left), min(side, height - top)))
            columns = columns[columns >= left + side]
        rows = rows[rows >= top + side]
    return boxes
