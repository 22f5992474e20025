"""Scenes with their SAM features, computed once and then read from the cache (10 MB each)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from scribblematte import models
from scribblematte.pixels import to_dtype
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.sam import GRID, Encoding, Sam
from trissl.config import Config
from trissl.data import subjects
from trissl.data.catalogue import Catalogue
from trissl.data.folders import Entry, split
from trissl.head import objects, scenes

VALIDATION_SEEDS = 1_000_000  # staged validation scenes are numbered from here


@dataclass
class Stocked:
    """One scene's cached arrays."""

    cache: Path
    sources: list[Path]
    name: str
    kind: str  # "staged", "rough", or the photo's type of subject
    make: Callable[[], scenes.Scene]

    def stored(self, what: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        return subjects.cached(self.cache, self.sources, f"{self.name} {what}", make)

    @cached_property
    def whole(self) -> bool:
        return bool(self.stored("whole", lambda: np.array([self.make().whole]))[0])

    @property
    def image(self) -> np.ndarray:
        return self.stored("image", lambda: self.make().image)

    @property
    def parts(self) -> np.ndarray:
        return self.stored(
            "parts", lambda: np.stack([to_dtype(a, "u1") for a in self.make().parts])
        )

    def detections(self, sam: Callable[[], Sam]) -> list[Detection]:
        return models.detector(sam().device)(self.image)

    def encoding(self, sam: Callable[[], Sam]) -> Encoding:
        def make() -> np.ndarray:
            maps = sam().encode(self.image)
            return torch.cat([m.permute(0, 2, 3, 1).flatten() for m in maps]).half().cpu().numpy()

        flat = torch.from_numpy(np.array(self.stored("sam", make)))
        shapes = [(GRID, GRID, 32), (GRID // 2, GRID // 2, 64), (GRID // 4, GRID // 4, 256)]
        pieces = flat.split([int(np.prod(shape)) for shape in shapes])
        return Encoding(
            *(p.view(1, *s).permute(0, 3, 1, 2) for p, s in zip(pieces, shapes, strict=True))
        )


@dataclass
class Detected(Stocked):
    """A scene whose parts are model-labelled."""

    sam: Callable[[], Sam]
    labeller: str | None

    @property
    def parts(self) -> np.ndarray:
        def make() -> np.ndarray:
            found = self.detections(self.sam)
            sam, encode = self.sam(), partial(self.encoding, self.sam)
            if self.labeller:
                sam = objects.labeller(self.labeller, sam.device)
                encode = partial(sam.encode, self.image)
            return objects.cut_out(self.image, found, sam, cache(encode))

        return self.stored(f"objects by {self.labeller}" if self.labeller else "objects", make)


def detected(
    config: Config, catalogue: Catalogue, sam: Callable[[], Sam]
) -> tuple[list[Stocked], list[Stocked]]:
    """Views of the backgrounds that hold objects: for training, and for validation."""

    def views(pictures: list[Entry]) -> list[Stocked]:
        found = [
            Detected(
                config.data.cache,
                [entry.picture],
                f"view {view}",
                "objects",
                partial(scenes.viewed, entry.picture, view),
                sam,
                config.data.labeller,
            )
            for entry in pictures
            for view in range(config.data.object_views)
        ]
        return [view for view in tqdm(found, "Finding objects", mininterval=1) if len(view.parts)]

    pictures = [Entry(file, ()) for file in catalogue.backgrounds]
    held_out, rest = split(pictures, 2 * config.data.validation_share)
    return views(rest), views(held_out)


def stock(config: Config, catalogue: Catalogue) -> tuple[list[Stocked], list[Stocked]]:
    """The scenes for training, and those for validation. No subject is in both."""
    cache, backgrounds = config.data.cache, catalogue.backgrounds

    def photographed(entry: Entry, kind: str) -> Stocked:
        files = [entry.picture, entry.alpha]
        return Stocked(cache, files, "photo", kind, partial(scenes.photographed, entry))

    def reframed(entry: Entry, seed: int) -> Stocked:
        def make() -> scenes.Scene:
            return scenes.reframed(np.random.default_rng(seed), entry)

        return Stocked(cache, [entry.picture, entry.alpha], f"reframed {seed}", entry.kind, make)

    def staged(photos: list[Entry], first: int, count: int) -> list[Stocked]:
        def make(seed: int) -> scenes.Scene:
            return scenes.staged(np.random.default_rng(seed), config.data, photos, backgrounds)

        name = f"staged from {len(photos)} and {len(backgrounds)} with {config.data.kinds}"
        return [
            Stocked(
                cache,
                [photos[0].picture, backgrounds[0]],
                f"{name}: {seed}",
                "staged",
                partial(make, seed),
            )
            for seed in range(first, first + (count if photos else 0))
        ]

    training = [photographed(entry, entry.kind) for entry in catalogue.photos]
    training += [photographed(e, "rough") for e in catalogue.unlabelled if e.maps[0][0] == "mask"]
    if config.data.reframe:
        training += [reframed(entry, seed) for seed, entry in enumerate(catalogue.photos)]
    validation = [photographed(entry, entry.kind) for entry in catalogue.validation]
    return (
        training + staged(catalogue.photos, 0, config.data.scene_count),
        validation + staged(catalogue.validation, VALIDATION_SEEDS, config.data.scene_count // 10),
    )
