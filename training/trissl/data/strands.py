"""Generated subjects made of strands."""

import cv2
import numpy as np

from trissl.data.canvas import Canvas, body, draw, grow, log_uniform, points, smooth_noise, solid


def _outward(depth: np.ndarray, smoothing: float) -> np.ndarray:
    """At each pixel, the angle that leads out of the body."""
    down, across = np.gradient(cv2.GaussianBlur(depth.clip(-40, 40), (0, 0), smoothing))
    return np.arctan2(-down, -across)


def _coat(canvas: Canvas, length: float, count: int, curl: float) -> None:
    rng = canvas.rng
    depth = body(canvas)
    canvas.cover(solid(depth, rng.uniform(1, 2 + min(length, 40) / 4)))
    outward = _outward(depth, 8) + rng.normal(0, 0.7) + 0.4 * smooth_noise(rng, 8)
    places = np.argwhere(
        (depth > 0) & (rng.random(depth.shape) < np.exp(-depth.clip(0) / 25) + 0.1)
    )
    variation, scatter = rng.uniform(0.03, 0.3), log_uniform(rng, 0.04, 0.6)
    tuft = int(rng.choice([1, 1, 4, 12]))
    thickest = int(rng.choice([1, 1, 2, 3, 4]))
    opacity = rng.uniform(0.25, 1)
    for layer in range(8):
        stray = layer >= 6
        y, x = places[rng.integers(len(places), size=count // tuft // (40 if stray else 6) + 1)].T
        heading = outward[y, x] + rng.normal(0, scatter * (1 + 2 * stray), len(x))
        strands = grow(rng, np.stack([x, y], 1), heading, length * (1 + 0.7 * stray), curl)
        strands = strands.repeat(tuft, 0)
        drift = rng.normal(0, 1.8, (2, len(strands), 1, 2))
        strands += drift[0] + drift[1] * np.linspace(0, rng.uniform(0, 3), 10)[:, None]
        thickness = int(rng.integers(1, thickest + 1))
        tapered = 0.55 * draw(strands, thickness) + 0.45 * draw(strands[:, :7], thickness)
        canvas.cover(tapered * min(1, opacity * rng.uniform(0.6, 1.5)), variation)


def hair(canvas: Canvas) -> None:
    rng = canvas.rng
    count = int(log_uniform(rng, 150, 2500))
    _coat(canvas, rng.uniform(40, 170), count, log_uniform(rng, 0.02, 0.3))


def fur(canvas: Canvas) -> None:
    rng = canvas.rng
    count = int(log_uniform(rng, 1200, 7000))
    _coat(canvas, log_uniform(rng, 5, 45), count, log_uniform(rng, 0.02, 0.3))


def _flowing(canvas: Canvas, depth: np.ndarray, count: int, length: float) -> np.ndarray:
    """Paths of 24 points, as complex numbers, that leave the body and settle into one direction."""
    rng = canvas.rng
    places = np.argwhere((depth > -2) & (rng.random(depth.shape) < np.exp(-depth.clip(0) / 30)))
    y, x = places[rng.integers(len(places), size=count)].T
    outward = np.exp(1j * _outward(depth, 10))
    fall = np.exp(1j * (np.angle(outward[y, x].mean()) + rng.normal(0, 0.9)))
    along = np.linspace(0, 1, 24)
    pull = rng.uniform(0.2, 2) + along * rng.uniform(0, 4)
    angles = np.angle(outward[y, x, None] + fall * pull)
    angles += rng.normal(0, log_uniform(rng, 0.04, 0.4), (count, 1))
    angles += smooth_noise(rng, 5)[y, x, None] * along * rng.uniform(0, 0.8)
    waves = np.sin(along * rng.uniform(4, 25) + rng.uniform(0, 7, (count, 1)))
    angles += waves * log_uniform(rng, 0.03, 0.7)
    steps = np.exp(1j * angles) * length / 24 * rng.uniform(0.4, 1.2, (count, 1))
    return (x + 1j * y)[:, None] + np.cumsum(steps, 1) - steps[:, :1]


def locks(canvas: Canvas) -> None:
    """Long, dense hair: wide sheets of fine strands that part and thin out towards their tips."""
    rng = canvas.rng
    depth = body(canvas) - rng.uniform(0, 12)
    depth += max(0, 5 - depth.max())
    canvas.cover(solid(depth, rng.uniform(2, 16)))
    layers, each = 10, int(log_uniform(rng, 4, 24))
    guides = _flowing(canvas, depth, layers * each, rng.uniform(70, 260))
    strands, width = int(log_uniform(rng, 10, 50)), log_uniform(rng, 1.5, 8)
    frizz, opacity = log_uniform(rng, 0.05, 0.9), rng.uniform(0.2, 0.9)
    variation, shadow = rng.uniform(0.05, 0.35), rng.uniform(0, 0.3)
    spread = np.linspace(1, log_uniform(rng, 0.3, 3), 24)
    for group in np.split(guides, layers):
        paths = group.repeat(strands, 0)
        offsets = rng.normal(0, 1, (len(paths), 50)).view(complex)
        wild = frizz * np.exp(rng.normal(0, 0.7, (len(paths), 1)))
        paths += offsets[:, :1] * width * spread
        paths += np.cumsum(np.cumsum(offsets[:, 1:], 1), 1) * wild / 4
        for part in (paths[::2], paths[1::2]):
            ends = [path[: rng.integers(10, 25)] for path in part]
            mask = draw([points(path) for path in ends], 1)
            canvas.shade(mask, shadow)
            canvas.cover(mask * min(1, opacity * rng.uniform(0.6, 1.4)), variation)


def cords(canvas: Canvas) -> None:
    """Thick, rounded strands of one colour or of many: yarn, twigs, quills, grass."""
    rng = canvas.rng
    depth = body(canvas)
    canvas.cover(solid(depth))
    thickness, motley = log_uniform(rng, 3, 22), rng.random() < 0.5
    layers, each = 8, int(np.clip(rng.uniform(30, 240) / thickness, 1, 40))
    paths = points(_flowing(canvas, depth, layers * each, rng.uniform(70, 260)))
    for layer, group in enumerate(np.split(paths, layers)):
        if motley:
            canvas.change_material()
        width = max(2, round(thickness * rng.uniform(0.6, 1.2)))
        mask = draw(group, width)
        canvas.shade(mask, 0.9 * rng.random() * (layer > 0))
        rounded = cv2.GaussianBlur(mask, (0, 0), width / 5)
        canvas.cover(mask, 0.15, light=0.35 + 0.8 * rounded)
