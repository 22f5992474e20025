"""Finds the daemon, and starts it if need be, from the note that the installer left."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scribblematte_plugin import __version__
from scribblematte_plugin.connection import (
    Abandoned,
    Connection,
    Lost,
    Refused,
    Watcher,
    keep_going,
)

NOTE = "launcher.json"
CONNECTION_FILE = "connection.json"
LOG_FILE = "daemon.log"
START_SECONDS = 60
REINSTALL = "Run `python install.py` in the Smart Scribble Matte folder, then restart the editor."
EDITORS_OWN = (
    "PYTHONPATH",
    "PYTHONHOME",
    "LD_PRELOAD",
    "LD_LIBRARY_PATH",
)  # they break the backend


@dataclass(frozen=True)
class Launcher:
    python: str  # the backend's interpreter
    home: Path  # its data folder
    sandboxed: bool = False  # a Flatpak or Snap editor cannot start a program outside

    @classmethod
    def installed(cls) -> Launcher:
        try:
            note = json.loads((Path(__file__).parent / NOTE).read_bytes())
        except (OSError, ValueError) as error:
            raise Refused(f"The plug-in does not know where its backend is. {REINSTALL}") from error
        sandboxed = Path("/.flatpak-info").exists() or "SNAP" in os.environ
        return cls(note["python"], Path(note["home"]), sandboxed)

    def connect(self, watch: Watcher = keep_going) -> Connection:
        try:
            connection = Connection(self.home / CONNECTION_FILE)
        except Lost:
            connection = self._start(watch)
        if connection.version != __version__:
            connection.close()
            raise Refused(
                f"The backend is version {connection.version}, but the plug-in is {__version__}. "
                + REINSTALL
            )
        return connection

    def _start(self, watch: Watcher) -> Connection:
        if self.sandboxed:
            raise Refused(
                "The backend is not running, and this editor's sandbox cannot start it. "
                f'Run this in a terminal: "{self.python}" -m scribblematte serve'
            )
        process = self._spawn()
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with suppress(Lost):
                return Connection(self.home / CONNECTION_FILE)
            if process.poll() is not None:  # it failed, or another editor's start came first
                deadline = min(deadline, time.monotonic() + 3)
            if not watch("Starting the backend", 0):
                raise Abandoned
            time.sleep(0.05)
        raise Refused(
            f"The backend did not start: see {self.home / LOG_FILE}. "
            f'To find the fault, run: "{self.python}" -m scribblematte doctor'
        )

    def _spawn(self) -> subprocess.Popen[bytes]:
        environment = {key: value for key, value in os.environ.items() if key not in EDITORS_OWN}
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            with (self.home / LOG_FILE).open("ab") as log:
                process = subprocess.Popen(
                    [self.python, "-m", "scribblematte", "serve", "--exit-when-idle"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.home,
                    env=environment | {"SCRIBBLEMATTE_HOME": str(self.home)},
                    start_new_session=True,
                    creationflags=flags,
                )
        except OSError as error:
            raise Refused(f"The backend is missing from {self.python}. {REINSTALL}") from error
        threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
        return process
