"""Generated pictures whose alpha and colours are known exactly."""

from typing import NamedTuple

import cv2
import numpy as np

from scribblematte_plugin.protocol import Pixels

ORANGE, TEAL = (225, 130, 40), (30, 140, 150)
RED, BLUE, GREEN = (255, 0, 0), (0, 0, 255), (0, 255, 0)


class Scene(NamedTuple):
    image: np.ndarray
    alpha: np.ndarray
    front: np.ndarray

    @property
    def trimap(self):
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
        trimap = np.full(self.alpha.shape, 128, np.uint8)
        trimap[cv2.erode(self.alpha, disc) > 0.99] = 255
        trimap[cv2.dilate(self.alpha, disc) < 0.01] = 0
        return trimap

    @property
    def strokes(self):
        height, width = self.alpha.shape
        return [
            ("foreground", [(0.42 * width, 0.45 * height), (0.58 * width, 0.55 * height)]),
            ("background", [(0.08 * width, 0.15 * height), (0.08 * width, 0.85 * height)]),
        ]

    def scribbled(self, paper=None, pens=(RED, BLUE), line=cv2.LINE_8):
        canvas = np.zeros_like(self.image) if paper is None else paper.copy()
        for (_, points), pen in zip(self.strokes, pens, strict=True):
            cv2.polylines(canvas, [np.int32(points)], False, pen, 7, line)
        return canvas

    def error(self, alpha):
        return float(np.abs(alpha - self.alpha).mean())


def furry_ball(width=320, height=240, centres=((0.5, 0.5),), radius=0.27, seed=0):
    """Orange fur on a mottled teal wall."""
    rng = np.random.default_rng(seed)
    size = radius * min(width, height) * 2
    sheet = np.zeros((2 * height, 2 * width), np.uint8)
    for x, y in centres:
        centre = np.array([2 * width * x, 2 * height * y])
        cv2.circle(sheet, np.int32(centre), int(size), 255, -1, cv2.LINE_AA)
        for angle in rng.uniform(0, 2 * np.pi, 500):
            root = centre + 0.95 * size * np.array([np.cos(angle), np.sin(angle)])
            angle += rng.normal(0, 0.3)
            tip = root + size * rng.uniform(0.05, 0.25) * np.array([np.cos(angle), np.sin(angle)])
            cv2.line(sheet, np.int32(root), np.int32(tip), 255, 1, cv2.LINE_AA)
    alpha = cv2.resize(sheet, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)

    def mottled(colour):
        return colour + cv2.resize(rng.normal(0, 8, (9, 12, 3)), (width, height))

    front, back = mottled(ORANGE), mottled(TEAL)
    image = back + alpha[..., None] * (front - back)
    return Scene(image.round().clip(0, 255).astype(np.uint8), alpha, front)


def as_pixels(image):
    """As a plug-in holds a layer or a mask."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) if image.ndim == 3 else image[..., None]
    return Pixels(*pixels.shape[1::-1], pixels.shape[2], "u1", pixels.tobytes())
