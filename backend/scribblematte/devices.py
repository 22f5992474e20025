"""Where networks run, and in which precision."""

from functools import cache

import torch

from scribblematte.errors import InputError

CPU = torch.device("cpu")


def choose(name: str | None = None) -> torch.device:
    """The named device, or else CUDA, then Apple's MPS, then the CPU."""
    present = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name is None:
        return torch.device(next(kind for kind, count in present.items() if count))
    kind, _, index = name.partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= present.get(kind, 0):
        usable = ", ".join(kind for kind, count in present.items() if count)
        raise InputError(f"there is no device {name!r} here: use {usable}")
    return torch.device(name)


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. Emulated, it is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    dtype = fast_dtype(device)
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype, enabled)
