"""Weights files: safetensors, so that loading one never runs code from it."""

import json
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
from torch import nn

from scribblematte.atomic import replacing
from scribblematte.errors import InputError
from scribblematte.networks.baselines import Elgt, MatteFormer
from scribblematte.networks.compact import Compact, Swift
from scribblematte.networks.eight_bit import Spans
from scribblematte.networks.stroke_reader import StrokeReader
from scribblematte.networks.trimap_head import TrimapHead

FORMAT = 1
SHIPPED = Path(__file__).parent.parent / "weights"
ARCHITECTURES: dict[str, type[nn.Module]] = {
    "compact": Compact,
    "swift": Swift,
    "matteformer": MatteFormer,
    "elgt": Elgt,
    "stroke-reader": StrokeReader,
    "trimap-head": TrimapHead,
}

Network = TypeVar("Network", bound=nn.Module)


def architecture(network: nn.Module) -> str:
    return next(name for name, kind in ARCHITECTURES.items() if type(network) is kind)


def save(network: nn.Module, path: Path, spans: Spans | None = None) -> None:
    """Stores half precision, which halves the file and leaves the scores as they are."""
    tensors = {
        key: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for key, value in network.state_dict().items()
    }
    facts = {"format": FORMAT, "architecture": architecture(network), "spans": spans or {}}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {"scribblematte": json.dumps(facts)}))


def load(path: Path, expected: type[Network]) -> Network:
    """Builds the network that the file names, in evaluation mode."""
    try:
        header = _header(path)
        if header["format"] > FORMAT:
            raise InputError(f"{path} was made by a newer release: upgrade Smart Scribble Matte")
        network = ARCHITECTURES[header["architecture"]]()
        network.load_state_dict(safetensors.torch.load_file(path))
    except OSError as error:
        raise InputError(f"cannot read the weights {path}: {error}") from error
    except (safetensors.SafetensorError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a weights file made by `trissl export`") from error
    if not isinstance(network, expected):
        raise InputError(f"{path} holds a {header['architecture']}, not a {expected.__name__}")
    return network.eval()


def spans(path: Path) -> Spans:
    """What `eight_bit` needs, if the weights were calibrated."""
    return _header(path).get("spans", {})


def _header(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "pt") as file:
        return json.loads((file.metadata() or {})["scribblematte"])
