"""The menu entry in Krita."""

from __future__ import annotations

from typing import Any

from krita import Extension, Krita

from scribblematte_plugin import form
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.controller import Controller
from scribblematte_plugin.krita import view
from scribblematte_plugin.krita.document import KritaDocument
from scribblematte_plugin.launcher import Launcher

ACTION = "smart_scribble_matte"


class SmartScribbleMatte(Extension):
    def setup(self) -> None:
        """Krita requires this."""

    def createActions(self, window: Any) -> None:
        window.createAction(ACTION, f"{form.TITLE}…", "tools").triggered.connect(self.run)

    def run(self) -> None:
        parent = Krita.instance().activeWindow().qwindow()
        try:
            document = Krita.instance().activeDocument()
            if document is None:
                raise Refused("Open a photo first.")
            controller = Controller(
                KritaDocument(document, document.activeNode()), Launcher.installed()
            )
        except Refused as error:
            view.tell(parent, str(error))
            return
        try:
            dialog = view.Dialog(controller, parent)
            dialog.exec()
            dialog.deleteLater()
        finally:
            controller.close()


def main() -> None:
    Krita.instance().addExtension(SmartScribbleMatte(Krita.instance()))
