"""Scores a matting network on whole photos, run as the product runs it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from scribblematte.engines.network import NetworkEngine
from scribblematte.networks.base import MattingNetwork
from trissl.data import trimaps
from trissl.data.folders import Entry, read
from trissl.metrics import errors

KERNEL = 25  # for a photo with no trimap of its own, on the paper's 512-pixel scale


class Result(NamedTuple):
    kind: str
    errors: dict[str, float]
    picture: np.ndarray  # the photo, trimap, matte and truth side by side, small


def results(network: MattingNetwork, entries: Iterable[Entry]) -> Iterator[Result]:
    engine = NetworkEngine(network)
    for entry in entries:
        image, truth = read(entry.picture, colour=True), read(entry.alpha) / np.float32(255)
        trimap = trimap_for(entry, truth)
        alpha = engine(image, trimap)
        picture = strip(image / 255, trimap / 255, alpha, truth)
        yield Result(entry.kind, errors(alpha, truth, trimap == 128), picture)


def trimap_for(entry: Entry, truth: np.ndarray) -> np.ndarray:
    stored = entry.picture.parent.parent / "trimap" / f"{entry.picture.stem}.png"
    if stored.exists():
        levels = trimaps.from_bytes(read(stored))
    else:
        levels = trimaps.eroded(truth, KERNEL * min(truth.shape) / trimaps.PAPER_SIDE)
    return np.ceil(levels * 255).astype(np.uint8)


def strip(*pictures: np.ndarray) -> np.ndarray:
    step = max(1, len(pictures[0]) // 256)
    small = [np.atleast_3d(picture[::step, ::step]) for picture in pictures]
    return np.hstack([np.broadcast_to(picture, (*picture.shape[:2], 3)) for picture in small])


def means(rows: list[Result]) -> dict[str, float]:
    return {key: float(np.mean([row.errors[key] for row in rows])) for key in rows[0].errors}
