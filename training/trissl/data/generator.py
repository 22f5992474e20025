"""Foregrounds with exact alpha and colour: hair, fur, leaves, nets, smoke, glass and blur."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

SIDE = 320
OVERSAMPLE = 2  # shapes are drawn this much larger, so that strands can be thinner than a pixel
SUBPIXEL_BITS = 4


def smooth_noise(rng: Generator, cells: int, shape: tuple[int, ...] = (SIDE, SIDE)) -> np.ndarray:
    """A random field of about unit deviation, with `cells` bumps along each side."""
    coarse = rng.standard_normal((cells, cells, *shape[2:]), dtype=np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Canvas:
    """Layers of paint over nothing, in the colours of one material."""

    def __init__(self, rng: Generator, photo: np.ndarray, centred: bool) -> None:
        self.rng, self.centred = rng, centred
        self.colour = self._material(photo)
        self.paint = self.colour * np.float32(1e-3)  # premultiplied
        self.alpha = np.full((SIDE, SIDE, 3), 1e-3, np.float32)

    def _material(self, photo: np.ndarray) -> np.ndarray:
        rng = self.rng
        if rng.random() < 0.35:
            return cv2.GaussianBlur(photo, (0, 0), log_uniform(rng, 0.4, 12))
        natural = np.array([1, 0.8, 0.6]) ** rng.uniform(0, 2) * rng.uniform(0.08, 1)
        base = natural if rng.random() < 0.5 else rng.random(3)
        patches = smooth_noise(rng, 4, photo.shape) * log_uniform(rng, 0.01, 0.15)
        shade = np.exp(smooth_noise(rng, int(rng.integers(3, 12))) * rng.uniform(0.03, 0.3))
        return np.clip((base + patches) * shade[..., None], 0, 1).astype(np.float32)

    def cover(self, mask: np.ndarray, variation: float = 0, lighten: float = 0) -> None:
        gain = np.exp(self.rng.normal(0, variation))
        colour = np.minimum(self.colour * np.float32(gain) + np.float32(lighten), 1)
        weight = cv2.merge([mask.astype(np.float32)] * 3)
        self.paint += weight * (colour - self.paint)
        self.alpha += weight * (1 - self.alpha)

    def finish(self, kernel: np.ndarray | None = None) -> np.ndarray:
        """RGBA bytes. `kernel` blurs the subject, wholly or as in a shallow depth of field."""
        layers = cv2.merge([self.paint, self.alpha[..., 0]])
        if kernel is not None:
            share = np.clip(smooth_noise(self.rng, 3) + self.rng.uniform(0, 2), 0, 1)[..., None]
            layers += share * (cv2.filter2D(layers, -1, kernel) - layers)
        layers[..., :3] /= layers[..., 3:]
        return (layers.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def _draw(paths: np.ndarray, thickness: int | None) -> np.ndarray:
    """Coverage of N x points x 2 paths, stroked or (with no thickness) filled."""
    sheet = np.zeros((SIDE * OVERSAMPLE,) * 2, np.uint8)
    fixed = list((paths * (OVERSAMPLE << SUBPIXEL_BITS)).astype(np.int32))
    if thickness is None:
        for outline in fixed:
            cv2.fillPoly(sheet, [outline], 255, cv2.LINE_AA, SUBPIXEL_BITS)
    else:
        cv2.polylines(sheet, fixed, False, 255, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return cv2.resize(sheet, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)


def _body(canvas: Canvas) -> np.ndarray:
    """A blob, as its signed distance in pixels: positive inside."""
    rng = canvas.rng
    field = smooth_noise(rng, int(rng.integers(3, 6))) + smooth_noise(rng, 14) * rng.uniform(0, 0.2)
    share = rng.uniform(0.5, 0.75)
    if canvas.centred:
        field -= np.hypot(*(np.mgrid[:SIDE, :SIDE] - SIDE / 2)) / 25
        share = 0.55 + share / 2.5
    field -= np.quantile(field[::8, ::8], share)
    slope = np.hypot(*np.gradient(field))
    return field / (slope + 0.3 * slope.mean())


def _solid(depth: np.ndarray, softness: float = 1.2) -> np.ndarray:
    return np.clip(depth / softness + 0.5, 0, 1)


def _grow(
    rng: Generator, roots: np.ndarray, heading: np.ndarray, length: float, curl: float
) -> np.ndarray:
    """Strands of 10 steps. Neighbours bend alike, since the bend follows one smooth field."""
    x, y = roots.clip(0, SIDE - 1).astype(int).T
    bend = (smooth_noise(rng, 6)[y, x] + rng.normal(0, 0.5, len(roots)))[:, None] * curl
    wobble = rng.normal(0, 0.35 * curl, (len(roots), 10))
    angles = heading[:, None] + np.cumsum(bend + wobble, 1)
    steps = np.stack([np.cos(angles), np.sin(angles)], -1)
    steps *= length / 10 * rng.uniform(0.3, 1.3, (len(roots), 1, 1))
    return roots[:, None] + np.cumsum(steps, 1) - steps[:, :1]


def _coat(canvas: Canvas, length: float, count: int, curl: float) -> None:
    rng = canvas.rng
    depth = _body(canvas)
    canvas.cover(_solid(depth, rng.uniform(1, 2 + min(length, 40) / 4)))
    down, across = np.gradient(cv2.GaussianBlur(depth.clip(-40, 40), (0, 0), 8))
    outward = np.arctan2(-down, -across) + rng.normal(0, 0.7) + 0.4 * smooth_noise(rng, 8)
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
        strands = _grow(rng, np.stack([x, y], 1), heading, length * (1 + 0.7 * stray), curl)
        strands = strands.repeat(tuft, 0)
        drift = rng.normal(0, 1.8, (2, len(strands), 1, 2))
        strands += drift[0] + drift[1] * np.linspace(0, rng.uniform(0, 3), 10)[:, None]
        thickness = int(rng.integers(1, thickest + 1))
        tapered = 0.55 * _draw(strands, thickness) + 0.45 * _draw(strands[:, :7], thickness)
        canvas.cover(tapered * min(1, opacity * rng.uniform(0.6, 1.5)), variation)


def hair(canvas: Canvas) -> None:
    rng = canvas.rng
    count = int(log_uniform(rng, 150, 2500))
    _coat(canvas, rng.uniform(40, 170), count, log_uniform(rng, 0.02, 0.3))


def fur(canvas: Canvas) -> None:
    rng = canvas.rng
    count = int(log_uniform(rng, 1200, 7000))
    _coat(canvas, log_uniform(rng, 5, 45), count, log_uniform(rng, 0.02, 0.3))


def leaves(canvas: Canvas) -> None:
    rng = canvas.rng
    size, slimness = log_uniform(rng, 5, 60), log_uniform(rng, 0.07, 0.7)
    places = np.argwhere(_body(canvas) > -15)[:, ::-1]
    turn = np.linspace(0, 2 * np.pi, 20)
    blade = np.cos(turn) + 1j * slimness * np.sin(turn) * np.abs(np.sin(turn)) ** 0.5
    for _ in range(5):
        count = int(np.clip(rng.uniform(700, 4500) / (size**2 * slimness), 2, 300))
        roots = places[rng.integers(len(places), size=count)]
        heading = rng.uniform(0, 2 * np.pi, count)
        stems = _grow(rng, roots[:12], heading[:12], 90, 0.06)
        canvas.cover(_draw(stems, int(rng.integers(2, 7))), 0.3)
        shapes = blade * (size * rng.uniform(0.5, 1.2, count) * np.exp(1j * heading))[:, None]
        canvas.cover(_draw(np.stack([shapes.real, shapes.imag], -1) + roots[:, None], None), 0.25)


def net(canvas: Canvas) -> None:
    rng = canvas.rng
    depth, pitch = _body(canvas), log_uniform(rng, 4, 40)
    y, x = np.mgrid[:SIDE, :SIDE] + rng.uniform(0, 12) * smooth_noise(rng, 4)
    width, angle = log_uniform(rng, 0.4, pitch / 3), rng.uniform(0, np.pi)
    families = int(rng.integers(1, 4))
    for family in range(families):
        turned = angle + family * np.pi / families
        gap = np.abs((x * np.cos(turned) + y * np.sin(turned)) % pitch - pitch / 2)
        canvas.cover(_solid(width / 2 - gap) * _solid(depth + 30), 0.1)
    canvas.cover(_solid(rng.uniform(2, 14) - np.abs(depth + 30)), 0.2)


def smoke(canvas: Canvas) -> None:
    rng = canvas.rng
    field = sum(smooth_noise(rng, 3 * 2**octave) * 0.5**octave for octave in range(5))
    wisps = np.exp(-np.abs(field) * rng.uniform(1, 5)) if rng.random() < 0.5 else 0.4 * field + 0.4
    density = np.clip(wisps, 0, None) * _solid(_body(canvas), 70) * rng.uniform(0.6, 3)
    canvas.cover(1 - np.exp(-density), lighten=rng.uniform(0, 0.7))


def glass(canvas: Canvas) -> None:
    rng = canvas.rng
    depth = _body(canvas)
    inside = _solid(depth)
    rim = np.exp(-depth.clip(0) / log_uniform(rng, 2, 25)) * rng.uniform(0.3, 0.9)
    canvas.cover(inside * np.clip(rng.uniform(0.05, 0.5) + rim, 0, 1), lighten=rng.uniform(0, 0.4))
    glints = (smooth_noise(rng, int(rng.integers(5, 25))) - 1.2) * rng.uniform(1, 6)
    canvas.cover(inside * glints.clip(0, 1), lighten=0.8)


def blur(canvas: Canvas) -> None:
    """A solid thing with holes, whose edge runs from crisp to far out of focus."""
    rng = canvas.rng
    softness = log_uniform(rng, 1, 10) * np.exp(0.6 * smooth_noise(rng, 3))
    holes = _solid(30 * (rng.uniform(0.8, 2.5) - smooth_noise(rng, int(rng.integers(6, 20)))))
    canvas.cover(_solid(_body(canvas) / softness.clip(1), 1) * holes)


KINDS: dict[Callable[[Canvas], None], float] = {
    hair: 0.3, fur: 0.32, leaves: 0.12, net: 0.07, smoke: 0.04, glass: 0.04, blur: 0.11,
}  # fmt: skip


def lens_kernel(rng: Generator, radius: float) -> np.ndarray:
    """A defocus disc, or now and then a streak of motion."""
    y, x = np.mgrid[-int(radius) - 1 : int(radius) + 2, -int(radius) - 1 : int(radius) + 2]
    kernel = _solid(radius - np.hypot(x, y), 1)
    if rng.random() < 0.15:
        angle = rng.uniform(0, np.pi)
        kernel *= _solid(0.6 - np.abs(x * np.cos(angle) + y * np.sin(angle)), 1)
    return (kernel / kernel.sum()).astype(np.float32)


def generate(rng: Generator, photo: np.ndarray, centred: bool = False) -> np.ndarray:
    """One RGBA foreground. `photo` (SIDE x SIDE x 3, float32) may lend it a texture."""
    canvas = Canvas(rng, photo, centred)
    list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))](canvas)
    return canvas.finish(lens_kernel(rng, log_uniform(rng, 0.8, 4)) if rng.random() < 0.4 else None)
