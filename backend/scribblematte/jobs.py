"""What `scribblematte cut` and `suggest` do with files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from scribblematte import files, inputs
from scribblematte.errors import InputError
from scribblematte.finishing.edges import Finish
from scribblematte.matting import Matting
from scribblematte.pixels import Box, to_dtype
from scribblematte.progress import Progress


@dataclass(frozen=True)
class Cut:
    image: Path
    guides: dict[str, Path]  # by kind: scribbles, trimap or mask
    output: Path
    alpha: Path | None

    def run(self, finish: Finish, linear: bool, options: dict[str, Any]) -> None:
        sources = [self.image, *self.guides.values()]
        picture = files.read(self.image)
        files.check_output(self.output, sources, picture.pixels.dtype)
        if self.alpha:
            files.check_output(self.alpha, sources)
            if self.alpha.resolve() == self.output.resolve():
                raise InputError("the cut-out and the alpha need different names")
        with progress_bar() as progress:
            matting = Matting(picture.srgb, progress=progress, **_read(self.guides), **options)
            cutout = matting.cutout(finish, linear, picture.pixels)
            progress("Saving", 0)
            grey = picture.pixels.shape[2] < 3
            files.write(self.output, cutout[..., 2:] if grey else cutout, picture)
            if self.alpha:
                files.write_alpha(self.alpha, matting.alpha(finish), picture.pixels.dtype)


def in_folder(cut: Cut) -> Iterator[tuple[Path, Cut | InputError]]:
    """For each photo in the folder `cut.image`, its own cut or the reason that it has none."""
    photos = _pictures(cut.image)
    guides = {kind: _pictures(folder) for kind, folder in cut.guides.items()}
    for folder in filter(None, (cut.output, cut.alpha)):
        if any(
            folder.resolve() == source.resolve() for source in (cut.image, *cut.guides.values())
        ):
            raise InputError(f"{folder} holds inputs: choose another folder for the results")
        folder.mkdir(parents=True, exist_ok=True)
    stems = Counter(photo.stem for photo in photos)
    for photo in photos:
        matches = {
            kind: [f for f in found if f.stem == photo.stem] for kind, found in guides.items()
        }
        odd = [kind for kind, found in matches.items() if len(found) != 1]
        if stems[photo.stem] > 1:
            yield photo, InputError("another photo has the same name, but for its extension")
        elif odd:
            yield (
                photo,
                InputError(f"{cut.guides[odd[0]]} must hold exactly one file named {photo.stem}"),
            )
        else:
            name = photo.stem + (".tif" if photo.suffix.lower() in (".tif", ".tiff") else ".png")
            own = {kind: found[0] for kind, found in matches.items()}
            yield photo, Cut(photo, own, cut.output / name, cut.alpha and cut.alpha / name)


def suggest(
    image: Path, guides: dict[str, Path], skip: int, draw: Path | None, options: dict[str, Any]
) -> Box | None:
    if draw:
        files.check_output(draw, [image, *guides.values()])
    picture = files.read(image)
    matting = Matting(picture.srgb, **_read(guides), **options)
    box = None
    for _ in range(skip + 1):
        box = matting.suggest()
    if draw:
        canvas = to_dtype(inputs.colour(picture.srgb), np.uint8).copy()
        width = max(2, max(canvas.shape) // 400)
        for colour, thickness in (((0, 0, 0), 2 * width), ((255, 217, 26), width)) if box else ():
            cv2.rectangle(canvas, box, colour, thickness)
        files.write(draw, canvas)
    return box


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shows on a terminal only, and only once the work has taken a moment."""
    with tqdm(total=1, delay=0.5, leave=False, disable=None, bar_format="{l_bar}{bar}|") as bar:

        def report(stage: str, share: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(share - bar.n)

        yield report


def _read(guides: dict[str, Path]) -> dict[str, Any]:
    return {
        kind: files.read(path, colour_managed=kind == "scribbles").srgb
        for kind, path in guides.items()
    }


def _pictures(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    found = [f for f in found if f.suffix.lower() in files.READABLE and not f.name.startswith(".")]
    if not found:
        raise InputError(f"{folder} is not a folder of JPEG, PNG, TIFF or WebP files")
    return found
