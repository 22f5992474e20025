"""Where SAM's files are. Only `fetch` uses the network, and only set-up calls it."""

import os
import shutil
from pathlib import Path

from scribblematte import folders
from scribblematte.atomic import replacing
from scribblematte.errors import InputError

MODEL = "facebook/sam2.1-hiera-tiny"
FILES = ("config.json", "model.safetensors")
MISSING = (
    "SAM 2.1 is not installed, so strokes spread by colour and texture only. "
    "For much better results, run: scribblematte fetch-model"
)


def folder() -> Path:
    return Path(os.environ.get("SCRIBBLEMATTE_SAM") or folders.data() / "sam2.1-hiera-tiny")


def installed() -> bool:
    return all((folder() / name).is_file() for name in FILES)


def fetch(source: Path | None = None) -> None:
    """Downloads the model with a progress bar, or copies it from the folder `source`."""
    from huggingface_hub import hf_hub_download

    if source and (missing := [name for name in FILES if not (source / name).is_file()]):
        raise InputError(f"{source} has no {missing[0]}: it must be a copy of {MODEL}")
    try:
        files = [source / name if source else hf_hub_download(MODEL, name) for name in FILES]
    except Exception as error:  # the hub's client raises many unrelated kinds
        raise InputError(
            f"cannot download {MODEL} ({type(error).__name__}). "
            "Try again when online, or run: scribblematte fetch-model --from FOLDER"
        ) from error
    folder().mkdir(parents=True, exist_ok=True)
    for name, file in zip(FILES, files, strict=True):
        with replacing(folder() / name) as partial:
            shutil.copyfile(file, partial)
