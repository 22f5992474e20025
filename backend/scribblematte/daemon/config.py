"""The daemon's settings: `config.toml` in the data folder, overridden by the flags of `serve`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from scribblematte import folders
from scribblematte.errors import InputError
from scribblematte.validation import read_toml, validated

FILE = "config.toml"


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    weights: Path | None = None
    device: str | None = None
    port: Annotated[int, Field(ge=0, le=65535)] = 0  # 0 takes a free one
    idle_seconds: PositiveFloat = 900  # then the models are unloaded
    abandoned_seconds: PositiveFloat = 60  # then a silent client's image is dropped


def load(**flags: Any) -> Config:
    path = folders.data() / FILE
    values = read_toml(path) if path.exists() else {}
    if isinstance(values.get("weights"), str):
        values["weights"] = path.parent / Path(values["weights"]).expanduser()
    given = {key: value for key, value in flags.items() if value is not None}
    config = validated(Config, values | given, str(path))
    if config.weights and not config.weights.is_file():
        raise InputError(f"there is no weights file {config.weights}")
    return config
