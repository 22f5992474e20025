"""The training loop, in one process or under torchrun."""

import copy
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from scribblematte import devices
from scribblematte.errors import InputError
from scribblematte.networks import store
from scribblematte.networks.base import MattingNetwork
from scribblematte.networks.compact import Compact, Swift
from trissl import checkpoints, evaluation, optimisers
from trissl.branches import TriSSL
from trissl.config import Config
from trissl.data.catalogue import Catalogue
from trissl.data.crops import Batch
from trissl.head.reader_task import ReaderTask
from trissl.head.task import HeadTask
from trissl.replay import Replayer
from trissl.task import Task

WEIGHTS = "weights.safetensors"
SAMPLE_MATTES = 4
TASKS: dict[str, type[Task]] = {"stroke-reader": ReaderTask, "trimap-head": HeadTask}


def train(config: Config) -> None:
    """Trains to `config.steps`, from the checkpoint in `config.out` if there is one."""
    catalogue = Catalogue(config)
    with _process_group(config) as (rank, device):
        Run(config, catalogue, rank, device).finish()


class Run:
    def __init__(self, config: Config, catalogue: Catalogue, rank: int, device: torch.device):
        self.config, self.rank, self.device = config, rank, device
        resuming = (config.out / checkpoints.NAME).exists()
        torch.manual_seed(config.seed)
        network = checkpoints.network_in(config.out) if resuming else _new_network(config)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        kind = TASKS.get(config.network, TriSSL)
        placed = config.model_copy(update={"device": str(device)})  # for its workers' SAM
        self.task: Task = kind(network, placed, catalogue).train()
        self.optimisers = optimisers.build(network, config.optimiser)
        self.rates = [optimiser.param_groups[0]["lr"] for optimiser in self.optimisers]
        scaled = config.mixed_precision and devices.fast_dtype(device) == torch.float16
        self.scaler = torch.GradScaler(device.type, enabled=scaled)
        self.parts: dict[str, Any] = {"network": network, "scaler": self.scaler}
        self.parts |= {f"optimiser {i}": part for i, part in enumerate(self.optimisers)}
        self.done = checkpoints.resume(config, self.parts) if resuming else 0
        self.replayer = Replayer(config)
        together = distributed.is_initialized()
        self.losses = DistributedDataParallel(self.task) if together else self.task

    def finish(self) -> None:
        config = self.config
        end = min(config.steps, config.stop or config.steps)
        for batches in self._loader(self.replayer.needed(self.done)):
            self.replayer.keep(self._on_device(batches["labelled"]))
        loader = self._loader(range(self.done, end))
        if self.rank > 0:
            for batches in loader:
                self.step(batches)
            return
        bar = tqdm(loader, "Training", end, initial=self.done, unit="step", mininterval=1)
        with SummaryWriter(config.out, purge_step=self.done + 1) as board:
            for batches in bar:
                losses = self.step(batches)
                bar.set_postfix(losses, refresh=False)
                for name, value in losses.items():
                    board.add_scalar(f"loss/{name}", value, self.done)
                last = self.done == end
                if last:
                    self.settle_batch_norms()
                if last or self.done % config.checkpoint_every == 0:
                    checkpoints.save(config, self.done, self.parts)
                if last or self.done % config.validate_every == 0:
                    self._validate(board)
        store.save(self.task.network, config.out / WEIGHTS)

    def _loader(self, steps: range) -> DataLoader:
        workers = self.config.data.workers if steps else 0
        return DataLoader(
            self.task.batches(self.rank),
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            # Fresh scenes go through SAM in the workers, and a forked process cannot use the GPU.
            multiprocessing_context="spawn" if workers and self.config.data.fresh else None,
            pin_memory=self.device.type == "cuda",
            worker_init_fn=_keep_to_one_core,
        )

    def _on_device(self, batch: Batch) -> Batch:
        return {name: maps.to(self.device, non_blocking=True) for name, maps in batch.items()}

    def step(self, batches: dict[str, Batch]) -> dict[str, float]:
        settings = self.config.optimiser
        on_device = {name: self._on_device(batch) for name, batch in batches.items()}
        if self.config.replay.batches:
            on_device["labelled"] = self.replayer.joined(self.done, on_device["labelled"])
        losses = self.losses(on_device)
        total = torch.stack(list(losses.values())).sum()
        if not self.scaler.is_enabled() and not total.isfinite():
            raise InputError(f"the loss is not finite at step {self.done}: lower optimiser.rate")
        self.scaler.scale(total).backward()
        share = optimisers.schedule(self.done, self.config.steps, settings.warm_up)
        for optimiser, rate in zip(self.optimisers, self.rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * share
            self.scaler.unscale_(optimiser)
        if settings.clip:
            nn.utils.clip_grad_norm_(self.task.parameters(), settings.clip)
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        self.done += 1
        return {name: loss.item() for name, loss in losses.items()}

    @torch.no_grad()
    def settle_batch_norms(self) -> None:
        """Running statistics echo the last few batches, unlabelled ones too. Means do better."""
        norms = self.task.norms()
        batches = self.task.batches(self.rank)
        for count in range(self.config.settling_batches):
            for norm in norms:
                norm.momentum = 1 / (count + 1)
            labelled = batches[self.config.steps + count]["labelled"]
            self.task({"labelled": self._on_device(labelled)})

    def _validate(self, board: SummaryWriter) -> None:
        results = list(self.task.validate(copy.deepcopy(self.task.network).eval()))
        if not results:
            return
        means = evaluation.means(results)
        for name, value in means.items():
            board.add_scalar(f"validation/{name}", value, self.done)
        for number, result in enumerate(results[:: -(-len(results) // SAMPLE_MATTES)]):
            board.add_image(f"matte/{number}", result.picture, self.done, dataformats="HWC")
        line = json.dumps({"step": self.done} | {k: round(v, 4) for k, v in means.items()})
        tqdm.write(line)
        with (self.config.out / "validation.jsonl").open("a") as log:
            print(line, file=log)


def _keep_to_one_core(_worker: int) -> None:
    cv2.setNumThreads(0)


def _new_network(config: Config) -> nn.Module:
    kind = store.ARCHITECTURES[config.network]
    if config.weights and kind is not Swift:
        return store.load(config.weights, kind)
    network = kind()
    if config.weights:  # compact weights have all but the outermost layers of the detail stage
        given, own = store.load(config.weights, Compact).state_dict(), network.state_dict()
        fitting = {k: v for k, v in given.items() if k in own and v.shape == own[k].shape}
        network.load_state_dict(own | fitting)
    elif config.pretrained and isinstance(network, MattingNetwork) and network.BACKBONE:
        file = hf_hub_download(network.BACKBONE, "model.safetensors")
        network.load_backbone(safetensors.torch.load_file(file))
    return network


@contextmanager
def _process_group(config: Config) -> Iterator[tuple[int, torch.device]]:
    device = devices.choose(config.device)
    torch.backends.cudnn.benchmark = True  # every batch has the same shape
    if not distributed.is_torchelastic_launched():
        yield 0, device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), device
    finally:
        distributed.destroy_process_group()
