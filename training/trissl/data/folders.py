"""Finds the pictures in a data folder, and refuses a folder that cannot be trained on."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pyvips

from scribblematte.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"}

# Each layout names the pictures' subfolder, then those of the maps that go with them.
FOREGROUNDS = [("fg", "alpha"), ("FG", "GT")]  # Composition-1k, Distinctions-646
PHOTOS = [("image", "alpha"), ("original", "mask")]  # the second is AIM-500's
UNLABELLED = [("image", "trimap-fine", "trimap-coarse"), ("image", "trimap"), ("image", "mask")]


@dataclass(frozen=True)
class Entry:
    """A picture, its maps by subfolder name, and its type in `categories.json` if there is one."""

    picture: Path
    maps: tuple[tuple[str, Path], ...]
    kind: str = ""

    @property
    def bare(self) -> bool:
        """Whether the picture is a foreground, which needs a background behind it."""
        return self.picture.parent.name in dict(FOREGROUNDS)

    @property
    def alpha(self) -> Path:
        return self.maps[0][1]


def pictures(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    )
    if not found:
        raise InputError(f"{folder} holds no pictures")
    return found


def entries(folder: Path, layouts: list, partly_mapped: bool = False) -> list[Entry]:
    """The folder's pictures with their maps. `partly_mapped` passes over those that have none."""
    layout = next((names for names in layouts if all((folder / n).is_dir() for n in names)), None)
    if layout is None:
        options = ", or ".join(" + ".join(f"{name}/" for name in names) for names in layouts)
        raise InputError(f"{folder} must hold {options}")
    maps = {name: {file.stem: file for file in pictures(folder / name)} for name in layout[1:]}
    listing = folder / "categories.json"
    categories = json.loads(listing.read_bytes()) if listing.exists() else {}
    found = []
    for picture in pictures(folder / layout[0]):
        missing = [name for name, files in maps.items() if picture.stem not in files]
        if missing and partly_mapped:
            continue
        if missing:
            raise InputError(f"{picture} has no match in {folder / missing[0]}")
        own = tuple((name, files[picture.stem]) for name, files in maps.items())
        for _, file in own:
            if size_of(file) != size_of(picture):
                raise InputError(f"{file} is not the size of {picture}")
        found.append(Entry(picture, own, categories.get(picture.stem, {}).get("type", "")))
    if not found:
        raise InputError(f"no picture in {folder / layout[0]} has a match in {folder / layout[1]}")
    return found


def size_of(file: Path) -> tuple[int, int]:
    try:
        header = pyvips.Image.new_from_file(str(file)).autorot()
    except pyvips.Error as error:
        raise InputError(f"{file} is not a picture") from error
    return header.width, header.height


def read(file: Path, colour: bool = False) -> np.ndarray:
    flags = cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE
    pixels = cv2.imdecode(np.fromfile(file, np.uint8), flags)
    if pixels is None:
        raise InputError(f"{file} is damaged")
    return pixels


def split(found: list[Entry], share: float) -> tuple[list[Entry], list[Entry]]:
    """An evenly spaced `share` of each type of subject, and the rest. No seed affects it."""
    ordered = sorted(found, key=lambda entry: entry.kind)
    chosen = [int((i + 1) * share + 1e-9) > int(i * share + 1e-9) for i in range(len(ordered))]
    return (
        [entry for entry, taken in zip(ordered, chosen, strict=True) if taken],
        [entry for entry, taken in zip(ordered, chosen, strict=True) if not taken],
    )
