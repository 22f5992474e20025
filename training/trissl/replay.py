"""Feeds a GPU that is faster than the cores which make its batches, by using each again."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from trissl.config import Config
from trissl.data.crops import Batch


class Replayer:
    """Joins earlier batches to each new one. The choice depends on the seed and step alone."""

    def __init__(self, config: Config) -> None:
        self.seed, self.settings = config.seed, config.replay
        self.memory = config.replay.memory if config.replay.batches else 0
        self.kept: deque[Batch] = deque(maxlen=self.memory)

    def needed(self, step: int) -> range:
        """The steps whose batches it must keep again, for a run to resume at this one."""
        return range(max(0, step - self.memory), step)

    def keep(self, batch: Batch) -> None:
        self.kept.append({name: self._stored(maps) for name, maps in batch.items()})

    def joined(self, step: int, new: Batch) -> Batch:
        self.keep(new)
        rng = np.random.default_rng([self.seed, step])
        drawn = [self.kept[n] for n in rng.integers(len(self.kept), size=self.settings.batches)]
        return {name: torch.cat([new[name], *(old[name] for old in drawn)]) for name in new}

    def _stored(self, maps: Tensor) -> Tensor:
        maps = maps.half() if maps.is_floating_point() else maps
        return maps.flip(3) if self.settings.mirrored else maps
