"""The loaded models. Each loads once per process and device, and a GPU fault falls back."""

import gc
import logging
import threading
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from scribblematte import pretrained
from scribblematte.devices import CPU, fast_dtype
from scribblematte.errors import InputError
from scribblematte.networks import eight_bit, store
from scribblematte.networks.base import MattingNetwork
from scribblematte.networks.stroke_reader import StrokeReader
from scribblematte.networks.trimap_head import TrimapHead
from scribblematte.propagation.detector import Detector
from scribblematte.propagation.reading import Reading
from scribblematte.propagation.sam import Sam

Result = TypeVar("Result")
Network = TypeVar("Network", bound=nn.Module)

log = logging.getLogger(__name__)
_loaded: dict[tuple, Any] = {}
_locks: dict[tuple, threading.Lock] = {}


def matting(weights: Path | None, device: torch.device) -> MattingNetwork:
    return _network(weights or store.SHIPPED / "matting.safetensors", MattingNetwork, device)


def head(device: torch.device) -> TrimapHead:
    return _network(store.SHIPPED / "trimap-head.safetensors", TrimapHead, device)


def reading(device: torch.device) -> Reading:
    def load() -> Reading:
        reader = store.load(store.SHIPPED / "stroke-reader.safetensors", StrokeReader)
        return Reading(sam(device), for_inference(reader, device))

    return _once((Reading, pretrained.SAM.folder(), device), load)


def sam(device: torch.device) -> Sam:
    return _pretrained(pretrained.SAM, Sam, device)


def detector(device: torch.device) -> Detector:
    return _pretrained(pretrained.DETR, Detector, device)


def count() -> int:
    return len(_loaded)


def unload() -> None:
    _loaded.clear()
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def attempt(device: torch.device, work: Callable[[torch.device], Result]) -> Result:
    """Does the work on the device or, if a GPU fails at it, on the CPU."""
    if device.type != "cpu":
        try:
            return work(device)
        except RuntimeError as error:
            log.warning("%s failed, so the CPU takes over: %s", device, error)
    return work(CPU)


def for_inference(network: Network, device: torch.device) -> Network:
    """Alters the network in place: folds batch norms in, and casts the convolutions."""
    for module in list(network.eval().modules()):
        children = list(module.named_children())
        for (name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())
    for module in network.requires_grad_(False).to(device).modules():
        if isinstance(module, nn.Conv2d):
            module.to(fast_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _network(path: Path, kind: type[Network], device: torch.device) -> Network:
    if not path.is_file():
        raise InputError(f"there is no weights file {path}")
    key = (path.resolve(), path.stat().st_mtime_ns, kind, device)

    def load() -> Network:
        network = for_inference(store.load(path, kind), device)
        if eight_bit.supported(device):
            eight_bit.convert(network, store.spans(path))
        return network

    return _once(key, load)


def _pretrained(
    model: pretrained.Model, kind: Callable[[Path, torch.device], Result], device: torch.device
) -> Result:
    folder = model.folder()

    def load() -> Result:
        from transformers import logging as chatter

        chatter.set_verbosity_error()
        chatter.disable_progress_bar()
        try:
            return kind(folder, device)
        except RuntimeError:
            raise  # from the device
        except Exception as error:
            raise InputError(
                f"{model.name} in {folder} is damaged: run `scribblematte fetch-model`"
            ) from error

    return _once((folder, device), load)


def _once(key: tuple, load: Callable[[], Result]) -> Result:
    with _locks.setdefault(key, threading.Lock()):
        if (model := _loaded.get(key)) is None:
            model = _loaded[key] = load()
        return model
