"""The stroke reader's batches, losses and validation."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from scribblematte.networks.stroke_reader import StrokeReader
from scribblematte.pixels import resized
from scribblematte.propagation import reading
from scribblematte.propagation.evidence import SIZE
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import Encoding
from trissl.config import Config
from trissl.data.catalogue import Catalogue
from trissl.data.crops import Batch
from trissl.evaluation import Result, strip
from trissl.head.cases import all_cases
from trissl.head.supply import Supply
from trissl.task import Task

VALIDATION_TAKES = 2
OBEDIENCE = 0.15  # the weight of the loss under the strokes


def extent(alpha: np.ndarray) -> np.ndarray:
    """Where the subject is, however faint: glass counts as whole, and a hard edge stays put."""
    return alpha / cv2.dilate(alpha, np.ones((9, 9), np.uint8)).clip(0.25, None)


def _stroke_weights(labels: np.ndarray) -> np.ndarray:
    """They sum to 1, and a dot counts as much as a long stroke."""
    weights, runs = np.zeros(labels.shape, np.float32), runs_in(labels)
    for run in runs:
        weights[run.y, run.x] = 1 / len(run.x) / len(runs)
    return weights


def _sketched(labels: np.ndarray, alpha: np.ndarray) -> Batch:
    points, maps = reading.prompts(labels)
    return {
        "points": points,
        "maps": maps,
        "marked": torch.from_numpy(_stroke_weights(labels))[None],
        "extent": torch.from_numpy(extent(alpha))[None],
    }


class Sketches(Supply):
    """A batch for each scene, whose cases have strokes of their own and share its features."""

    def __getitem__(self, step: int) -> dict[str, Batch]:
        rng, scenes = self.drawn(step)
        batches = {}
        for place, cases in enumerate(scenes):
            takes = [int(rng.integers(2**31)) for _ in range(self.config.data.fresh or 1)]
            drawn = [_sketched(labels, alpha) for alpha, _, labels in map(cases.drawn, takes)]
            batches[f"scene {place}"] = cases.scene.encoding(cases.sam)._asdict() | {
                name: torch.cat([case[name] for case in drawn]) for name in drawn[0]
            }
        return batches


class ReaderTask(Task):
    def __init__(self, network: nn.Module, config: Config, catalogue: Catalogue) -> None:
        super().__init__(network, config, catalogue)
        scenes, self.held_out = all_cases(config, catalogue)
        self.sam = scenes[0].sam()

    def batches(self, rank: int) -> Sketches:
        return Sketches(self.config, self.catalogue, rank)

    def forward(self, batches: dict[str, Batch]) -> dict[str, Tensor]:
        """Scene by scene, which on a CPU keeps the work in the cache."""
        reader, decoder = cast(StrokeReader, self.network), self.sam.decoder
        weights, masks = reader.changed(decoder), []
        for case in batches.values():
            encoding = Encoding(*(case[name] for name in Encoding._fields))
            prompt = reading.embedded(self.sam, reader, case["points"], case["maps"])
            masks.append(functional_call(decoder, weights, (encoding, *prompt, 1))[0][:, 0])
        logits = torch.cat(masks)
        truth = torch.cat([case["extent"] for case in batches.values()])
        areas, chances = truth.sum((1, 2)) + 200, logits.sigmoid()
        entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        marked = torch.cat([case["marked"] for case in batches.values()])
        union = torch.maximum(chances, truth).sum((1, 2)) + 20
        return {
            "entropy": (entropy.sum((1, 2)) / areas).log1p().mean(),
            "strokes": OBEDIENCE * (entropy * marked).sum((1, 2)).mean(),
            "overlap": ((chances - truth).abs().sum((1, 2)) / union).mean(),
        }

    def validate(self, network: nn.Module) -> Iterator[Result]:
        read = reading.Reading(self.sam, cast(StrokeReader, network))
        for cases in self.held_out:
            for take in range(VALIDATION_TAKES):
                alpha, _, labels = cases.drawn(take)
                found = read(cases.scene.encoding(cases.sam), labels) > 0
                truth = extent(alpha) > 0.5
                overlap = (found & truth).sum() / max(1, (found | truth).sum())
                picture = strip(resized(cases.scene.image, SIZE) / 255, labels / 3, found, truth)
                yield Result(cases.scene.kind, {"IoU": float(overlap)}, picture)
