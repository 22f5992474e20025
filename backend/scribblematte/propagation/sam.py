"""SAM 2.1 (Ravi et al., 2024): one encoding of the image, then cheap masks from points."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.devices import fast_dtype
from scribblematte.networks.base import standardise

SIDE = 1024  # the image is stretched to this square
GRID = 256  # and masks come back on this one

Point = tuple[int, int, bool]  # x and y on the grid, and whether it is on the subject


class Encoding(NamedTuple):
    """Frozen features: 1 x 32 x 256 x 256, 1 x 64 x 128 x 128 and 1 x 256 x 64 x 64."""

    fine: Tensor
    middle: Tensor
    deep: Tensor


def _sliced_attention(
    _module: object, query: Tensor, key: Tensor, value: Tensor, scaling: float, **_: object
) -> tuple[Tensor, None]:
    """Without AMX, torch's fused CPU attention gains nothing from bfloat16. Plain products do."""
    if query.shape[2] > 16 * key.shape[2]:  # a softmax along short rows is slow
        weights = (key * scaling @ query.transpose(2, 3)).softmax(2)
        return (weights.transpose(2, 3) @ value).transpose(1, 2), None
    key, value = key.transpose(2, 3).contiguous(), value.contiguous()
    slices = (query * scaling).split(max(1, 2**21 // key.shape[3]), 2)
    return torch.cat([(part @ key).softmax(3) @ value for part in slices], 2).transpose(1, 2), None


class Decoder(nn.Module):
    """Runs the layers of SAM's mask decoder.

    The library's own `forward` changes the maps' memory layout, which doubles the time on a CPU.
    """

    def __init__(self, layers: Any, positions: Tensor) -> None:
        super().__init__()
        self.layers, self.positions = layers, positions

    def forward(
        self, encoding: Encoding, sparse: Tensor, dense: Tensor, count: int = 4
    ) -> tuple[Tensor, Tensor]:
        """For each of B prompts on one picture: its first `count` masks' logits, and ratings."""
        own, positions = self.layers, self.positions
        fine, middle, deep, dense = (
            maps.to(positions, memory_format=torch.channels_last) for maps in (*encoding, dense)
        )
        outputs = (own.obj_score_token, own.iou_token, own.mask_tokens)
        asking = torch.cat([output.weight for output in outputs]).expand(len(sparse), -1, -1)
        tokens = torch.cat([asking, sparse.to(positions)], 1)[:, None]
        tokens, cells = own.transformer(tokens, deep + dense, positions, None)
        x = own.upscale_conv1(cells[:, 0].unflatten(1, deep.shape[2:]).permute(0, 3, 1, 2)) + middle
        x = F.gelu(own.upscale_conv2(F.gelu(own.upscale_layer_norm(x))) + fine)
        kernels = [own.output_hypernetworks_mlps[n](tokens[:, 0, 2 + n]) for n in range(count)]
        masks = x.permute(0, 2, 3, 1).flatten(1, 2) @ torch.stack(kernels, 2)
        masks = masks.transpose(1, 2).unflatten(2, x.shape[2:])
        return masks.float(), own.iou_prediction_head(tokens[:, 0, 1])[:, :count].float()


def _single(masks: np.ndarray, ratings: np.ndarray) -> int:
    """SAM's rule for one answer: its first mask or, if that is hazy, its best other."""
    crisp = (masks[0] > 0.05).sum() >= 0.98 * (masks[0] > -0.05).sum()
    return 0 if crisp else 1 + int(ratings[1:].argmax())


class Sam:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AttentionInterface, Sam2Model

        self.device, self.dtype = device, fast_dtype(device)
        AttentionInterface.register("sliced", _sliced_attention)
        attention = "sliced" if self.dtype == torch.bfloat16 else "sdpa"
        model = Sam2Model.from_pretrained(
            folder, local_files_only=True, attn_implementation=attention
        ).eval()
        with torch.no_grad():
            positions = model.get_image_wide_positional_embeddings()
        self.model = model.requires_grad_(False).to(device, self.dtype)
        self.model.prompt_encoder.float()  # coordinates need more bits than half precision has
        self.decoder = Decoder(self.model.mask_decoder, self._cast(positions))

    @torch.no_grad()
    def encode(self, image: np.ndarray) -> Encoding:
        """`image` is RGB bytes."""
        square = torch.from_numpy(cv2.resize(image, (SIDE, SIDE))).permute(2, 0, 1)[None]
        features = self.model.get_image_embeddings(self._cast(standardise(square / 255)))
        return Encoding(*map(self._cast, features))

    @torch.no_grad()
    def decode(
        self, encoding: Encoding, points: list[Point], previous: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mask logits (N x GRID x GRID) and SAM's own rating of each, in 0..1.

        A first prompt is ambiguous, and gets three masks. One with a `previous` mask gets one.
        """
        mask = None if previous is None else torch.tensor(previous, device=self.device)[None, None]
        sparse, dense = self.embed(torch.tensor(points)[None], mask)
        masks, ratings = self._decoded(encoding, sparse, dense)
        kept = np.s_[1:] if previous is None else [_single(masks, ratings)]
        return masks[kept], ratings[kept]

    @torch.no_grad()
    def in_box(self, encoding: Encoding, corners: np.ndarray) -> np.ndarray:
        """The logits of the thing that fills a box: left, top, right and bottom on the grid."""
        box = torch.tensor(corners, device=self.device)[None, None].float() * (SIDE / GRID)
        sparse, dense = self.model.prompt_encoder(None, None, box, None)
        masks, ratings = self._decoded(encoding, sparse[0], dense)
        return masks[_single(masks, ratings)]

    @torch.no_grad()
    def embed(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """SAM's embeddings of B x N x 3 points, with one of padding, and of a mask or its lack."""
        prompt = points.to(self.device)[None]
        places = (prompt[..., :2] + 0.5) * (SIDE / GRID)
        sparse, dense = self.model.prompt_encoder(places, prompt[..., 2], None, mask)
        return sparse[0], dense[..., :1, :1] if mask is None else dense

    def _decoded(
        self, encoding: Encoding, sparse: Tensor, dense: Tensor
    ) -> tuple[np.ndarray, np.ndarray]:
        masks, ratings = self.decoder(encoding, sparse, dense)
        return masks[0].contiguous().cpu().numpy(), ratings[0].cpu().numpy()

    def _cast(self, features: Tensor) -> Tensor:
        return features.to(self.device, self.dtype, memory_format=torch.channels_last)
