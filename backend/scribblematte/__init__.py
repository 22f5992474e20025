"""Cuts hair, fur and glass out of a photo, from a few strokes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scribblematte.errors import Cancelled, InputError
from scribblematte_plugin import __version__

if TYPE_CHECKING:
    from scribblematte.finishing.edges import Finish
    from scribblematte.matting import Matting, matte

__all__ = ["Cancelled", "Finish", "InputError", "Matting", "__version__", "matte"]

_LAZY = {"Matting": "matting", "matte": "matting", "Finish": "finishing.edges"}


def __getattr__(name: str) -> Any:
    """Imports torch only when it is needed, so that `scribblematte status` is instant."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
