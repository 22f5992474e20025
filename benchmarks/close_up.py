"""What the second look gains and costs, on photos that are each set into a larger picture."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import click
import cv2
import numpy as np
from tqdm import tqdm

from benchmarks import user
from benchmarks.timing import seconds, shown
from scribblematte import Matting
from scribblematte.pixels import cropped, resized, size_of
from scribblematte.presets import PRESETS
from trissl.data import folders


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("backdrops", type=click.Path(exists=True, path_type=Path))
@click.option("--every", default=1, help="Use every Nth photo.")
@click.option("--scale", default=2.5, help="The picture's side, over the photo's.")
def main(folder: Path, backdrops: Path, every: int, scale: float) -> None:
    """FOLDER holds image/ and alpha/. BACKDROPS holds other photos."""
    photos, results = list(user.photos(folder, every)), defaultdict(list)
    for (image, alpha), file in zip(tqdm(photos), cycle(folders.pictures(backdrops))):
        width, height = size_of(image)
        picture = resized(
            folders.read(file, colour=True), (round(scale * width), round(scale * height))
        )
        truth = np.zeros(picture.shape[:2], np.float32)
        x, y = (picture.shape[1] - width) // 2, (picture.shape[0] - height) // 2
        for whole, part in ((picture, image), (truth, alpha)):
            cropped(whole, (x, y, width, height))[:] = part
        starts = {"Strokes": None, "A rough mask": cv2.GaussianBlur(truth, (0, 0), 6) > 0.3}
        for (start, mask), closer in product(starts.items(), (False, True)):
            matting = Matting(picture, mask, preset=replace(PRESETS["default"], close_up=closer))
            if mask is None:
                for corner in product((x, x + width // 2), (y, y + height // 2)):
                    user.answer(matting, truth, (*corner, width // 2, height // 2))
            matting.suggest()  # waits for the first look
            duration, found = seconds(matting.alpha), matting.alpha()
            sad = np.abs(found - truth).sum() / 1000
            results[start, closer].append((sad, user.rmse(found, truth), duration))
    print("| From | Close-up | Median SAD | Mean RMSE | Photos with less SAD | First final matte |")
    print("|" + " --- |" * 6)
    for (start, closer), rows in results.items():
        sads, errors, times = np.transpose(rows)
        wins = (sads < np.transpose(results[start, not closer])[0]).sum()
        figures = f"{np.median(sads):.1f} | {errors.mean():.4f} | {wins} | {shown(times)}"
        print(f"| {start} | {'Yes' if closer else 'No'} | {figures} |")


if __name__ == "__main__":
    main()
