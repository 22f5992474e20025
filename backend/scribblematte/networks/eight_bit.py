"""Runs convolutions on bytes, which an x86 CPU does about twice as fast as on floats.

Maps stay bytes from one convolution to the next. Both of them measured the same map, so they agree
on what a byte means. A map that a ReLU follows has 0 as its least value, and needs no other ReLU.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.networks.base import Conv, doubled

Span = tuple[float, float]  # the values of bytes 0 and 255
Spans = dict[str, dict[str, Span]]  # by layer, and by role: "input", "output", "skip", "part 0"...

CLIPPED = 0.1  # the share of pictures whose very largest value is given up, for finer steps


def supported(device: torch.device) -> bool:
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx2")) and torch.backends.mkldnn.is_available()


def _largest_weight() -> int:
    """Without VNNI, two products must sum within 16 bits. `_rounded` may add one."""
    features = torch.cpu.get_capabilities()
    return 126 if features.get("avx512_vnni") or features.get("avx_vnni") else 63


def measured(network: nn.Module, passes: Iterable[Callable[[], object]]) -> Spans:
    """The spans of the maps that the network's `Conv` layers see, over some passes through it."""
    names = {layer: name for name, layer in network.named_modules() if isinstance(layer, Conv)}
    extremes: dict[tuple[str, str], list[Span]] = defaultdict(list)
    waiting: list[tuple[str, str, Tensor]] = []

    def note(layer: Conv, given: tuple[Any, ...], output: Tensor) -> None:
        roles = dict(zip(("input", "skip"), given, strict=False), output=output)
        if isinstance(x := given[0], list):
            roles |= {"input": torch.cat(x, 1)} | {f"part {n}": part for n, part in enumerate(x)}
        waiting.extend((names[layer], role, roles[role]) for role in roles)

    hooks = [layer.register_forward_hook(note) for layer in names]
    for run in passes:
        run()
        for name, role, maps in waiting:  # by now each ReLU has been applied, in place
            extremes[name, role].append((max(0, -float(maps.min())), float(maps.max())))
        waiting.clear()
    for hook in hooks:
        hook.remove()
    spans: Spans = defaultdict(dict)
    for (name, role), found in extremes.items():
        below, above = np.quantile(found, 1 - CLIPPED, axis=0).tolist()
        spans[name][role] = -below, max(above, 1e-3)
    return dict(spans)


def convert(network: nn.Module, spans: Spans) -> None:
    """Replaces the layers in place. Batch norms must be folded in already."""
    for name, own in spans.items():
        network.set_submodule(name, ByteConv(network.get_submodule(name), own))


class ByteConv(nn.Module):
    """Stands in for a `Conv`. Only the maps in a list may be floats. It writes over `skip`."""

    def __init__(self, layer: nn.Module, spans: dict[str, Span]) -> None:
        super().__init__()
        assert isinstance(layer, Conv)
        self.codes = {role: _code(span) for role, span in spans.items()}
        self.last = layer.last
        self.geometry = list(layer.stride), list(layer.padding), [1, 1], 1
        steps = layer.weight.float().abs().amax((1, 2, 3)).clamp(min=1e-8) / _largest_weight()
        weight = _rounded(layer.weight.float() / steps[:, None, None, None])
        packed = torch.ops.onednn.qconv_prepack(weight, steps, *self.codes["input"], *self.geometry)
        self.kernel = packed, steps, torch.zeros(1, dtype=torch.long)
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.float(), False)

    def forward(
        self, x: Tensor | list[Tensor], skip: Tensor | None = None, *, norm: object = None
    ) -> Tensor:
        if isinstance(x, list):
            x = torch.cat(
                [self._recoded(part, f"part {n}", "input") for n, part in enumerate(x)], 1
            )
        x = x.contiguous(memory_format=torch.channels_last)
        if skip is not None and x.shape[2] < skip.shape[2]:
            x = doubled(x)
        convolve = torch.ops.onednn.qconv2d_pointwise
        output = (1.0, 0, torch.float32) if self.last else (*self.codes["output"], None)
        if skip is None:
            middle = self.bias, *self.geometry, *output
            return convolve.default(x, *self.codes["input"], *self.kernel, *middle, "none", [], "")
        middle = skip, self.bias, *self.geometry, *output, *self.codes["skip"]
        return convolve.binary(
            x, *self.codes["input"], *self.kernel, *middle, "sum", None, "none", [], ""
        )

    def _recoded(self, maps: Tensor, role: str, wanted: str) -> Tensor:
        """Floats, or bytes in the code of one role, as bytes in that of another."""
        step, zero = self.codes[role] if maps.dtype == torch.uint8 else (1.0, 0)
        new_step, new_zero = self.codes[wanted]
        order = (0, 2, 3, 1) if maps.stride(1) == 1 else (0, 1, 2, 3)  # as it lies in memory
        values = maps.permute(order).numpy()
        rows, gain = values.reshape(-1, values.shape[3]), step / new_step
        recoded = cv2.addWeighted(rows, gain, rows, 0, new_zero - gain * zero, dtype=cv2.CV_8U)
        return torch.from_numpy(recoded).view(values.shape).permute(*np.argsort(order))


def _rounded(kernels: Tensor) -> Tensor:
    """Each tap makes up for the error of those before it, so flat areas keep their response."""
    sums = F.pad(kernels.flatten(2).cumsum(2).round(), (1, 0))
    return sums.diff().reshape(kernels.shape).to(torch.int8)


def _code(span: Span) -> tuple[float, int]:
    """The value of one step, and the byte that stands for 0."""
    step = (span[1] - span[0]) / 255
    return step, round(-span[0] / step)
