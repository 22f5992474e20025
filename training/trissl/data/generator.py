"""Foregrounds with exact alpha and colour: hair, fur, leaves, nets, cloth, smoke, glass, blur."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.random import Generator

from trissl.data import materials, strands
from trissl.data.canvas import Canvas, lens_kernel, log_uniform

KINDS: dict[str, Callable[[Canvas], None]] = {
    kind.__name__: kind
    for kind in (
        *(strands.hair, strands.fur, strands.locks, strands.cords),
        *(materials.leaves, materials.bush, materials.net, materials.mesh, materials.cloth),
        *(materials.smoke, materials.glass, materials.blur),
    )
}


def generate(
    rng: Generator, photo: np.ndarray, odds: Mapping[str, float], centred: bool = False
) -> np.ndarray:
    """One RGBA foreground. `photo` (SIDE x SIDE x 3, float32) may lend it a texture."""
    canvas = Canvas(rng, photo, centred)
    shares = np.divide(list(odds.values()), sum(odds.values()))
    KINDS[rng.choice(list(odds), p=shares)](canvas)
    return canvas.finish(lens_kernel(rng, log_uniform(rng, 0.8, 4)) if rng.random() < 0.4 else None)
