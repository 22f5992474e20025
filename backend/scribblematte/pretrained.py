"""Where the models that we do not ship are kept. Only `fetch` uses the network."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from scribblematte import folders
from scribblematte.atomic import replacing
from scribblematte.errors import InputError

FILES = ("config.json", "model.safetensors")
NO_SAM = (
    "SAM 2.1 is not installed, so strokes spread by colour and texture only. "
    "For much better results, run: scribblematte fetch-model"
)


class Model(NamedTuple):
    name: str
    repository: str
    subfolder: str  # of SAM's folder, so that one folder carries both to an offline computer

    def folder(self) -> Path:
        root = Path(os.environ.get("SCRIBBLEMATTE_SAM") or folders.data() / "sam2.1-hiera-tiny")
        return root / self.subfolder

    def installed(self) -> bool:
        return all((self.folder() / name).is_file() for name in FILES)

    def fetch(self, source: Path | None = None) -> None:
        """Downloads the model with a progress bar, or copies it from the folder `source`."""
        from huggingface_hub import hf_hub_download

        if source and (missing := [name for name in FILES if not (source / name).is_file()]):
            raise InputError(
                f"{source} has no {missing[0]}: it must be a copy of {self.repository}"
            )
        try:
            files = [
                source / name if source else hf_hub_download(self.repository, name)
                for name in FILES
            ]
        except Exception as error:  # the hub's client raises many unrelated kinds
            raise InputError(
                f"cannot download {self.repository} ({type(error).__name__}). "
                "Try again when online, or run: scribblematte fetch-model --from FOLDER"
            ) from error
        self.folder().mkdir(parents=True, exist_ok=True)
        for name, file in zip(FILES, files, strict=True):
            with replacing(self.folder() / name) as partial:
                shutil.copyfile(file, partial)


SAM = Model("SAM 2.1", "facebook/sam2.1-hiera-tiny", "")
DETR = Model("DETR", "facebook/detr-resnet-50", "detr-resnet-50")
