"""The scenes of each training step: stored ones, or with `data.fresh` new views of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from trissl.config import Config
from trissl.data.catalogue import Catalogue
from trissl.data.crops import KIND_WEIGHTS
from trissl.head import scenes
from trissl.head.cases import BUSY, Cases, all_cases
from trissl.head.stock import Stocked

FRESH_OBJECTS = 1.6  # a busy photo has more to give in new views than a lone subject has


@dataclass
class Fleeting(Stocked):
    """A scene that is used once, and so is not written to the cache."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def stored(self, what: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        if what not in self.arrays:
            self.arrays[what] = make()
        return self.arrays[what]


class Supply(Dataset):
    """It finds its scenes on first use, so that it can be sent to a worker with its own SAM."""

    def __init__(self, config: Config, catalogue: Catalogue, rank: int) -> None:
        self.config, self.catalogue, self.rank = config, catalogue, rank

    @cached_property
    def _stock(self) -> list[Cases]:
        return all_cases(self.config, self.catalogue)[0]

    @cached_property
    def _odds(self) -> np.ndarray:
        objects = FRESH_OBJECTS if self.config.data.fresh else 1
        weights = [
            objects * len(scene.parts) ** 0.5
            if scene.kind == "objects"
            else KIND_WEIGHTS.get(scene.kind, 1)
            for scene in (cases.scene for cases in self._stock)
        ]
        return np.divide(weights, sum(weights))

    def drawn(self, step: int) -> tuple[Generator, list[Cases]]:
        rng = np.random.default_rng([self.config.seed, step, self.rank])
        numbers = rng.choice(len(self._stock), self.config.batch, p=self._odds)
        chosen = [self._stock[number] for number in numbers]
        return rng, [self._anew(rng, each) for each in chosen] if self.config.data.fresh else chosen

    def _anew(self, rng: Generator, cases: Cases) -> Cases:
        old, catalogue = cases.scene, self.catalogue
        if old.kind == "staged":
            scene = scenes.staged(rng, self.config.data, catalogue.photos, catalogue.backgrounds)
        else:
            scene = scenes.reshot(rng, old.image, old.parts, busy=old.kind in BUSY)
        name = str(rng.integers(2**63))  # which seeds its strokes
        return Cases(Fleeting(old.cache, old.sources, name, old.kind, lambda: scene), cases.sam)
