#!/usr/bin/env python3
"""Installs Smart Scribble Matte for this user. It needs no root, and is safe to run again."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
WINDOWS = sys.platform == "win32"
TORCH = "torch==2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
IN_USE = "environment.txt"  # names the environment that the editors use


class Failure(Exception):
    pass


def data_folder() -> Path:
    """The same as `scribblematte.folders.data`, which cannot be imported yet."""
    home, variables = Path.home(), os.environ
    roots = {
        "win32": variables.get("LOCALAPPDATA", home),
        "darwin": home / "Library/Application Support",
    }
    root = roots.get(sys.platform, variables.get("XDG_DATA_HOME") or home / ".local/share")
    return Path(variables.get("SCRIBBLEMATTE_HOME") or Path(root) / "scribblematte").absolute()


def program(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if WINDOWS else f"bin/{name}")


def succeeds(*command: object, quiet: bool = False) -> bool:
    output = subprocess.DEVNULL if quiet else None
    return (
        subprocess.run(
            list(map(str, command)), stdout=output, stderr=output, check=False
        ).returncode
        == 0
    )


def require(failure: str, *command: object) -> None:
    if not succeeds(*command):
        raise Failure(failure)


def torch_build() -> str | None:
    """The torch index for this hardware, or None where PyPI's own build suits it."""
    nvidia = shutil.which("nvidia-smi") and succeeds("nvidia-smi", quiet=True)
    if sys.platform == "darwin":
        return None
    if nvidia:
        return "cu130" if WINDOWS else None
    return None if WINDOWS else "cpu"  # on Linux, PyPI's build would bring 3 GB of CUDA


def reachable(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=10):
            return True
    except OSError:
        return False


def build(environment: Path, *requirement: str) -> None:
    """Makes the environment if it is new, and installs torch and then the product."""
    python = program(environment, "python")
    if not program(environment, "pip").exists():
        advice = "On Debian or Ubuntu, run: sudo apt install python3-venv"
        require(
            f"Cannot make a Python environment. {advice}", sys.executable, "-m", "venv", environment
        )
    pip = (python, "-m", "pip", "install", "--disable-pip-version-check")
    offline = "Cannot install the packages. Check the connection and the free disk space."
    if not succeeds(python, "-m", "pip", "show", "torch", quiet=True):
        variant = torch_build()
        direct = variant and reachable(f"{TORCH_INDEX}{variant}/torch/")
        require(
            offline, *pip, TORCH, *(["--index-url", f"{TORCH_INDEX}{variant}"] if direct else [])
        )
    require(offline, *pip, *requirement)


def install(sam: Path | None) -> None:
    """Builds a new environment beside any old one, and switches over only once it works."""
    home = data_folder()
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    environment = Path(tempfile.mkdtemp(prefix="environment-", dir=home))
    command = program(environment, "scribblematte")
    try:
        build(environment, str(CHECKOUT))
        if sam:
            require("Cannot copy SAM 2.1.", command, "fetch-model", "--from", sam)
        elif not succeeds(command, "fetch-model", "--missing"):
            print("Going on without that model.")
        succeeds(command, "stop", quiet=True)
        require("The new backend does not work.", command, "sample", home)
    except BaseException:
        if command.exists():
            succeeds(command, "stop", quiet=True)
        shutil.rmtree(environment, ignore_errors=True)
        raise
    require("Cannot install the plug-in.", command, "install-plugin")
    (home / IN_USE).write_text(environment.name)
    print(f"The command line tool is {link_command(command)}")
    for old in set(home.glob("environment-*")) - {environment}:
        shutil.rmtree(old, ignore_errors=True)


def command_link() -> Path:
    return Path.home() / ".local/bin" / ("scribblematte.exe" if WINDOWS else "scribblematte")


def is_ours(link: Path) -> bool:
    return link.is_symlink() and data_folder().resolve() in link.resolve().parents


def link_command(command: Path) -> Path:
    link = command_link()
    if WINDOWS or (os.path.lexists(link) and not is_ours(link)):
        return command
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(command)
    return link


def uninstall() -> None:
    home = data_folder()
    if (home / IN_USE).exists():
        command = program(home / (home / IN_USE).read_text(), "scribblematte")
        require("Cannot remove the plug-in.", command, "uninstall-plugin")
        (home / IN_USE).unlink()
    if is_ours(command_link()):
        command_link().unlink()
    for folder in (*home.glob("environment-*"), *home.glob("sam2.1-hiera-tiny")):
        shutil.rmtree(folder)
    print(f"Uninstalled. Your settings, if any, are still in {home}")


def test() -> None:
    environment = CHECKOUT / ".venv"
    build(environment, "--editable", f"{CHECKOUT}[dev]")
    require("The tests failed.", program(environment, "python"), "-m", "pytest", CHECKOUT / "tests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--sam", type=Path, metavar="FOLDER", help="take the models from here")
    modes.add_argument("--uninstall", action="store_true", help="remove what this script installed")
    modes.add_argument("--test", action="store_true", help="set up .venv here, and run the tests")
    options = parser.parse_args()
    if sys.version_info < (3, 11):
        sys.exit("The backend needs Python 3.11 or later.")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        if options.test:
            test()
        elif options.uninstall:
            uninstall()
        else:
            install(options.sam)
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
