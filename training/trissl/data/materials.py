"""Generated subjects made of leaves, mesh, cloth, smoke, glass and solids."""

import numpy as np
from numpy.random import Generator

from trissl.data.canvas import (
    SIDE,
    Canvas,
    body,
    draw,
    grow,
    log_uniform,
    points,
    smooth_noise,
    solid,
)


def _blades(
    rng: Generator, roots: np.ndarray, heading: np.ndarray, size: float, slimness: float
) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 20)
    blade = np.cos(turn) + 1j * slimness * np.sin(turn) * np.abs(np.sin(turn)) ** 0.5
    shapes = blade * (size * rng.uniform(0.5, 1.2, len(roots)) * np.exp(1j * heading))[:, None]
    return points(shapes) + roots[:, None]


def leaves(canvas: Canvas) -> None:
    rng = canvas.rng
    size, slimness = log_uniform(rng, 5, 60), log_uniform(rng, 0.07, 0.7)
    places = np.argwhere(body(canvas) > -15)[:, ::-1]
    for _ in range(5):
        count = int(np.clip(rng.uniform(700, 4500) / (size**2 * slimness), 2, 300))
        roots = places[rng.integers(len(places), size=count)]
        heading = rng.uniform(0, 2 * np.pi, count)
        stems = grow(rng, roots[:12], heading[:12], 90, 0.06)
        canvas.cover(draw(stems, int(rng.integers(2, 7))), 0.3)
        canvas.cover(draw(_blades(rng, roots, heading, size, slimness), None), 0.25)


def net(canvas: Canvas) -> None:
    rng = canvas.rng
    depth, pitch = body(canvas), log_uniform(rng, 4, 40)
    y, x = np.mgrid[:SIDE, :SIDE] + rng.uniform(0, 12) * smooth_noise(rng, 4)
    width, angle = log_uniform(rng, 0.4, pitch / 3), rng.uniform(0, np.pi)
    families = int(rng.integers(1, 4))
    for family in range(families):
        turned = angle + family * np.pi / families
        gap = np.abs((x * np.cos(turned) + y * np.sin(turned)) % pitch - pitch / 2)
        canvas.cover(solid(width / 2 - gap) * solid(depth + 30), 0.1)
    canvas.cover(solid(rng.uniform(2, 14) - np.abs(depth + 30)), 0.2)


def smoke(canvas: Canvas) -> None:
    rng = canvas.rng
    field = sum(smooth_noise(rng, 3 * 2**octave) * 0.5**octave for octave in range(5))
    wisps = np.exp(-np.abs(field) * rng.uniform(1, 5)) if rng.random() < 0.5 else 0.4 * field + 0.4
    density = np.clip(wisps, 0, None) * solid(body(canvas), 70) * rng.uniform(0.6, 3)
    canvas.cover(1 - np.exp(-density), lighten=rng.uniform(0, 0.7))


def glass(canvas: Canvas) -> None:
    rng = canvas.rng
    depth = body(canvas)
    inside = solid(depth)
    rim = np.exp(-depth.clip(0) / log_uniform(rng, 2, 25)) * rng.uniform(0.3, 0.9)
    canvas.cover(inside * np.clip(rng.uniform(0.05, 0.5) + rim, 0, 1), lighten=rng.uniform(0, 0.4))
    glints = (smooth_noise(rng, int(rng.integers(5, 25))) - 1.2) * rng.uniform(1, 6)
    canvas.cover(inside * glints.clip(0, 1), lighten=0.8)


def blur(canvas: Canvas) -> None:
    """A solid thing with holes, whose edge runs from crisp to far out of focus."""
    rng = canvas.rng
    softness = log_uniform(rng, 1, 10) * np.exp(0.6 * smooth_noise(rng, 3))
    holes = solid(30 * (rng.uniform(0.8, 2.5) - smooth_noise(rng, int(rng.integers(6, 20)))))
    canvas.cover(solid(body(canvas) / softness.clip(1), 1) * holes)


def _part(canvas: Canvas) -> np.ndarray:
    """A shape with a few straight or bowed sides, as its signed distance: positive inside."""
    rng = canvas.rng
    y, x = np.mgrid[:SIDE, :SIDE] - rng.uniform(0.3, 0.7, (2, 1, 1)) * SIDE
    sides = int(rng.integers(3, 7))
    angles = rng.uniform(0, 7) + (np.arange(sides) + rng.normal(0, 0.15, sides)) * 2 * np.pi / sides
    reach = rng.uniform(50, 135) * (0.7 if canvas.centred else 1)
    edges = [reach * rng.uniform(0.6, 1.3) - x * np.cos(a) - y * np.sin(a) for a in angles]
    return (np.min(edges, 0) + smooth_noise(rng, 5) * log_uniform(rng, 0.5, 12)).astype(np.float32)


