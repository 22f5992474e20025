"""Real GIMP and Krita with the plug-in installed, worked through the menu, mouse and keys."""

import json
import time
from pathlib import Path

import cv2
import numpy as np

from scribblematte.setup import plugins
from scribblematte.setup.editors import Editor
from scribblematte_plugin.form import TITLE
from tests.conftest import until
from tests.editors.desktop import Agent, Desktop

HERE = Path(__file__).parent


class Driver:
    """The daemon is whichever the plug-in starts, in the data folder `home`."""

    MENU = ""
    WINDOW = ""

    def __init__(self, folder, home, shared=(), **variables):
        self.folder, self.home = folder, home
        self.desktop = Desktop(folder, [home, *shared], **variables)
        self.inside = Agent(folder)

    def __enter__(self):
        try:
            self.launch()
            self.inside.close()  # returns once the editor is up
        except BaseException:
            self.desktop.close()
            raise
        return self

    def __exit__(self, *_):
        self.desktop.close()

    def open(self, image, kind="plain", **remembered):
        self.shape = image.shape[:2]
        (self.home / "dialog.json").write_text(json.dumps(remembered))
        cv2.imwrite(self.folder / "photo.png", image[..., ::-1])
        self.inside.open_photo(self.folder / "photo.png", kind)

    def focus_editor(self):
        self.desktop.focus(until(lambda: self.desktop.window(self.WINDOW)))

    def choose_from_menu(self):
        self.focus_editor()
        self.desktop.key(self.MENU)
        time.sleep(0.5)
        self.desktop.key("Up", "Return")  # the entry is the last

    def find_dialog(self):
        return self.desktop.window(f"^{TITLE}")

    def open_dialog(self):
        self.choose_from_menu()
        self.dialog = until(self.find_dialog)
        self.desktop.focus(self.dialog)
        self.photo = until(self._find_photo)

    def _find_photo(self):
        """Where the layer is drawn: the largest hole in the canvas's plain grey."""
        plain = (self.desktop.screenshot(self.dialog) == 30).all(2).astype(np.uint8)
        contours, tree = cv2.findContours(plain, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        holes = [
            c
            for c, links in zip(contours, tree[0] if contours else [], strict=True)
            if links[3] >= 0
        ]
        x, y, width, height = (
            cv2.boundingRect(max(holes, key=cv2.contourArea)) if holes else (0,) * 4
        )
        return (x + 1, y + 1, width - 2, height - 2) if min(width, height) > 300 else None

    def canvas(self):
        """The dialog's picture of the layer, at the layer's size."""
        x, y, width, height = self.photo
        shown = self.desktop.screenshot(self.dialog)[y : y + height, x : x + width]
        return cv2.resize(shown, self.shape[::-1], interpolation=cv2.INTER_AREA)

    def draw(self, label, points, release=True):
        left, top, width, _ = self.photo
        scale = width / self.shape[1]
        self.desktop.key(label[0])
        self.desktop.drag(
            self.dialog, [(left + x * scale, top + y * scale) for x, y in points], release
        )

    def apply(self):
        self.desktop.key("Return")
        until(lambda: not self.find_dialog())
        time.sleep(0.3)

    def dismiss(self):
        """Cancels the dialog if it is open, and agrees to lose its strokes."""
        if dialog := self.find_dialog():
            self.desktop.focus(dialog)
            self.desktop.key("Escape")
            time.sleep(1)
            if self.find_dialog():
                self.desktop.key("alt+y")
            until(lambda: not self.find_dialog())

    def cut(self, strokes):
        self.open_dialog()
        for label, points in strokes:
            self.draw(label, points)
        self.apply()

    def undo(self):
        self.focus_editor()
        self.desktop.key("ctrl+z")

    def pixels(self, path, dtype="u1"):
        return np.fromfile(path, dtype).reshape(*self.shape, -1).squeeze()

    def mask(self):
        return self.pixels(self.inside.top_mask()) / 255


class Gimp(Driver):
    MENU = "alt+s"
    WINDOW = "GIMP$"

    def launch(self):
        profile = self.folder / ".config/GIMP/3.0"
        plugins.install(Editor("GIMP", profile / "plug-ins"))
        settings = '(check-updates no) (show-welcome-dialog no) (config-version "3.0.4")'
        (profile / "gimprc").write_text(settings)
        code = (
            f"import sys; sys.path.append({str(HERE)!r}); import inside_gimp; inside_gimp.serve()"
        )
        self.desktop.variables["GIMP3_DIRECTORY"] = str(profile)
        self.desktop.start(
            "gimp", "-n", "-s", "-c", "-d", "-f", "--batch-interpreter=python-fu-eval", "-b", code
        )


class Krita(Driver):
    MENU = "alt+t"
    WINDOW = r"^Krita$|\.kra"

    def choose_from_menu(self):
        self.focus_editor()
        until(self.inside.activate)
        super().choose_from_menu()

    def launch(self):
        config, scripts = self.folder / ".config", self.folder / ".local/share/krita/pykrita"
        config.mkdir(exist_ok=True)
        (config / "kritarc").write_text(
            "[General]\nFetchNews=false\n\n[python]\nenable_agent=true\n"
        )
        (config / "kritadisplayrc").write_text("[General]\nOpenGLRenderer=none\n")
        plugins.install(Editor("Krita", scripts, config / "kritarc"))
        (scripts / "agent.desktop").write_text(
            plugins.KRITA_DESKTOP.replace(plugins.KRITA_NAME, "agent")
        )
        (scripts / "agent.py").write_text(
            f"import sys\nsys.path.append({str(HERE)!r})\nimport inside_krita"
        )
        self.desktop.start("krita", "--nosplash")
