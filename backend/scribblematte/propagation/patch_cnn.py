"""CNN propagation (Smart Scribbles, section 3.3): a small network, trained on the image itself."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional as F

from scribblematte.labels import MARKS
from scribblematte.pixels import resized
from scribblematte.progress import Progress
from scribblematte.propagation.superpixels import Superpixels

PATCH = 16
EPOCHS = 20
BATCH = 64
CONFIDENT = 0.9  # a superpixel this sure after the Markov phase joins the training set
MOST_EXAMPLES = 256  # of each label


class PatchNetwork(nn.Module):
    """One branch reads a superpixel's rectangle, the other its position. Their vectors add."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.visual = nn.Sequential(
            *(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(32, 256, PATCH // 4), nn.Flatten()),
        )
        self.spatial = nn.Linear(2, 256)
        self.classify = nn.Linear(256, len(MARKS))
        for weight in self.parameters():  # from our own generator, so that results repeat
            bound = (3 / weight[0].numel()) ** 0.5 if weight.ndim > 1 else 0.1
            nn.init.uniform_(weight, -bound, bound, generator)

    def forward(self, patches: Tensor, centres: Tensor) -> Tensor:
        return self.classify((self.visual(patches) + self.spatial(centres)).relu())


def propagate(
    superpixels: Superpixels, chances: np.ndarray, progress: Progress
) -> np.ndarray | None:
    """N x 3 probabilities, or None if `chances` is sure of no foreground, or of no background."""
    generator = torch.Generator().manual_seed(0)
    groups = [torch.from_numpy(np.flatnonzero(chances[:, k] >= CONFIDENT)) for k in range(2)]
    if not all(map(len, groups)):
        return None
    boxes = ndimage.find_objects(superpixels.index + 1)
    pixels = np.stack([resized(superpixels.image[box], (PATCH, PATCH)) for box in boxes])
    patches = (torch.from_numpy(pixels).permute(0, 3, 1, 2) - 128.0) / 64
    centres = 4 * torch.from_numpy(superpixels.centres()) - 2
    network = PatchNetwork(generator)
    optimiser = torch.optim.Adam(network.parameters())
    count = min(MOST_EXAMPLES, max(BATCH, *map(len, groups)))
    classes = torch.arange(2).repeat(count)
    for epoch in range(EPOCHS):
        progress("Learning the subject", epoch / EPOCHS)
        optimiser.param_groups[0]["lr"] = 3e-3 * (1 - epoch / EPOCHS)
        drawn = [
            group[torch.randint(len(group), (count,), generator=generator)] for group in groups
        ]
        examples = torch.stack(drawn, 1).flatten()  # the two labels alternate, and so weigh alike
        for batch, targets in zip(examples.split(BATCH), classes.split(BATCH), strict=True):
            optimiser.zero_grad()
            with torch.enable_grad():
                F.cross_entropy(network(patches[batch], centres[batch]), targets).backward()
            optimiser.step()
    with torch.no_grad():
        return network(patches, centres).softmax(1).numpy()
