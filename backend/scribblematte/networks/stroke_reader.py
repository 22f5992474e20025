"""Teaches SAM's mask decoder to read strokes, and to take them for whole objects.

SAM is left as it is. This holds only what is added: embeddings of the strokes, and low-rank
changes to the decoder's linear layers (LoRA; Hu et al., 2022).
"""

import torch
from torch import Tensor, nn

from scribblematte.networks.base import conv3

WIDTH, RANK = 256, 16
POINTS = (8, 8, 4)  # taken from the strokes of each colour
MAPS = 9  # channels: see `propagation.reading.stroke_maps`
SPARE_TOKENS = 4


def _adapted() -> dict[str, tuple[int, int]]:
    """The outputs and inputs of each layer that is changed, by its name in the decoder."""
    layers = {
        f"output_hypernetworks_mlps.0.{name}": (WIDTH, WIDTH) for name in ("proj_in", "layers.0")
    }
    attentions = {"transformer.final_attn_token_to_image": WIDTH // 2}
    for block in ("transformer.layers.0", "transformer.layers.1"):
        layers |= {f"{block}.mlp.proj_in": (2048, WIDTH), f"{block}.mlp.proj_out": (WIDTH, 2048)}
        attentions[f"{block}.self_attn"] = WIDTH
        for way in ("token_to_image", "image_to_token"):
            attentions[f"{block}.cross_attn_{way}"] = WIDTH // 2
    for name, inner in attentions.items():
        layers |= {f"{name}.{part}_proj": (inner, WIDTH) for part in "qkv"}
        layers[f"{name}.o_proj"] = (WIDTH, inner)
    return layers


ADAPTED = _adapted()


class StrokeReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.zeros(sum(POINTS) + SPARE_TOKENS + 1, WIDTH))
        nn.init.normal_(self.tokens[sum(POINTS) : -1], std=0.1)
        self.read, self.widen = conv3(MAPS, 32), nn.Conv2d(32, WIDTH, 1)
        nn.init.zeros_(self.widen.weight)
        nn.init.zeros_(self.widen.bias)  # type: ignore[arg-type]
        self.up = nn.ParameterList(torch.zeros(outputs, RANK) for outputs, _ in ADAPTED.values())
        self.down = nn.ParameterList(
            torch.randn(RANK, inputs) / inputs**0.5 for _, inputs in ADAPTED.values()
        )

    def forward(self, sparse: Tensor, dense: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Adds to SAM's embeddings of the points, and of an absent mask."""
        return sparse + self.tokens, dense + self.widen(self.read(maps).relu_())

    def changed(self, decoder: nn.Module) -> dict[str, Tensor]:
        """The decoder's weights that differ, by name."""
        changed = {}
        for layer, up, down in zip(ADAPTED, self.up, self.down, strict=True):
            weight = decoder.get_parameter(name := f"layers.{layer}.weight")
            changed[name] = (weight + up @ down).to(weight.dtype)
        return changed
