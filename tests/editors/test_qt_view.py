"""The Qt view under both bindings, at double density. Debian has no Krita 6 to run."""

import json
import sys

import cv2
import numpy as np
import pytest

from scribblematte.setup import plugins
from scribblematte.setup.editors import Editor
from tests.conftest import unavailable
from tests.editors.desktop import CHECKOUT, Desktop, lacks
from tests.scenes import as_pixels


@pytest.mark.editor
@pytest.mark.parametrize("binding", ["PyQt5", "PyQt6"])
def test_the_dialog_draws_previews_and_applies(own_launcher, ball, binding):
    if reason := lacks("krita"):
        unavailable(reason)
    home = own_launcher.home
    plugins.install(editor := Editor("Krita", home / "pykrita", home / "kritarc"))
    (home / "photo.raw").write_bytes(as_pixels(ball.image).data)
    (home / "strokes.json").write_text(json.dumps(ball.strokes))
    path = f"{plugins.folder_in(editor)}:{CHECKOUT / 'tests'}"
    desktop = Desktop(home, PYTHONPATH=path, QT_SCALE_FACTOR="2", QT_QPA_PLATFORM="offscreen")
    try:
        if desktop.run("python3", "-c", f"import {binding}.QtTest").returncode:
            unavailable(f"the system's Python has no {binding}")
        result = desktop.run(
            "python3", CHECKOUT / "tests/editors/qt_session.py", binding, sys.executable, home
        )
    finally:
        desktop.close()
    assert result.stdout.decode().split() == [binding[-1], "1", "2.0"], result.stderr.decode()
    assert ball.error(1 - np.fromfile(home / "alpha.raw", np.uint8).reshape(240, 320) / 255) < 0.025
    canvas = cv2.imread(home / "canvas.png")
    height, width = canvas.shape[:2]
    assert (canvas[height // 2 + 150, width // 2] == 255).all()  # the ball is cut away, on white
