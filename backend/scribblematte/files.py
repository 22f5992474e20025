"""Image files: read upright at their own depth, and written whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from scribblematte.atomic import replacing
from scribblematte.errors import InputError
from scribblematte.pixels import to_dtype
from scribblematte_plugin.limits import check_pixels

READABLE = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")
DEPTHS = {".png": "u1 u2", ".tif": "u1 u2 f4", ".tiff": "u1 u2 f4", ".webp": "u1"}  # all keep alpha
PROFILE = "icc-profile-data"

pyvips.cache_set_max(0)  # it would serve a file's old pixels after the file had changed


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # H x W x C, as stored
    srgb: np.ndarray  # the same, as it looks
    profile: bytes | None
    resolution: tuple[float, float]


def read(path: Path, colour_managed: bool = True) -> Picture:
    """A trimap's or a mask's values are not colours, so read those without management."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        # From a descriptor, since libvips takes square brackets in a name for options.
        with path.open("rb") as file:
            source = pyvips.Source.new_from_descriptor(file.fileno())
            image = pyvips.Image.new_from_source(source, "", fail_on="error")
            if refusal := check_pixels(image.width, image.height):
                raise InputError(f"{path}: {refusal}")
            return _decoded(image.autorot(), colour_managed)
    except pyvips.Error as error:
        raise InputError(
            f"{path} is cut short or damaged, or is not a JPEG, PNG, TIFF or WebP"
        ) from error


def _decoded(image: pyvips.Image, colour_managed: bool) -> Picture:
    depth = 16 if image.format == "ushort" else 8
    if image.interpretation == "cmyk":
        image = image.icc_transform("srgb", embedded=True, input_profile="cmyk", depth=depth)
    elif image.interpretation in ("lab", "labs", "labq"):
        image = image.colourspace("rgb16")
    profile = image.get(PROFILE) if image.get_typeof(PROFILE) else None
    pixels = srgb = np.atleast_3d(image.numpy())
    if colour_managed and profile and pixels.dtype.kind == "u":
        srgb = image.icc_transform("srgb", embedded=True, depth=depth).numpy()
    elif colour_managed and image.interpretation == "scrgb":  # float TIFF is linear light
        srgb = image.colourspace("rgb16").numpy()
    return Picture(pixels, srgb, profile, (image.xres, image.yres))


def check_output(path: Path, sources: list[Path], dtype: np.dtype | None = None) -> None:
    """Refuses, before any work, an output that would lose something."""
    depths = DEPTHS.get(path.suffix.lower())
    if depths is None:
        raise InputError(f"{path.name}: that format would drop the alpha; use .png, .tif or .webp")
    if dtype is not None and dtype.str[1:] not in depths.split():
        raise InputError(f"{path.name}: that format cannot hold this photo's depth; use .tif")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write {path}: its folder is missing, or it is a folder itself")
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is an input, and will not be overwritten")


def write(path: Path, pixels: np.ndarray, like: Picture | None = None) -> None:
    """`like` lends its profile and resolution."""
    grey = np.atleast_3d(pixels).shape[2] < 3
    spaces = {"u1": ("srgb", "b-w"), "u2": ("rgb16", "grey16"), "f4": ("scrgb", "b-w")}
    image = pyvips.Image.new_from_array(pixels, interpretation=spaces[pixels.dtype.str[1:]][grey])
    if like:
        image = image.copy(xres=like.resolution[0], yres=like.resolution[1])
        if like.profile:
            image.set_type(pyvips.GValue.blob_type, PROFILE, like.profile)
    suffix = path.suffix.lower()
    options: Any = {".png": {"compression": 3}, ".webp": {"lossless": True}}.get(
        suffix, {"compression": "deflate"}
    )
    try:
        with replacing(path) as partial, partial.open("wb") as file:
            image.write_to_target(pyvips.Target.new_to_descriptor(file.fileno()), suffix, **options)
    except pyvips.Error as error:
        raise InputError(f"cannot write {path}: {' '.join(error.detail.split())}") from error


def write_alpha(path: Path, alpha: np.ndarray, photo_dtype: np.dtype) -> None:
    deep = photo_dtype != np.uint8 and "u2" in DEPTHS[path.suffix.lower()]
    write(path, to_dtype(alpha, np.uint16 if deep else np.uint8))
