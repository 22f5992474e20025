"""Copies the plug-in into an editor, and takes out again exactly what was put in."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import msgpack

import scribblematte_plugin
from scribblematte import __version__, folders
from scribblematte.atomic import replacing
from scribblematte.setup.editors import Editor, find, xdg
from scribblematte_plugin.launcher import NOTE

GIMP_NAME, KRITA_NAME = "smart-scribble-matte", "smart_scribble_matte"
RECORD = "installed.json"  # the editors that have the plug-in, found or named
ENABLED = f"enable_{KRITA_NAME}"

GIMP_ENTRY = """#!/usr/bin/env python3
from scribblematte_plugin.gimp.procedure import main

main()
"""
KRITA_ENTRY = """import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

from scribblematte_plugin.krita.extension import main

main()
"""
KRITA_DESKTOP = f"""[Desktop Entry]
Type=Service
ServiceTypes=Krita/PythonPlugin
X-KDE-Library={KRITA_NAME}
X-Python-2-Compatible=false
Name=Smart Scribble Matte
Comment=Cut out hair, fur or glass with a few strokes
"""


def folder_in(editor: Editor) -> Path:
    return editor.plugins / (KRITA_NAME if editor.kritarc else GIMP_NAME)


def note_in(editor: Editor) -> dict[str, str] | None:
    try:
        return json.loads((folder_in(editor) / "scribblematte_plugin" / NOTE).read_bytes())
    except (OSError, ValueError):
        return None


def install(editor: Editor) -> None:
    """The copy is made aside and then swapped in, so a failure leaves the earlier one working."""
    target = folder_in(editor)
    editor.plugins.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=editor.plugins) as aside:
        new = Path(aside) / "new"
        binary = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
        for package in (scribblematte_plugin, msgpack):
            shutil.copytree(package.__path__[0], new / package.__name__, ignore=binary)
        note = {
            "format": 1,
            "version": __version__,
            "python": sys.executable,
            "home": str(folders.data().absolute()),
        }
        (new / "scribblematte_plugin" / NOTE).write_text(json.dumps(note))
        entry = new / ("__init__.py" if editor.kritarc else f"{GIMP_NAME}.py")
        entry.write_text(KRITA_ENTRY if editor.kritarc else GIMP_ENTRY, newline="\n")
        entry.chmod(0o755)
        if target.exists():
            target.rename(Path(aside) / "old")
        new.rename(target)
    if editor.kritarc:
        target.with_suffix(".desktop").write_text(KRITA_DESKTOP)
        _set_enabled(editor.kritarc, True)
    _record({*recorded(), editor})


def uninstall() -> list[Path]:
    removed = []
    for editor in {*recorded(), *find()}:
        if note_in(editor):
            shutil.rmtree(folder_in(editor))
            removed.append(folder_in(editor))
            if editor.kritarc:
                folder_in(editor).with_suffix(".desktop").unlink(missing_ok=True)
                _set_enabled(editor.kritarc, False)
    if login_entry().exists():
        login_entry().unlink()
        removed.append(login_entry())
    (folders.data() / RECORD).unlink(missing_ok=True)
    return removed


def recorded() -> list[Editor]:
    path = folders.data() / RECORD
    rows = json.loads(path.read_bytes())["editors"] if path.exists() else []
    return [
        Editor(name, Path(plugins), rc and Path(rc), boxed) for name, plugins, rc, boxed in rows
    ]


def is_enabled(kritarc: Path) -> bool:
    return kritarc.exists() and f"{ENABLED}=true".encode() in kritarc.read_bytes()


def login_entry() -> Path:
    return xdg("CONFIG", ".config") / "autostart/smart-scribble-matte.desktop"


def start_at_login() -> Path:
    words = (
        "env",
        f"SCRIBBLEMATTE_HOME={folders.data()}",
        sys.executable,
        "-m",
        "scribblematte",
        "serve",
    )
    quoted = (
        re.sub(r'["`$\\]', r"\\\g<0>", word).replace("\\", "\\\\").replace("%", "%%")
        for word in words
    )
    command = " ".join(f'"{word}"' for word in quoted)
    login_entry().parent.mkdir(parents=True, exist_ok=True)
    text = f"[Desktop Entry]\nType=Application\nName=Smart Scribble Matte backend\nExec={command}\n"
    login_entry().write_text(text, "utf-8")
    return login_entry()


def _record(editors: set[Editor]) -> None:
    rows = [(e.name, e.plugins, e.kritarc, e.sandboxed) for e in editors]
    folders.data().mkdir(parents=True, exist_ok=True)
    with replacing(folders.data() / RECORD) as partial:
        partial.write_text(json.dumps({"format": 1, "editors": rows}, default=str))


def _set_enabled(kritarc: Path, enabled: bool) -> None:
    """Edits one line. configparser would reject or rewrite the rest of this KDE file."""
    lines = kritarc.read_bytes().splitlines() if kritarc.exists() else []
    lines = [line for line in lines if not line.startswith(f"{ENABLED}=".encode())]
    if enabled:
        lines += [] if b"[python]" in lines else [b"", b"[python]"]
        lines.insert(lines.index(b"[python]") + 1, f"{ENABLED}=true".encode())
    kritarc.parent.mkdir(parents=True, exist_ok=True)
    with replacing(kritarc.resolve(), mode=0o600) as partial:
        partial.write_bytes(b"\n".join(lines) + b"\n")
