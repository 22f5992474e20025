"""Training batches. Each is a function of the seed, step and rank alone, so runs resume exactly."""

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import Dataset

from trissl.config import Config
from trissl.data import augment, subjects, trimaps
from trissl.data.canvas import log_uniform
from trissl.data.catalogue import Catalogue
from trissl.data.folders import Entry, read

Crop = dict[str, np.ndarray]
Batch = dict[str, torch.Tensor]

KIND_WEIGHTS = {"STM": 2.5, "NS": 2.5}  # see-through photos are few, and hold most of the error
ROUGH_MASK_ERROR = 10  # kernel size that covers how far a rough mask strays from the true edge


def collate(crops: list[Crop]) -> Batch:
    stacked = {key: np.stack([np.atleast_3d(crop[key]) for crop in crops]) for key in crops[0]}
    return {key: torch.from_numpy(value).permute(0, 3, 1, 2) for key, value in stacked.items()}


class Crops(Dataset):
    """Item `step` is that step's labelled batch and, once the weak branch is on, its other one."""

    def __init__(self, config: Config, catalogue: Catalogue, rank: int = 0) -> None:
        self.config, self.data, self.catalogue, self.rank = config, config.data, catalogue, rank
        weights = [KIND_WEIGHTS.get(entry.kind, 1) for entry in catalogue.photos]
        self.photo_odds = np.divide(weights, sum(weights))

    def __getitem__(self, step: int) -> dict[str, Batch]:
        size, weak = self.config.batch, self.config.weak
        rng = np.random.default_rng([self.config.seed, step, self.rank])
        batches = {"labelled": collate([self.labelled(rng) for _ in range(size)])}
        if weak.enabled and step >= weak.start:
            batches["unlabelled"] = collate([self.unlabelled(rng) for _ in range(size)])
        return batches

    def labelled(self, rng: Generator) -> Crop:
        shares = self.catalogue.shares
        source = rng.choice(list(shares), p=list(shares.values()))
        crop = self._real(rng) if source == "photos" else self._composited(rng, source)
        if self.data.harsh_light and rng.random() < 0.3:
            exposure = np.float32(rng.uniform(0.4, 1))
            crop |= {layer: crop[layer] * exposure for layer in ("image", "front", "back")}
        if self.data.trimaps == "imperfect":
            return crop | {"trimap": trimaps.imperfect(rng, crop["alpha"])}
        kernel = rng.uniform(*self.config.weak.fine) * self.data.crop / trimaps.PAPER_SIDE
        return crop | {"trimap": trimaps.eroded(crop["alpha"], kernel)}

    def unlabelled(self, rng: Generator) -> Crop:
        entry = self.catalogue.unlabelled[rng.integers(len(self.catalogue.unlabelled))]
        maps = [read(file) for _, file in entry.maps]
        window = self._window(rng, maps[0])
        pixels = subjects.picture(self.data.cache, entry.picture)
        image = augment.recolour(window.cut(pixels) * np.float32(1 / 255), augment.tint(rng))
        if entry.bare:
            alpha = window.cut(maps[0]) * np.float32(1 / 255)
            image = augment.composite(image, self._backdrop(rng, image), alpha, linear=False)
        given = [trimaps.from_bytes(window.cut(stored, exact=True)) for stored in maps]
        if len(given) == 2:
            return {"image": image, "fine": given[0], "coarse": given[1]}
        scale = min(maps[0].shape) * self.data.crop / window.span / trimaps.PAPER_SIDE
        fine, coarse = rng.uniform(*self.config.weak.fine), rng.uniform(*self.config.weak.coarse)
        if entry.maps[0][0] == "mask":
            fine = max(fine, ROUGH_MASK_ERROR)
        return {
            "image": image,
            "fine": trimaps.eroded(given[0], fine * scale),
            "coarse": trimaps.eroded(given[0], coarse * scale),
        }

    def _window(self, rng: Generator, alpha: np.ndarray) -> augment.Window:
        return augment.Window(rng, alpha, self.data.crop, log_uniform(rng, *self.data.scales))

    def _photo(self, rng: Generator) -> np.ndarray:
        entry: Entry = self.catalogue.photos[rng.choice(len(self.photo_odds), p=self.photo_odds)]
        return subjects.photo_layers(self.data.cache, entry)

    def _real(self, rng: Generator) -> Crop:
        layers = self._photo(rng)
        window, matrix = self._window(rng, layers[0, ..., 3]), augment.tint(rng)
        colours, alphas = zip(*(augment.split_alpha(window.cut(x)) for x in layers), strict=True)
        image, front, back = (augment.recolour(colour, matrix) for colour in colours)
        image = augment.photograph(rng, image, strength=0.3)
        return {"image": image, "alpha": alphas[0], "front": front, "back": back}

    def _composited(self, rng: Generator, source: str) -> Crop:
        front, alpha = self._subject(rng, source)
        if rng.random() < self.data.overlap:  # two overlapping subjects, as in Deep Image Matting
            under, under_alpha = self._subject(rng, source)
            union = alpha + under_alpha * (1 - alpha)
            front = augment.composite(front, under, alpha / np.maximum(union, 1e-6), linear=False)
            alpha = union
        if self.data.harsh_light and source == "generated" and rng.random() < 0.5:
            front = augment.glinting(rng, front)
        back = self._backdrop(rng, front)
        linear = rng.random() < (0.7 if source == "generated" else 0.3)
        image = augment.photograph(rng, augment.composite(front, back, alpha, linear))
        return {"image": image, "alpha": alpha, "front": front, "back": back}

    def _subject(self, rng: Generator, source: str) -> tuple[np.ndarray, np.ndarray]:
        if source == "generated":
            number = int(rng.integers(self.data.generated_count))
            rgba = subjects.generated(
                self.data.cache, number, self.catalogue.backgrounds, self.data.kinds
            )
            scale = log_uniform(rng, 0.6, 1.2) if rng.random() < 0.85 else log_uniform(rng, 1.2, 3)
            window = augment.Window(rng, rgba[..., 3], self.data.crop, scale)
        else:
            if source == "recomposited":
                rgba = self._photo(rng)[1]
            else:
                entry = self.catalogue.foregrounds[rng.integers(len(self.catalogue.foregrounds))]
                rgba = subjects.foreground(self.data.cache, entry)
            window = self._window(rng, rgba[..., 3])
        front, alpha = augment.split_alpha(window.cut(rgba))
        return augment.recolour(front, augment.tint(rng)), alpha

    def _backdrop(self, rng: Generator, front: np.ndarray) -> np.ndarray:
        file = self.catalogue.backgrounds[rng.integers(len(self.catalogue.backgrounds))]
        photo = subjects.picture(self.data.cache, file)
        return augment.behind(rng, subjects.backdrop(rng, photo, self.data.crop), front)
