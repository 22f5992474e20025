"""Works the Qt dialog with no Krita. Arguments: the binding, the backend's Python, a folder."""

import importlib
import json
import sys
from pathlib import Path

binding, python, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
QTest = importlib.import_module(f"{binding}.QtTest").QTest


def main():
    from documents import MemoryDocument

    from scribblematte_plugin.controller import Controller
    from scribblematte_plugin.krita.qt import QtCore, QtWidgets
    from scribblematte_plugin.krita.view import Dialog, Qt
    from scribblematte_plugin.launcher import Launcher
    from scribblematte_plugin.protocol import Pixels

    application = QtWidgets.QApplication([])
    document = MemoryDocument(Pixels(320, 240, 4, "u1", (folder / "photo.raw").read_bytes()))
    controller = Controller(document, Launcher(python, folder))
    dialog = Dialog(controller)
    dialog.show()
    QTest.qWaitForWindowExposed(dialog)
    for label, points in json.loads((folder / "strokes.json").read_text()):
        QTest.keyClick(dialog.canvas, label[0])
        start, end = (QtCore.QPointF(*controller.viewport.to_canvas(*p)).toPoint() for p in points)
        QTest.mousePress(dialog.canvas, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseRelease(dialog.canvas, Qt.MouseButton.LeftButton, pos=end)
    dialog.widgets["view"].setCurrentText("On white")
    dialog.widgets["feather"].setValue(1)
    dialog.widgets["invert"].click()
    while not controller.settled:
        QTest.qWait(20)
    dialog.canvas.grab().save(str(folder / "canvas.png"))
    dialog.widgets["apply"].click()
    application.exec()
    (folder / "alpha.raw").write_bytes(document.alpha.data)
    print(QtCore.QT_VERSION_STR[0], controller.settings.feather, controller.viewport.density)


main()
