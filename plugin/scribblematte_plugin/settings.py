"""The dialog's choices: what each offers, and how they are stored."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

CHOICES: dict[str, dict[str, str]] = {
    "view": {
        "overlay": "Overlay",
        "black": "On black",
        "white": "On white",
        "checkerboard": "On a checkerboard",
        "layers": "Over the layers beneath",
        "matte": "Matte",
        "trimap": "Trimap",
    },
    "output": {
        "mask": "Layer mask",
        "layer": "New layer with mask",
        "replace": "Selection",
        "add": "Add to selection",
        "subtract": "Subtract from selection",
        "intersect": "Intersect with selection",
    },
    "start": {"nothing": "Strokes only", "selection": "The selection", "mask": "The layer's mask"},
    "preset": {"default": "Default", "paper": "Smart Scribbles paper"},
    "engine": {
        "network": "Network",
        "closed-form": "Closed form",
        "knn": "KNN",
        "learning": "Learning-based",
        "shared": "Shared",
    },
}
SLIDERS = {  # each one's label and range
    "smooth": ("Smooth", 0, 50),
    "shift": ("Shift edge", -50, 50),
    "feather": ("Feather", 0, 200),
    "contrast": ("Contrast", 0, 100),
}
SWITCHES = {"invert": "Invert", "decontaminate": "Decontaminate colours"}
BRUSH_RANGE = (2, 200)  # its diameter on the screen
FINISHING = (*SLIDERS, *SWITCHES)
REMEMBERED = ("view", "output", "preset", "engine", "brush", "decontaminate")  # between images
SAVED = (*FINISHING, "start", "preset", "engine")  # in the document


@dataclass(frozen=True)
class Settings:
    view: str = "overlay"
    output: str = "mask"
    start: str = "nothing"
    preset: str = "default"
    engine: str = "network"
    brush: float = 10
    smooth: float = 0
    shift: float = 0
    feather: float = 0
    contrast: float = 0
    invert: bool = False
    decontaminate: bool = True

    def only(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name in names}

    def updated(self, stored: dict[str, Any]) -> Settings:
        """Takes each stored value that this release offers."""
        known = {field.name for field in fields(self)}
        return replace(self, **{k: v for k, v in stored.items() if k in known and _offered(k, v)})


def _offered(name: str, value: object) -> bool:
    if name in CHOICES:
        return isinstance(value, str) and value in CHOICES[name]
    if name in SWITCHES:
        return isinstance(value, bool)
    low, high = BRUSH_RANGE if name == "brush" else SLIDERS[name][1:]
    return isinstance(value, (int, float)) and low <= value <= high
