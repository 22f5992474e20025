"""Whole pictures for the trimap head: lone subjects, and busy scenes with several.

Trained on lone subjects alone, the head learns saliency and ignores the strokes.
"""

from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
from numpy.random import Generator

from scribblematte.pixels import cropped, fitted, size_of
from trissl.config import Data, Kinds
from trissl.data import augment, canvas, generator, subjects
from trissl.data.folders import Entry, read
from trissl.head.objects import SMALLEST

SIDE = 800


@dataclass
class Scene:
    image: np.ndarray  # RGB bytes
    parts: list[np.ndarray]  # the visible alpha of each thing that a user might want
    whole: bool = False  # the parts make one subject


def photographed(entry: Entry) -> Scene:
    image, alpha = fitted(read(entry.picture, colour=True), 1024), fitted(read(entry.alpha), 1024)
    return Scene(image, [alpha / np.float32(255)])


def reframed(rng: Generator, entry: Entry) -> Scene:
    """The photo mirrored, cropped and tinted, which SAM reads as another picture."""
    return _reframed(rng, photographed(entry), rng.uniform(0.7, 1, 2))


def viewed(picture: Path, view: int) -> Scene:
    """A photo with no parts yet: as it is for view 0, and then reframed ever closer."""
    scene = Scene(fitted(read(picture, colour=True), 1024), [])
    rng = np.random.default_rng([crc32(picture.name.encode()), view])
    return _reframed(rng, scene, rng.uniform(0.8, 1.1, 2) * 0.8**view) if view else scene


def _reframed(rng: Generator, scene: Scene, shares: np.ndarray) -> Scene:
    shape = np.array(scene.image.shape[:2])
    height, width = (shape * shares).astype(int)
    top, left = rng.integers(shape - (height, width) + 1)
    image, *parts = (
        cv2.flip(cropped(pixels, (left, top, width, height)), 1)
        for pixels in (scene.image, *scene.parts)
    )
    image = augment.recolour(image / np.float32(255), augment.tint(rng))
    return Scene(cv2.convertScaleAbs(image, alpha=255), parts)


def reshot(rng: Generator, image: np.ndarray, parts: np.ndarray, busy: bool) -> Scene:
    """As another camera would take it. `parts` are bytes, and in a `busy` photo it aims at one."""
    size = np.array(size_of(image))
    shares, middle = rng.uniform(0.65, 1.05, 2), rng.uniform(0.3, 0.7, 2) * size
    if busy:
        areas = np.sqrt(parts.sum((1, 2)))
        box = np.array(cv2.boundingRect(parts[rng.choice(len(parts), p=areas / areas.sum())]))
        shares = box[2:] / size * canvas.log_uniform(rng, 1, 3) * rng.uniform(0.85, 1.3, 2)
        shares = np.maximum(shares, max(0.35, 0.6 * min(1, shares.max())))
        middle = box[:2] + box[2:] * rng.uniform(0.3, 0.7, 2)
    span = size * shares.clip(max=1)
    middle = middle.clip(span / 2, size - span / 2)
    matrix = cv2.getRotationMatrix2D(tuple(middle), rng.normal(0, 7) * (rng.random() < 0.4), 1)
    matrix[:, 2] += span / 2 - middle
    side = canvas.log_uniform(rng, 360, 1024) if rng.random() < 0.4 else 1024
    mirrored = rng.random() < 0.5

    def seen(pixels: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        pixels = fitted(cv2.warpAffine(pixels, matrix, span.astype(int), None, *flags), int(side))
        return (cv2.flip(pixels, 1) if mirrored else pixels) / np.float32(255)

    photo = augment.photograph(rng, augment.recolour(seen(image), augment.tint(rng)), strength=0.5)
    shown = sorted(map(seen, parts), key=np.sum, reverse=True)
    kept = shown[:1] + [part for part in shown[1:] if part.mean() > SMALLEST]
    return Scene(cv2.convertScaleAbs(photo, alpha=255), kept)


def staged(rng: Generator, data: Data, photos: list[Entry], backgrounds: list[Path]) -> Scene:
    """Subjects pasted on a photo: either scattered rivals, or one subject of touching parts."""
    whole = rng.random() < 0.5
    height, width = (SIDE * 3 // 4, SIDE) if rng.random() < 0.75 else (SIDE, SIDE * 3 // 4)
    photo = subjects.picture(data.cache, backgrounds[rng.integers(len(backgrounds))])
    image = cv2.resize(photo, (width, height), interpolation=cv2.INTER_CUBIC) / np.float32(255)
    image = augment.behind(rng, image, image)
    parts: list[np.ndarray] = []
    centre = rng.uniform(0.4, 0.6, 2)
    for _ in range(rng.integers(1, 4) if whole else rng.integers(2, 4)):
        if rng.random() < (0.4 if whole else 0.1):
            rgba = _tuft(rng, photo, data.kinds)
        else:
            rgba = _trimmed(subjects.photo_layers(data.cache, photos[rng.integers(len(photos))])[1])
        place = centre + rng.normal(0, 0.13, 2) if whole else rng.uniform(0.2, 0.8, 2)
        span = SIDE * (rng.uniform(0.45, 0.85) if whole else rng.uniform(0.25, 0.7))
        front, alpha = _placed(rng, rgba, span, place * (width, height), (width, height))
        image = augment.composite(front, image, alpha, linear=rng.random() < 0.5)
        parts = [part * (1 - alpha) for part in parts] + [alpha]
    pixels = cv2.convertScaleAbs(augment.photograph(rng, image), alpha=255)
    return Scene(pixels, parts, whole)


def _tuft(rng: Generator, photo: np.ndarray, kinds: Kinds) -> np.ndarray:
    """A generated subject that does not run off its canvas."""
    texture = subjects.backdrop(rng, photo, canvas.SIDE)
    return generator.generate(rng, texture, kinds.model_dump(), centred=True)


def _trimmed(rgba: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 8).view(np.uint8))
    return rgba[y : y + height, x : x + width] if width else rgba


def _placed(
    rng: Generator, rgba: np.ndarray, span: float, centre: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    rgba = fitted(cv2.flip(rgba, 1) if rng.random() < 0.5 else rgba, int(span))
    middle = np.array(rgba.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(tuple(middle), rng.normal(0, 10), span / max(rgba.shape))
    matrix[:, 2] += centre - middle
    colour, alpha = augment.split_alpha(rgba)
    colour = augment.recolour(colour, augment.tint(rng))
    return (
        cv2.warpAffine(colour, matrix, size, borderMode=cv2.BORDER_REPLICATE),
        cv2.warpAffine(alpha, matrix, size),
    )
