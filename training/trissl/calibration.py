"""Measures a matting network's maps on photos, so that it can run in 8 bits."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn
from tqdm import tqdm

from scribblematte import devices, models
from scribblematte.engines.network import NetworkEngine
from scribblematte.errors import InputError
from scribblematte.networks import eight_bit
from scribblematte.networks.compact import Compact
from scribblematte.pixels import fitted, size_of
from scribblematte.trimap import shrunk
from trissl.data import folders
from trissl.evaluation import trimap_for

MOST_PHOTOS = 100
SIDE = 864  # small enough for one pass


def spans(network: nn.Module, photos: Path) -> eight_bit.Spans:
    if not isinstance(network, Compact):
        raise InputError("only the swift and compact networks can be calibrated")
    engine = NetworkEngine(models.for_inference(copy.deepcopy(network), devices.CPU))

    def matte(entry: folders.Entry) -> None:
        trimap = trimap_for(entry, folders.read(entry.alpha) / np.float32(255))
        image = fitted(folders.read(entry.picture, colour=True), SIDE)
        engine(image, shrunk(trimap, size_of(image)))

    entries = folders.entries(photos, folders.PHOTOS)
    chosen = tqdm(entries[:: -(-len(entries) // MOST_PHOTOS)], "Calibrating", disable=None)
    found = eight_bit.measured(engine.network, (partial(matte, entry) for entry in chosen))
    if not found:
        raise InputError(f"no photo in {photos} has an edge to matte")
    return found
