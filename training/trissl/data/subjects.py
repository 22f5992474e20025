"""Pictures decoded once, with their layers estimated, and then read from a memory-mapped cache."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from scribblematte.atomic import replacing
from scribblematte.finishing.colours import estimate_layers
from trissl.config import Kinds
from trissl.data import canvas, generator
from trissl.data.folders import Entry, read

CACHE_FORMAT = 1


@lru_cache(maxsize=100_000)
def _digest(file: Path, _modified: int) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def cached(
    folder: Path, sources: list[Path], tag: str, make: Callable[[], np.ndarray]
) -> np.ndarray:
    """`make()`, kept on disk until a source file's content changes."""
    stamps = [_digest(file, file.stat().st_mtime_ns) for file in sources]
    name = hashlib.sha256(repr((CACHE_FORMAT, tag, stamps)).encode()).hexdigest()[:24]
    path = folder / f"{name}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            np.save(partial, make())
    return np.load(path, mmap_mode="r")


@lru_cache(maxsize=512)
def picture(cache: Path, file: Path) -> np.ndarray:
    return cached(cache, [file], "picture", lambda: read(file, colour=True))


@lru_cache(maxsize=400)
def photo_layers(cache: Path, entry: Entry) -> np.ndarray:
    """3 x H x W x 4 bytes: the photo, its foreground and its background, each with the alpha."""

    def make() -> np.ndarray:
        image, alpha = read(entry.picture, colour=True), read(entry.alpha)
        layers = estimate_layers(image / np.float32(255), alpha / np.float32(255))
        colours = [image, *(cv2.convertScaleAbs(layer.clip(0), alpha=255) for layer in layers)]
        return np.stack([np.dstack([colour, alpha]) for colour in colours])

    return cached(cache, [entry.picture, entry.alpha], "layers", make)


def foreground(cache: Path, entry: Entry) -> np.ndarray:
    def make() -> np.ndarray:
        return np.dstack([read(entry.picture, colour=True), read(entry.alpha)])

    return cached(cache, [entry.picture, entry.alpha], "foreground", make)


def generated(cache: Path, number: int, textures: list[Path], kinds: Kinds) -> np.ndarray:
    texture = textures[number % len(textures)]

    def make() -> np.ndarray:
        rng = np.random.default_rng(number)
        photo = backdrop(rng, picture(cache, texture), canvas.SIDE)
        return generator.generate(rng, photo, kinds.model_dump())

    return cached(cache, [texture], f"generated {number} of {kinds}", make)


def backdrop(rng: Generator, photo: np.ndarray, side: int) -> np.ndarray:
    """A random square of the photo, as float32."""
    span = min(int(side * canvas.log_uniform(rng, 0.35, 2)), *photo.shape[:2])
    top, left = (rng.integers(length - span + 1) for length in photo.shape[:2])
    method = cv2.INTER_AREA if span > side else cv2.INTER_CUBIC
    square = cv2.resize(
        photo[top : top + span, left : left + span], (side, side), None, 0, 0, method
    )
    return square * np.float32(1 / 255)
