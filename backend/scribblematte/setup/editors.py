"""Finds this user's GIMP 3 and Krita, in every build that we know of."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

GIMP_FLATPAK, KRITA_FLATPAK = "org.gimp.GIMP", "org.kde.krita"


@dataclass(frozen=True)
class Editor:
    name: str
    plugins: Path
    kritarc: Path | None = None
    sandboxed: bool = False

    @property
    def menu(self) -> str:
        return f"{'Tools' if self.kritarc else 'Select'} > Smart Scribble Matte"


def named(gimp: Sequence[Path], krita: Sequence[Path]) -> list[Editor]:
    return [Editor("GIMP", folder.resolve() / "plug-ins") for folder in gimp] + [
        Editor("Krita", folder.resolve() / "pykrita", _krita_places()[1]) for folder in krita
    ]


def find() -> list[Editor]:
    return _gimps() + _kritas()


def gimp_version() -> str | None:
    """As in "3.0", of the GIMP on the PATH."""
    program = shutil.which("gimp-console") or shutil.which("gimp")
    if not program:
        return None
    said = subprocess.run(
        [program, "--version"], capture_output=True, text=True, check=False
    ).stdout
    return match.group() if (match := re.search(r"\d+\.\d+", said)) else None


def xdg(kind: str, default: str) -> Path:
    return Path(os.environ.get(f"XDG_{kind}_HOME") or Path.home() / default)


def _gimps() -> list[Editor]:
    home = Path.home()
    roots = {
        "win32": Path(os.environ.get("APPDATA", home)),
        "darwin": home / "Library/Application Support",
    }
    native = roots.get(sys.platform, xdg("CONFIG", ".config")) / "GIMP"
    flatpak = _has_flatpak(GIMP_FLATPAK)
    profiles = dict.fromkeys(native.glob("3.*"), flatpak)
    if (version := gimp_version() or ("3.0" if flatpak and not profiles else "")).startswith("3."):
        profiles.setdefault(native / version, flatpak)  # installed, but never yet run
    for root in (f".var/app/{GIMP_FLATPAK}/config/GIMP", "snap/gimp/current/.config/GIMP"):
        profiles |= dict.fromkeys((home / root).glob("3.*"), True)
    return [
        Editor("GIMP", path / "plug-ins", None, boxed) for path, boxed in sorted(profiles.items())
    ]


def _kritas() -> list[Editor]:
    resources, kritarc = _krita_places()
    found = []
    if resources.is_dir() or kritarc.exists() or shutil.which("krita"):
        found.append(Editor("Krita", _moved(resources, kritarc) / "pykrita", kritarc))
    if _has_flatpak(KRITA_FLATPAK):
        box = Path.home() / ".var/app" / KRITA_FLATPAK
        kritarc = box / "config/kritarc"
        found.append(
            Editor("Krita", _moved(box / "data/krita", kritarc) / "pykrita", kritarc, True)
        )
    return found


def _krita_places() -> tuple[Path, Path]:
    """Its resource folder and its settings file."""
    home = Path.home()
    roaming, local = (Path(os.environ.get(name, home)) for name in ("APPDATA", "LOCALAPPDATA"))
    places = {
        "win32": (roaming, local),
        "darwin": (home / "Library/Application Support", home / "Library/Preferences"),
    }
    data, config = places.get(sys.platform, (xdg("DATA", ".local/share"), xdg("CONFIG", ".config")))
    return data / "krita", config / "kritarc"


def _moved(resources: Path, kritarc: Path) -> Path:
    """Krita lets its user keep the resource folder elsewhere."""
    text = kritarc.read_text("utf-8") if kritarc.exists() else ""
    match = re.search(r"^ResourceDirectory=(.+)$", text, re.MULTILINE)
    return Path(match[1]) if match else resources


def _has_flatpak(name: str) -> bool:
    roots = (
        Path.home() / ".var",
        xdg("DATA", ".local/share") / "flatpak",
        Path("/var/lib/flatpak"),
    )
    return any((root / "app" / name).is_dir() for root in roots)