def _holder(canvas: Canvas) -> None:
    """A solid of another material, in front of what is already drawn."""
    canvas.change_material()
    mask = solid(body(canvas) - canvas.rng.uniform(2, 25))
    canvas.shade(mask, canvas.rng.uniform(0, 0.6))
    canvas.cover(mask)


def cloth(canvas: Canvas) -> None:
    """Thin fabric, from a veil to nearly opaque, with folds, a hem and at times a print."""
    rng = canvas.rng
    passing = log_uniform(rng, 0.03, 0.8)  # the share of light that one flat layer lets through
    for _ in range(rng.integers(1, 3)):
        depth = _part(canvas)
        folds = smooth_noise(rng, 3) * rng.uniform(1, 5) + depth / rng.uniform(8, 60)
        weave = smooth_noise(rng, int(rng.integers(80, SIDE))) * rng.uniform(0, 0.15)
        layers = 1 + np.abs(np.sin(folds)) ** 6 * rng.uniform(0, 1.5) + weave
        layers += solid(rng.uniform(-2, 6) - depth) * 2
        light = 1 + np.cos(2 * folds) * rng.uniform(0, 0.25)
        canvas.cover(solid(depth) * (1 - passing ** layers.clip(0)), 0.1, light=light)
        if rng.random() < 0.5:
            canvas.change_material()
            spots = smooth_noise(rng, int(rng.integers(4, 30))) - rng.uniform(0.3, 1.5)
            canvas.cover(solid(depth) * solid(20 * spots) * rng.uniform(0.6, 1), light=light)
    _holder(canvas)


def mesh(canvas: Canvas) -> None:
    """A basket, sieve or knit: close threads that catch the light, often in two walls."""
    rng = canvas.rng
    depth, pitch = _part(canvas), log_uniform(rng, 4, 18)
    share, angle = rng.uniform(0.12, 0.55), rng.uniform(0, np.pi)
    walls = int(rng.integers(1, 3))
    for wall in range(walls):
        y, x = np.mgrid[:SIDE, :SIDE] + rng.uniform(2, 14) * smooth_noise(rng, 3)
        dimming = rng.uniform(0.15, 0.9) if wall < walls - 1 else 1
        for turned in (angle, angle + rng.uniform(0.9, 1.6)):
            phase = (x * np.cos(turned) + y * np.sin(turned)) % pitch / pitch - 0.5
            threads = solid((share / 2 - np.abs(phase)) * pitch)
            light = dimming * np.exp(phase / share * rng.uniform(0, 2) + 0.4 * smooth_noise(rng, 4))
            canvas.cover(threads * solid(depth), 0.1, light=light)
    canvas.cover(solid(depth) * solid(rng.uniform(0, 10) - depth), 0.2)
    _holder(canvas)


def bush(canvas: Canvas) -> None:
    """Deep foliage, whose leaves shade one another and leave small gaps."""
    rng = canvas.rng
    size, slimness = log_uniform(rng, 6, 45), log_uniform(rng, 0.1, 0.7)
    depth = body(canvas) + rng.uniform(0, 25) * (not canvas.centred)
    places = np.argwhere(rng.random(depth.shape) < solid(depth, 60))[:, ::-1]
    facing, scatter = rng.uniform(0, 7), log_uniform(rng, 0.3, 3)
    density, shadow = log_uniform(rng, 0.05, 0.25) * len(places), rng.uniform(0.1, 0.6)
    for _ in range(9):
        count = int(np.clip(density / (size**2 * slimness), 2, 400))
        roots = places[rng.integers(len(places), size=count)]
        heading = rng.normal(facing, scatter, count)
        canvas.cover(
            draw(grow(rng, roots[:4], heading[:4], 90, 0.08), int(rng.integers(2, 7))), 0.4
        )
        mask = draw(_blades(rng, roots, heading, size, slimness), None)
        canvas.shade(mask, shadow)
        canvas.cover(mask, 0.2, light=np.exp(0.3 * smooth_noise(rng, int(SIDE / size) + 2)))
