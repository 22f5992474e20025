import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, settings

from scribblematte import InputError, folders, pretrained
from scribblematte.daemon import control
from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Connection
from scribblematte_plugin.launcher import Launcher
from tests.scenes import furry_ball

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def unavailable(reason):
    """CI has everything, so there a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def run_cli(*arguments, program="scribblematte", **options):
    command = [sys.executable, "-m", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the tests out of the user's own folders. SAM is absent unless a test asks for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRIBBLEMATTE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("SCRIBBLEMATTE_SAM", raising=False)
        yield
        control.stop()


@pytest.fixture(scope="session")
def sam_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sam")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRIBBLEMATTE_SAM", str(folder))
        try:
            pretrained.SAM.fetch()
            pretrained.DETR.fetch()
        except InputError as error:
            unavailable(str(error))
    return folder


@pytest.fixture
def sam(sam_folder, monkeypatch):
    monkeypatch.setenv("SCRIBBLEMATTE_SAM", str(sam_folder))


@pytest.fixture(scope="session")
def ball():
    return furry_ball()


@pytest.fixture
def launcher():
    """Reaches a daemon that the tests share."""
    return Launcher(sys.executable, folders.data())


@pytest.fixture
def own_launcher(tmp_path, monkeypatch):
    """Reaches a daemon of this test's own, in a new data folder."""
    monkeypatch.setenv("SCRIBBLEMATTE_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    yield Launcher(sys.executable, tmp_path / "home")
    control.stop()


def kill_daemon(home):
    connection = Connection(home / "connection.json")
    pid = connection.request(protocol.Ping())[0]["pid"]
    os.kill(pid, signal.SIGKILL)
    connection.close()
    return pid
