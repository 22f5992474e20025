"""SAM 2.1 (Ravi et al., 2024): one encoding of the image, then cheap masks from points."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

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
    key, value = key.transpose(2, 3).contiguous(), value.contiguous()
    slices = (query * scaling).split(max(1, 2**21 // key.shape[3]), 2)
    return torch.cat([(part @ key).softmax(3) @ value for part in slices], 2).transpose(1, 2), None


class Sam:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AttentionInterface, Sam2Model, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.device, self.dtype = device, fast_dtype(device)
        AttentionInterface.register("sliced", _sliced_attention)
        attention = "sliced" if self.dtype == torch.bfloat16 else "sdpa"
        model = Sam2Model.from_pretrained(
            folder, local_files_only=True, attn_implementation=attention
        ).eval()
        with torch.no_grad():
            positions = model.get_image_wide_positional_embeddings()
        self.positions = self._cast(positions)
        self.model = model.to(device, self.dtype)
        self.model.prompt_encoder.float()  # coordinates need more bits than half precision has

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
        prompt = torch.tensor(points, device=self.device)[None, None]
        mask = None if previous is None else torch.tensor(previous, device=self.device)[None, None]
        sparse, dense = self.model.prompt_encoder(
            input_points=(prompt[..., :2] + 0.5) * (SIDE / GRID),
            input_labels=prompt[..., 2],
            input_boxes=None,
            input_masks=mask,
        )
        masks, ratings, *_ = self.model.mask_decoder(
            image_embeddings=self._cast(encoding.deep),
            image_positional_embeddings=self.positions,
            sparse_prompt_embeddings=sparse.to(self.dtype),
            dense_prompt_embeddings=self._cast(dense),
            multimask_output=previous is None,
            high_resolution_features=[self._cast(encoding.fine), self._cast(encoding.middle)],
        )
        return masks[0, 0].float().cpu().numpy(), ratings[0, 0].float().cpu().numpy()

    def _cast(self, features: Tensor) -> Tensor:
        return features.to(self.device, self.dtype, memory_format=torch.channels_last)
