"""The engines, which turn an image and a trimap into alpha."""

from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from scribblematte import models
from scribblematte.engines.classical import SOLVERS, ClassicalEngine
from scribblematte.engines.network import NetworkEngine
from scribblematte.errors import InputError
from scribblematte.progress import Progress, silent

NAMES = ("network", *SOLVERS)


class Engine(Protocol):
    def __call__(
        self,
        image: np.ndarray,
        trimap: np.ndarray,
        prior: np.ndarray | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        """H x W float32, from RGB of any depth and a trimap whose sure pixels it keeps.

        `prior` is a coarse alpha of any size, which an engine may lean on.
        """


def named(name: str, weights: Path | None, device: torch.device) -> Engine:
    if name not in NAMES:
        raise InputError(f"the engine must be one of {', '.join(NAMES)}, not {name!r}")
    if name != "network":
        if weights:
            raise InputError(f"weights are for the network engine, and {name} has none")
        return ClassicalEngine(name)

    def run(
        image: np.ndarray,
        trimap: np.ndarray,
        prior: np.ndarray | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        return models.attempt(
            device,
            lambda on: NetworkEngine(models.matting(weights, on))(image, trimap, prior, progress),
        )

    return run
