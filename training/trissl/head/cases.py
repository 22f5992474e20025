"""Training cases for the trimap head: a scene, a wanted subject, strokes and a prior mask."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from zlib import crc32

import cv2
import numpy as np
import torch
from numpy.random import Generator

from scribblematte import devices, models, pretrained
from scribblematte.errors import InputError
from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.networks import store
from scribblematte.networks.trimap_head import directions, likeness
from scribblematte.pixels import resized
from scribblematte.propagation import prompting, ranking, superpixels
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.evidence import SIZE, Evidence, mask_prior
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import Encoding, Sam
from scribblematte.propagation.things import Things
from trissl.config import Config
from trissl.data.canvas import smooth_noise
from trissl.data.catalogue import Catalogue
from trissl.data.crops import Batch
from trissl.head.stock import Stocked, detected, stock
from trissl.head.strokes import Hand

PAIRS = 0.2  # the share of takes in a busy scene that want two things
IGNORED = -100
BUSY = ("rough", "objects")  # real scenes, whose masks have no true edge


@cache
def _prompters() -> object:
    """What a stored prior depends on."""
    reader = crc32((store.SHIPPED / "stroke-reader.safetensors").read_bytes())
    return ranking.WEIGHTS, reader, pretrained.DETR.installed() and pretrained.DETR.repository


class Cases:
    """The cases of one scene."""

    def __init__(self, scene: Stocked, sam: Callable[[], Sam]) -> None:
        self.scene, self.sam = scene, sam
        self.evidence = cache(self._evidence)
        self.takes = 4 if scene.kind == "objects" else 2  # sets of strokes whose prior is stored

    def _evidence(self) -> Evidence:
        image = self.scene.image
        index = self.scene.stored("superpixels", lambda: superpixels.find(image).index)
        small = resized(image, index.shape[::-1])
        return Evidence(image, Chain(superpixels.from_index(small, np.array(index))))

    @cached_property
    def _detections(self) -> list[Detection]:
        """None where the labels are the detector's own, since it would seem never to err."""
        used = pretrained.DETR.installed() and self.scene.kind != "objects"
        return self.scene.detections(self.sam) if used else []

    def _rng(self, take: int) -> Generator:
        return np.random.default_rng(
            [crc32(f"{self.scene.sources[0].name}{self.scene.name}".encode()), take]
        )

    @property
    def _small_parts(self) -> np.ndarray:
        return self.scene.stored(
            "small parts", lambda: np.stack([resized(part, SIZE) for part in self.scene.parts])
        )

    def wanted(self, take: int) -> np.ndarray:
        """Which parts this take's user wants: often a large one, and at times a neighbour too."""
        parts, rng = self._small_parts, self._rng(take)
        if self.scene.whole or len(parts) == 1:
            return np.arange(len(parts))
        sizes = np.sqrt(parts.sum((1, 2))) + 1
        first = rng.choice(len(parts), p=sizes / sizes.sum())
        if rng.random() > PAIRS:
            return np.array([first])
        around = cv2.dilate(parts[first], None, iterations=4) > 128
        nearness = (parts[:, around].sum(1) + sizes) * (np.arange(len(parts)) != first)
        return np.array([first, rng.choice(len(parts), p=nearness / nearness.sum())])

    def stored(self, take: int) -> np.ndarray:
        """6 x GRID x GRID: alpha, its class, each cell's wanted part, strokes, and SAM's answer."""

        def make() -> np.ndarray:
            alpha, owners, labels = self.drawn(take)
            full = (self.scene.parts[self.wanted(take)] / np.float32(255)).sum(0)
            sam = self.sam()
            encoding = Encoding(*(maps.to(sam.device) for maps in self.scene.encoding(self.sam)))
            read = partial(models.reading(sam.device), encoding)
            things = Things(self._detections, partial(sam.in_box, encoding))
            prior = prompting.segment(partial(sam.decode, encoding), read, things, runs_in(labels))
            maps = alpha, self._classes(full), owners, labels, *prior[:2]
            return np.stack(maps).astype(np.float16)

        return self.scene.stored(f"take {take} by {_prompters()}", make).astype(np.float32)

    def drawn(self, take: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the grid: the wanted alpha, each cell's wanted part, and the strokes."""
        parts = self._small_parts[self.wanted(take)] / np.float32(255)
        alpha, owners = parts.sum(0).clip(0, 1), np.argmax([np.full(SIZE, 0.3), *parts], 0)
        return alpha, owners, self._sketch(self._rng(take), alpha, owners)

    def _sketch(self, rng: Generator, alpha: np.ndarray, owners: np.ndarray) -> np.ndarray:
        hand = Hand(rng, alpha)
        hand.sketch()
        if not self.scene.whole:
            for part in range(1, int(owners.max()) + 1):
                hand.cover(owners == part)
        return hand.labels

    def _classes(self, alpha: np.ndarray) -> np.ndarray:
        """A cell is sure only if all of its pixels are."""
        classes = np.full(SIZE, UNKNOWN - 1)
        classes[resized((alpha < 0.94) * np.float32(1), SIZE) < 0.01] = FOREGROUND - 1
        classes[resized((alpha > 0.04) * np.float32(1), SIZE) < 0.01] = BACKGROUND - 1
        if self.scene.kind in BUSY:
            classes[cv2.dilate((classes == UNKNOWN - 1).view(np.uint8), None) > 0] = IGNORED
        return classes

    def case(self, take: int, rng: Generator | None = None) -> Batch:
        """One stored take as it is or, given `rng`, with other strokes and a spoiled prior."""
        stored = self.stored(take)
        alpha, classes, owners = stored[:3]
        labels, prior, from_mask = stored[3].astype(np.uint8), stored[4:], False
        if rng:
            labels = self._sketch(rng, alpha, owners) if rng.random() < 0.5 else labels
            from_mask = rng.random() < 0.12
            if from_mask:
                labels, prior = labels * (rng.random() < 0.3), mask_prior(_roughened(rng, alpha))
            hand = Hand(rng, alpha, labels)
            if rng.random() < 0.35:
                prior = np.stack([self._spoiled(rng, prior[0]), prior[1]])
                hand.correct(prior[0] > 0) if from_mask or rng.random() < 0.75 else None
            for _ in range(rng.choice(4, p=[0.65, 0.15, 0.1, 0.1])):
                hand.correct(prior[0] > 0)
            labels, prior = hand.labels, prior[[0, 0]] if from_mask else prior
        maps = self.evidence().maps(labels, prior, from_mask)
        evidence = torch.from_numpy(maps).permute(2, 0, 1)[None]
        encoding = self.scene.encoding(self.sam)
        return encoding._asdict() | {
            "evidence": evidence.half(),
            "alike": likeness(directions(encoding.deep), evidence),
            "alpha": torch.from_numpy(alpha)[None, None],
            "classes": torch.from_numpy(classes)[None, None].long(),
        }

    def _spoiled(self, rng: Generator, logits: np.ndarray) -> np.ndarray:
        """Drops or adds a region that follows the picture's edges, or fills the holes."""
        if rng.random() < 0.2:
            return cv2.morphologyEx(
                logits, cv2.MORPH_CLOSE, np.ones((int(rng.integers(7, 30)),) * 2)
            )
        if len(self.scene.parts) > 1 and rng.random() < 0.6:
            region = resized(self.scene.parts[rng.integers(len(self.scene.parts))], SIZE) > 128
        else:
            chain = self.evidence().chain
            marks = np.zeros(chain.superpixels.count, int)
            marks[rng.integers(len(marks), size=14)] = BACKGROUND
            edge = np.flatnonzero(cv2.dilate(logits, None, iterations=4) > 0)
            marks[self.evidence().cells.flat[rng.choice(edge) if len(edge) else 0]] = FOREGROUND
            region = chain.absorb(marks)[self.evidence().cells, 0] > 0.4
        sign = -1 if (logits[region] > 0).sum() > region.sum() / 2 else 1
        share = cv2.GaussianBlur(region * np.float32(1), (5, 5), 0)
        return logits + share * (sign * rng.uniform(2, 9) - logits)


def all_cases(config: Config, catalogue: Catalogue) -> tuple[list[Cases], list[Cases]]:
    """For training, and for validation."""
    if not pretrained.SAM.installed():
        raise InputError("the trimap head needs SAM 2.1: run `scribblematte fetch-model`")
    if config.data.object_views and not pretrained.DETR.installed():
        pretrained.DETR.fetch()
    sam = partial(models.sam, devices.choose(config.device))
    training, held_out = (
        [Cases(scene, sam) for scene in labelled + found]
        for labelled, found in zip(
            stock(config, catalogue), detected(config, catalogue, sam), strict=True
        )
    )
    return training, held_out


def _roughened(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """A mask as a lasso or a magic wand makes one."""
    roughness = rng.uniform(0, 1) ** 2
    y, x = np.mgrid[: SIZE[0], : SIZE[1]].astype(np.float32)
    shifts = [np.float32(4 * roughness) * smooth_noise(rng, 10, SIZE) for _ in range(2)]
    warped = cv2.remap(
        alpha, x + shifts[0], y + shifts[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    level = rng.uniform(0.1, 0.75) * min(1, 2 * alpha.max())
    return (cv2.GaussianBlur(warped, (0, 0), 0.4 + 6 * roughness) > level) * np.float32(1)
