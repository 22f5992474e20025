"""Which stages run. `dataclasses.replace` on a preset switches one off, for an ablation."""

from dataclasses import dataclass

from scribblematte.errors import InputError

TERMS = ("similarity", "diversity", "entropy", "edges")


@dataclass(frozen=True)
class Preset:
    engine: str
    semantic: bool  # SAM and the trimap head, in place of the patch CNN, where SAM is installed
    markov: bool = True
    cnn: bool = True
    terms: tuple[str, ...] = TERMS  # of the paper's Eq. 2
    close_up: bool = True  # SAM's second look at a small subject


PRESETS = {
    "default": Preset(engine="network", semantic=True),
    "paper": Preset(engine="knn", semantic=False),
}


def named(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise InputError(f"the preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    return PRESETS[preset]
