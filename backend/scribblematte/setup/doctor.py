"""Checks each part of an install."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scribblematte import __version__, pretrained
from scribblematte.daemon import config, control
from scribblematte.errors import InputError
from scribblematte.setup import editors, plugins

REINSTALL = "Run: python install.py"
INSTALL_PLUGIN = "Close the editor, then run: scribblematte install-plugin"
FETCH = "Run: scribblematte fetch-model"
SYSTEM_PYTHON = Path("/usr/bin/python3")


class Finding(NamedTuple):
    text: str
    remedy: str = ""  # empty if all is well


def examine() -> Iterator[Finding]:
    yield Finding(f"Smart Scribble Matte {__version__}, on Python {sys.version.split()[0]}")
    try:
        yield from _backend()
    except ImportError as error:
        yield Finding(f"The backend cannot load: {error}", REINSTALL)
    yield from _daemon()
    yield from _editors()


def _backend() -> Iterator[Finding]:
    from scribblematte import devices, models
    from scribblematte.daemon.session import warm_up

    try:
        device = warm_up(config.load())
        models.head(devices.CPU)
        yield Finding(f"The matting network runs, on the device {device}")
        if device == "cpu" and shutil.which("nvidia-smi") and not config.load().device:
            yield Finding(
                "There is an NVIDIA driver, but torch cannot use it",
                f"Update the driver. {REINSTALL}",
            )
    except InputError as error:
        yield Finding(
            str(error),
            f"Mend or delete {config.FILE} in the data folder. If there is none: {REINSTALL}",
        )
    for model, load in ((pretrained.SAM, models.sam), (pretrained.DETR, models.detector)):
        try:
            load(devices.CPU)
            yield Finding(f"{model.name} loads")
        except InputError:
            if model.installed():
                yield Finding(f"{model.name} is damaged", FETCH)
            elif model is pretrained.SAM:
                yield Finding(f"{model.name} is not installed", FETCH)
            else:
                yield Finding(f"{model.name} would help to take whole things. {FETCH} --missing")


def _daemon() -> Iterator[Finding]:
    state = control.status()
    if state and state["version"] != __version__:
        yield Finding(f"The daemon is version {state['version']}", "Run: scribblematte stop")
    elif not state and any(editor.sandboxed for editor in editors.find()):
        yield Finding("A sandboxed editor cannot start the daemon", "Run: scribblematte serve")
    else:
        yield Finding("The daemon is running" if state else "The daemon will start on demand")


def _editors() -> Iterator[Finding]:
    version = editors.gimp_version()
    found = sorted({*editors.find(), *plugins.recorded()}, key=lambda editor: editor.plugins)
    if version and version.startswith("2."):
        yield Finding(
            f"This is GIMP {version}, and the plug-in needs GIMP 3",
            "Get it from https://www.gimp.org/downloads/",
        )
    elif version and SYSTEM_PYTHON.exists() and not any(editor.sandboxed for editor in found):
        check = [str(SYSTEM_PYTHON), "-c", "import gi; gi.require_foreign('cairo')"]
        if subprocess.run(check, capture_output=True, check=False).returncode:
            yield Finding(
                "GIMP's Python cannot draw",
                "On Debian or Ubuntu, run: sudo apt install python3-gi-cairo",
            )
    if not found:
        yield Finding("No GIMP 3 or Krita was found. The library and the CLI need neither")
    for editor in found:
        note, place = plugins.note_in(editor), f"{editor.name} ({editor.plugins})"
        if not note:
            yield Finding(f"{place} has no plug-in", INSTALL_PLUGIN)
        elif note["version"] != __version__:
            yield Finding(f"{place} has version {note['version']} of the plug-in", INSTALL_PLUGIN)
        elif not Path(note["python"]).exists():
            yield Finding(f"{place} points to a backend that is gone", INSTALL_PLUGIN)
        elif editor.kritarc and not plugins.is_enabled(editor.kritarc):
            yield Finding(f"{place} has the plug-in switched off", INSTALL_PLUGIN)
        else:
            yield Finding(f"{place} has the plug-in")
