"""Checkpoints: everything that a killed run needs to go on exactly as it would have."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from scribblematte.atomic import replacing
from scribblematte.errors import InputError
from scribblematte.networks import store
from trissl.config import Config

FORMAT = 2
NAME = "checkpoint.pt"
# Settings that may differ when a run resumes, since they do not say what is learned.
INCIDENTAL: dict[str, Any] = {
    **dict.fromkeys(["out", "stop", "device", "checkpoint_every", "validate_every"], True),
    "data": {"cache", "workers"},
}


def save(config: Config, step: int, parts: dict[str, Any]) -> None:
    state = {
        "format": FORMAT,
        "step": step,
        "architecture": store.architecture(parts["network"]),
        "config": config.model_dump(mode="json"),
        "parts": {name: part.state_dict() for name, part in parts.items()},
    }
    with replacing(config.out / NAME) as partial:
        torch.save(state, partial)


def resume(config: Config, parts: dict[str, Any]) -> int:
    """Restores `parts` from the run's checkpoint, and returns the number of steps done."""
    state = read(config.out / NAME)
    before = Config.model_validate(state["config"]).model_dump(exclude=INCIDENTAL)
    now = config.model_dump(exclude=INCIDENTAL)
    if changed := [key for key in now if now[key] != before[key]]:
        raise InputError(
            f"{config.out} holds a run with another value of `{changed[0]}`: choose a new `out`"
        )
    for name, part in parts.items():
        part.load_state_dict(state["parts"][name])
    return int(state["step"])


def read(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
        newer = state["format"] > FORMAT
    except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is missing, or is not a trissl checkpoint") from error
    if newer:
        raise InputError(f"{path} was made by a newer release: upgrade Smart Scribble Matte")
    if state["format"] == 1:  # a run's network was then always the one that its config named
        state["architecture"] = state["config"]["network"]
    return state


def network_in(path: Path) -> nn.Module:
    """The network in a run's folder, a checkpoint or a weights file."""
    if path.suffix == ".safetensors":
        return store.load(path, nn.Module)
    state = read(path / NAME if path.is_dir() else path)
    network = store.ARCHITECTURES[state["architecture"]]()
    network.load_state_dict(state["parts"]["network"])
    return network.eval()
