"""The trimap head's batches, losses and validation."""

from collections.abc import Iterator

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from scribblematte import devices
from scribblematte.labels import UNKNOWN
from scribblematte.networks.trimap_head import Logits
from trissl.config import Config
from trissl.data.catalogue import Catalogue
from trissl.data.crops import Batch
from trissl.evaluation import Result, strip
from trissl.head.cases import IGNORED, all_cases
from trissl.head.supply import Supply
from trissl.task import Task

INPUTS = ("evidence", "alike", "fine", "middle", "deep")
CROP = 12  # sixteenths of the grid


@torch.no_grad()
def mendable(logits: Logits, batch: Batch) -> Tensor:
    """The squared error that a stroke could mend.

    That leaves out what is too thin for a brush, and soft parts that are already to be matted.
    """
    soft = (batch["classes"] == UNKNOWN - 1) * logits.classes.softmax(1)[:, UNKNOWN - 1, None]
    error = (logits.alpha.sigmoid() - batch["alpha"]).square() * (1 - 0.8 * soft)
    return F.max_pool2d(-F.max_pool2d(-error, 3, 1, 1), 3, 1, 1)


def _varied(rng: Generator, case: Batch) -> Batch:
    """Crops, mirrors and thins out the features, since the scenes are few."""
    top, left = rng.integers(16 - CROP + 1, size=2)
    mirrored = rng.random() < 0.4
    varied = {}
    for name, maps in case.items():
        unit = maps.shape[3] // 16
        maps = maps[..., top * unit : (top + CROP) * unit, left * unit : (left + CROP) * unit]
        varied[name] = maps.flip(3) if mirrored else maps
    kept = torch.from_numpy(rng.random((1, 256, 1, 1)) > 0.15) * (rng.random() > 0.1)
    return varied | {"deep": varied["deep"] * kept / 0.85}


class Batches(Supply):
    def __getitem__(self, step: int) -> dict[str, Batch]:
        rng, scenes = self.drawn(step)
        if count := self.config.data.fresh:
            cases = [each.case(n % each.takes, rng) for each in scenes for n in range(count)]
        else:
            cases = [_varied(rng, each.case(int(rng.integers(each.takes)), rng)) for each in scenes]
        return {"labelled": {key: torch.cat([case[key] for case in cases]) for key in cases[0]}}


class HeadTask(Task):
    def __init__(self, network: nn.Module, config: Config, catalogue: Catalogue) -> None:
        super().__init__(network, config, catalogue)
        scenes, self.held_out = all_cases(config, catalogue)
        for cases in tqdm([] if config.data.fresh else scenes, "Running SAM", mininterval=1):
            for take in range(cases.takes):
                cases.stored(take)

    def batches(self, rank: int) -> Batches:
        return Batches(self.config, self.catalogue, rank)

    def forward(self, batches: dict[str, Batch]) -> dict[str, Tensor]:
        batch = batches["labelled"]
        logits = self._logits(self.network, batch)
        truth, trusted = batch["alpha"], batch["classes"] != IGNORED
        miss = logits.alpha.sigmoid() - truth
        alpha = (
            F.binary_cross_entropy_with_logits(logits.alpha, truth, reduction="none") + miss.abs()
        )
        # The score is a root per image, so an image that is nearly right still matters.
        root = (miss.square() * trusted).mean((1, 2, 3)).add(1e-4).sqrt().mean()
        return {
            "trimap": F.cross_entropy(logits.classes, batch["classes"][:, 0], ignore_index=IGNORED),
            "alpha": (alpha * (0.3 + 0.7 * trusted)).mean() + root,
            "doubt": F.binary_cross_entropy_with_logits(logits.doubt, mendable(logits, batch)),
        }

    @torch.no_grad()
    def validate(self, network: nn.Module) -> Iterator[Result]:
        device = next(network.parameters()).device
        for cases in self.held_out:
            case = cases.case(0)
            logits = self._logits(network, {name: maps.to(device) for name, maps in case.items()})
            alpha, truth = logits.alpha.sigmoid()[0, 0].cpu(), case["alpha"][0, 0]
            prior = (case["evidence"][0, 0] > 0).float()
            errors = {
                "RMSE": F.mse_loss(alpha, truth).sqrt().item(),
                "RMSE of SAM alone": F.mse_loss(prior, truth).sqrt().item(),
            }
            classes = logits.classes.softmax(1)[0, [0, 2, 1]].permute(1, 2, 0).cpu()
            maps = (picture.numpy() for picture in (classes, alpha, truth))
            yield Result(cases.scene.kind, errors, strip(cases.evidence().photo / 255, *maps))

    def _logits(self, network: nn.Module, batch: Batch) -> Logits:
        with devices.mixed_precision(batch["alpha"].device, self.config.mixed_precision):
            return network(*(batch[name].float() for name in INPUTS))
