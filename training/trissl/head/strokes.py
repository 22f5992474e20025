"""Simulated strokes on the head's grid: dots, flicks, long loops and sloppy ones."""

import cv2
import numpy as np
from numpy.random import Generator

from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.pixels import depth_in
from scribblematte.propagation.sam import GRID
from trissl.data.canvas import log_uniform


class Hand:
    """Draws on a label map, knowing the wanted alpha (GRID x GRID)."""

    def __init__(self, rng: Generator, alpha: np.ndarray, labels: np.ndarray | None = None) -> None:
        self.rng, self.alpha = rng, alpha
        self.labels = np.zeros((GRID, GRID), np.uint8) if labels is None else labels.copy()
        soft = ((alpha > 0.06) & (alpha < 0.94)).view(np.uint8)
        self.regions = {
            FOREGROUND: alpha > 0.94,
            BACKGROUND: alpha < 0.06,
            UNKNOWN: cv2.morphologyEx(soft, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8)) > 0,
        }

    def stroke(
        self, label: int, length: float, within: np.ndarray | bool = True, bending: float = 1
    ) -> bool:
        """A wandering line that steers clear of the region's edge. False if there is no room."""
        rng = self.rng
        room = depth_in(self.regions[label] & within)
        if room.max() < 1.5:
            return False
        margin = max(1.5, min(room.max() * rng.uniform(0.1, 0.8), 14))
        places = np.flatnonzero(room >= margin)
        y, x = divmod(int(places[rng.integers(len(places))]), GRID)
        path, heading = [complex(x, y)], rng.uniform(0, 2 * np.pi)
        for bend in bending * rng.normal(rng.normal(0, 0.06), 0.12, int(length / 3)):
            for turn in (0, 0.4, -0.4, 0.8, -0.8, 1.3, -1.3):
                to = path[-1] + 3 * np.exp(1j * (heading + bend + turn))
                inside = 0 <= to.real < GRID and 0 <= to.imag < GRID
                if inside and room[int(to.imag), int(to.real)] >= margin:
                    path.append(to)
                    heading += bend + turn
                    break
        if rng.random() < 0.04:  # a sloppy stroke overshoots
            path.append(path[-1] + rng.uniform(2, 8) * np.exp(1j * heading))
        points = np.array([(p.real, p.imag) for p in (path[0], *path)], np.int32)
        cv2.polylines(
            self.labels, [points], False, label, int(rng.integers(1, min(int(margin), 4) + 2))
        )
        return True

    def freehand(self) -> None:
        """A few strokes anywhere, all in one style."""
        rng = self.rng
        length = log_uniform(rng, 3, 400) if rng.random() < 0.4 else rng.uniform(60, 300)
        for _ in range(rng.integers(1, 4)):
            if not self.stroke(FOREGROUND, length * rng.uniform(0.3, 1)):
                self.stroke(UNKNOWN, length)
        for _ in range(rng.choice(4, p=[0.15, 0.35, 0.25, 0.25])):
            self.stroke(BACKGROUND, length * rng.uniform(0.5, 1.5))
        if rng.random() < 0.2:
            self.stroke(UNKNOWN, length)

    def in_boxes(self) -> None:
        """Answers to a few suggested boxes, most of which lie on the subject's edge."""
        rng, side = self.rng, GRID // 4
        edge = np.argwhere(cv2.morphologyEx(self.alpha, cv2.MORPH_GRADIENT, None) > 0.15)
        for _ in range(rng.integers(1, 8)):
            on_edge = len(edge) and rng.random() < 0.8
            centre = edge[rng.integers(len(edge))] if on_edge else rng.integers(GRID, size=2)
            y, x = (centre - rng.integers(8, side - 8, 2)).clip(0, GRID - side)
            box = np.zeros((GRID, GRID), bool)
            box[y : y + side, x : x + side] = True
            for label in self.regions:
                if rng.random() < 0.92:
                    self.stroke(label, rng.uniform(10, 80), box)

    def fenced(self) -> None:
        """A dash across the subject, and a few lines around it, near or far."""
        rng = self.rng
        size = np.sqrt((self.alpha > 0.3).sum()) + 1
        if not self.stroke(FOREGROUND, size * rng.uniform(0.2, 0.9), bending=0.2):
            self.stroke(UNKNOWN, size)
        away = cv2.distanceTransform((self.alpha < 0.06).view(np.uint8), cv2.DIST_L2, 3)
        reach = log_uniform(rng, 0.2, 1) * size + 8
        for _ in range(rng.integers(2, 5)):
            clear = cv2.distanceTransform(
                (self.labels != BACKGROUND).view(np.uint8), cv2.DIST_L2, 3
            )
            within = (away < reach) & (clear > size / 2)
            self.stroke(BACKGROUND, rng.uniform(25, 110), within, bending=0.2)

    def sketch(self) -> None:
        styles = self.in_boxes, self.freehand, self.fenced
        styles[self.rng.choice(3, p=[0.45, 0.25, 0.3])]()

    def cover(self, part: np.ndarray) -> None:
        """Makes sure that a wanted thing has a stroke on it."""
        if not np.isin(self.labels[part], (FOREGROUND, UNKNOWN)).any():
            _ = self.stroke(FOREGROUND, 60, part) or self.stroke(UNKNOWN, 60, part)

    def correct(self, mask: np.ndarray) -> bool:
        """A stroke on the largest region where `mask` is wrong and that has none yet."""
        wrong = (np.abs(mask - self.alpha) > 0.6).view(np.uint8)
        count, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.erode(wrong, None))
        areas = stats[:, cv2.CC_STAT_AREA]
        areas[[0, *parts[self.labels > 0]]] = 0
        if count == 1 or areas.max() < 8:
            return False
        fault = parts == areas.argmax()
        label = FOREGROUND if self.alpha[fault].mean() > 0.5 else BACKGROUND
        return self.stroke(label, log_uniform(self.rng, 6, 90), fault)
