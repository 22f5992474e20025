"""A training run's settings, read from TOML. The defaults are the Tri-SSL paper's."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from scribblematte.errors import InputError
from scribblematte.validation import read_toml, validated

BUNDLED = Path(__file__).parent / "configs"

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Range = tuple[PositiveFloat, PositiveFloat]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Mix(Section):
    """The odds that a labelled crop comes from each source."""

    photos: NonNegativeFloat = 1
    foregrounds: NonNegativeFloat = 1
    recomposited: NonNegativeFloat = 0  # a photo's subject on another background
    generated: NonNegativeFloat = 0


class Kinds(Section):
    """The odds of each kind of generated subject."""

    hair: NonNegativeFloat = 0.3
    fur: NonNegativeFloat = 0.32
    leaves: NonNegativeFloat = 0.12
    net: NonNegativeFloat = 0.07
    smoke: NonNegativeFloat = 0.04
    glass: NonNegativeFloat = 0.04
    blur: NonNegativeFloat = 0.11
    locks: NonNegativeFloat = 0
    cords: NonNegativeFloat = 0
    bush: NonNegativeFloat = 0
    mesh: NonNegativeFloat = 0
    cloth: NonNegativeFloat = 0


class Data(Section):
    photos: list[Path] = []
    foregrounds: list[Path] = []
    backgrounds: list[Path] = []
    unlabelled: list[Path] = []
    validation: list[Path] = []
    validation_share: Share = 0  # of `photos`, kept out of training
    labelled_share: Share = 1  # the rest gives only trimaps, to the weak branch
    mix: Mix = Mix()
    kinds: Kinds = Kinds()
    overlap: Share = 0.1  # of composites, which get a second subject behind the first
    generated_count: PositiveInt = 3000
    scene_count: Count = 360  # staged scenes, for the trimap head
    reframe: bool = False  # gives the head a second view of each photo
    object_views: Count = 0  # of each background photo, in which a detector labels the objects
    labeller: str | None = None  # the Hugging Face SAM 2 that cuts them out, if not the product's
    fresh: Count = 0  # above 0, each scene is a new view, and gives this many cases
    crop: Annotated[int, Field(gt=0, multiple_of=32)] = 512
    focus: Annotated[int, Field(gt=0, multiple_of=32)] | None = None  # see `TriSSL.margin`
    scales: Range = (0.5, 1.5)
    trimaps: Literal["eroded", "imperfect"] = "eroded"
    harsh_light: bool = False  # dims some crops, and puts glints on generated subjects
    cache: Path = platformdirs.user_cache_path("trissl")
    workers: Count = 0


class Weak(Section):
    enabled: bool = False
    start: Count = 0
    weights: tuple[float, float, float] = (0.05, 0.1, 0.15)  # Eq. 7: output, stride 4, stride 8
    fine: Range = (2, 30)
    coarse: Range = (32, 60)


class Replay(Section):
    batches: Count = 0  # earlier labelled batches that join each new one
    mirrored: bool = False
    memory: PositiveInt = 300  # how many are kept to draw from, on the device


class Optimiser(Section):
    rate: PositiveFloat = 5e-4
    betas: tuple[Share, Share] = (0.5, 0.999)
    warm_up: Count = 10_000
    muon_rate: NonNegativeFloat = 0  # above 0, Muon trains the convolutions outside the encoder
    muon_encoder_rate: NonNegativeFloat = 0  # likewise for those inside it
    clip: PositiveFloat | None = None  # the largest gradient norm


class Config(Section):
    format: Literal[1, 2] = 2
    network: Literal["compact", "swift", "matteformer", "elgt", "stroke-reader", "trimap-head"] = (
        "compact"
    )
    out: Path
    weights: Path | None = None  # exported weights to go on from
    pretrained: bool = True  # without `weights`, start from the network's ImageNet backbone
    seed: Count = 0
    steps: PositiveInt = 200_000
    stop: PositiveInt | None = None  # ends the run early; `extends` does not pass it on
    batch: PositiveInt = 12  # per process, and as many again unlabelled
    device: str | None = None
    mixed_precision: bool = True
    frozen_norms: bool = False  # batch norms keep their statistics, as small batches need
    settling_batches: Count = 0  # labelled ones, over which batch norms are averaged at the end
    checkpoint_every: PositiveInt = 1000
    validate_every: PositiveInt = 5000
    data: Data = Data()
    weak: Weak = Weak()
    replay: Replay = Replay()
    optimiser: Optimiser = Optimiser()

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had `compile`. It is gone: torch.compile cut off the decoders' gradients."""
        if values.get("format", 1) != 1:
            return values
        return {key: value for key, value in values.items() if key not in ("format", "compile")}

    @model_validator(mode="after")
    def _replayable(self) -> Self:
        if self.replay.batches and self.network == "stroke-reader":
            raise ValueError("the stroke reader cannot replay batches: raise data.fresh instead")
        return self


def load(name: str, overrides: Sequence[str] = ()) -> Config:
    """Reads a file, or a bundled config by name, then applies overrides like `data.crop=128`."""
    values = _read(Path(name), Path(), ())
    for override in overrides:
        key, _, text = override.partition("=")
        try:
            change = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            change = text  # a bare word or path
        for part in reversed(key.strip().split(".")):
            change = {part: change}
        values = _merged(values, change)
    return validated(Config, values, name)


def _read(name: Path, beside: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    bundled = BUNDLED / f"{name}.toml"
    path = (bundled if bundled.is_file() else beside / name).resolve()
    if path in children:
        raise InputError(f"{path} extends itself")
    values = read_toml(path)
    if "extends" not in values:
        return values
    parent = _read(Path(str(values.pop("extends"))), path.parent, (*children, path))
    parent.pop("stop", None)
    return _merged(parent, values)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if nested else value
    return merged
