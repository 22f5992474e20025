"""What the training loop needs to know about the network that it trains."""

from collections.abc import Iterable
from typing import Self

from torch import nn
from torch.utils.data import Dataset

from trissl.config import Config
from trissl.data.catalogue import Catalogue
from trissl.evaluation import Result


class Task(nn.Module):
    """`forward` maps one item of `batches` to named losses, whose sum is minimised.

    It is a module so that DistributedDataParallel sees all of a step's passes as one.
    """

    def __init__(self, network: nn.Module, config: Config, catalogue: Catalogue) -> None:
        super().__init__()
        self.network, self.config, self.catalogue = network, config, catalogue

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.config.frozen_norms:
            for norm in self.norms():
                norm.eval()
        return self

    def norms(self) -> list[nn.BatchNorm2d]:
        return [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]

    def batches(self, rank: int) -> Dataset:
        """Indexed by step."""
        raise NotImplementedError

    def validate(self, network: nn.Module) -> Iterable[Result]:
        """Scores a copy of the network, which it may alter."""
        raise NotImplementedError
