"""A virtual screen with a mouse and keyboard, on this system or in the chroot of `.ci/editors`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from scribblematte.setup.editors import gimp_version
from tests.conftest import until

ROOT = os.environ.get("SCRIBBLEMATTE_EDITORS")
CHECKOUT = Path(__file__).parents[2]
ENTER = """
root=$1; shared=$2; shift 2
mount -t proc proc "$root/proc"; mount --rbind /dev "$root/dev"
IFS=:
for folder in $shared; do mkdir -p "$root$folder"; mount --bind "$folder" "$root$folder"; done
exec chroot "$root" "$@"
"""


def lacks(editor):
    """Why this editor's tests cannot run, if they cannot."""
    if ROOT:
        return None if Path(ROOT, "usr/bin", editor).exists() else f"{ROOT} has no {editor}"
    needed = (editor, "Xvfb", "xdotool", "openbox", "import")
    missing = [program for program in needed if not shutil.which(program)]
    if editor == "gimp" and not missing and not gimp_version().startswith("3."):
        missing = ["GIMP 3"]
    return missing and f"{', '.join(missing)} not installed: see docs/development.md"


class Desktop:
    def __init__(self, home, shared=(), **variables):
        self.home = home
        self.shared = [home, CHECKOUT, sys.prefix, sys.base_prefix, *shared]
        self.variables = {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin:/usr/sbin",
            "LANG": "C.UTF-8",
            "NO_AT_BRIDGE": "1",
        } | variables
        self.processes = []
        screen = self.start(
            "Xvfb",
            "-displayfd",
            "1",
            "-screen",
            "0",
            "1400x900x24",
            "-nolisten",
            "tcp",
            stdout=subprocess.PIPE,
        )
        self.variables["DISPLAY"] = f":{int(screen.stdout.readline())}"
        self.start("openbox")

    def command(self, *words):
        shared = ":".join(
            str(folder) for folder in self.shared if not str(folder).startswith("/usr")
        )
        enter = ["unshare", "-m", "sh", "-ec", ENTER, "sh", ROOT, shared] if ROOT else []
        return [*enter, *map(str, words)]

    def start(self, *words, stdout=None):
        with (self.home / f"{words[0]}.log").open("ab") as log:
            process = subprocess.Popen(
                self.command(*words),
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout or log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def run(self, *words):
        return subprocess.run(
            self.command(*words), env=self.variables, capture_output=True, check=False, timeout=600
        )

    def xdotool(self, *words):
        return self.run("xdotool", *words).stdout.decode()

    def key(self, *keys):
        self.xdotool("key", "--delay", 80, *keys)

    def window(self, title):
        """Asks each window for its title, since xdotool's search by name misses Krita's."""
        windows = self.xdotool("search", "--onlyvisible", "--class", "gimp|krita|scribble").split()
        return next(
            (w for w in windows if re.search(title, self.xdotool("getwindowname", w))), None
        )

    def focus(self, window):
        self.xdotool("windowactivate", "--sync", window)

    def screenshot(self, window="root"):
        data = self.run("import", "-silent", "-window", window, "-depth", 8, "ppm:-").stdout
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)

    def drag(self, window, points, release=True):
        moves = [["mousemove", "--window", window, round(x), round(y)] for x, y in points]
        steps = [moves[0], ["mousedown", 1], *moves[1:], ["mouseup", 1] * release]
        self.xdotool(*(word for step in steps for word in step))

    def close(self):
        for process in reversed(self.processes):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM if "Xvfb" in process.args else signal.SIGKILL)
            process.communicate()


class Agent:
    """Calls the functions of a script that runs inside the editor: see `mailbox_loop.py`."""

    def __init__(self, folder):
        self.folder = folder

    def __getattr__(self, name):
        def call(*arguments, **options):
            (self.folder / "draft").write_text(json.dumps([name, arguments, options], default=str))
            (self.folder / "draft").rename(self.folder / "call")
            until((self.folder / "reply").exists)
            failure, result = json.loads((self.folder / "reply").read_text())
            (self.folder / "reply").unlink()
            assert not failure, failure
            return result

        return call
