"""GIMP's procedure: the dialog, or in a script, a matte from a layer of scribbles."""

from __future__ import annotations

import sys
from typing import Any

import gi
from gi.repository import Gegl, Gimp, GLib, GObject

from scribblematte_plugin import form
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.controller import Controller
from scribblematte_plugin.document import apply_result, result_request, starting_mask
from scribblematte_plugin.gimp.document import GimpDocument
from scribblematte_plugin.launcher import Launcher
from scribblematte_plugin.remote import Remote
from scribblematte_plugin.settings import CHOICES, SLIDERS, SWITCHES, Settings
from scribblematte_plugin.work import Work

NAME = "plug-in-smart-scribble-matte"
SCRIPTED_CHOICES = ("start", "output", "preset", "engine")
READWRITE = GObject.ParamFlags.READWRITE


class SmartScribbleMatte(Gimp.PlugIn):
    def do_set_i18n(self, name: str) -> bool:
        return False

    def do_query_procedures(self) -> list[str]:
        return [NAME]

    def do_create_procedure(self, name: str) -> Any:
        procedure = Gimp.ImageProcedure.new(self, name, Gimp.PDBProcType.PLUGIN, _run, None)
        procedure.set_image_types("*")
        procedure.set_sensitivity_mask(
            Gimp.ProcedureSensitivityMask.DRAWABLE | Gimp.ProcedureSensitivityMask.DRAWABLES
        )
        procedure.set_menu_label(f"{form.TITLE}…")
        procedure.add_menu_path("<Image>/Select")
        procedure.set_documentation("Cut out hair, fur or glass with a few strokes", None, name)
        about = "Red on the subject, blue on the background, green where it is see-through"
        procedure.add_layer_argument("scribbles", "Scribbles", about, True, READWRITE)
        defaults = Settings()
        for key in SCRIPTED_CHOICES:
            choice = Gimp.Choice.new()
            for number, (value, label) in enumerate(CHOICES[key].items()):
                choice.add(value, number, label, "")
            label = form.LABELS[key]
            procedure.add_choice_argument(
                key, label, label, choice, getattr(defaults, key), READWRITE
            )
        for key, (label, low, high) in SLIDERS.items():
            procedure.add_double_argument(key, label, label, low, high, 0, READWRITE)
        for key, label in (SWITCHES | {"replace-mask": "Replace an existing layer mask"}).items():
            procedure.add_boolean_argument(
                key, label, label, getattr(defaults, key, False), READWRITE
            )
        return procedure


def _run(procedure: Any, mode: Any, image: Any, drawables: list[Any], config: Any, _: Any) -> Any:
    Gegl.init(None)
    try:
        document, launcher = GimpDocument(image, drawables), Launcher.installed()
        if mode == Gimp.RunMode.NONINTERACTIVE:
            _scripted(document, launcher, config)
        elif not _interactive(document, launcher):
            return procedure.new_return_values(Gimp.PDBStatusType.CANCEL, None)
    except Refused as error:
        return procedure.new_return_values(
            Gimp.PDBStatusType.EXECUTION_ERROR, GLib.Error(str(error))
        )
    return procedure.new_return_values(Gimp.PDBStatusType.SUCCESS, None)


def _interactive(document: GimpDocument, launcher: Launcher) -> bool:
    try:
        gi.require_versions({"GimpUi": "3.0", "Gtk": "3.0", "Gdk": "3.0"})
        gi.require_foreign("cairo")
    except (ImportError, ValueError) as error:
        raise Refused(
            "GIMP's Python cannot draw the dialog. On Debian or Ubuntu, run: "
            "sudo apt install python3-gi-cairo"
        ) from error
    from scribblematte_plugin.gimp import view

    controller = Controller(document, launcher)
    try:
        view.show(controller)
    finally:
        controller.close()
    return controller.applied


def _scripted(document: GimpDocument, launcher: Launcher, config: Any) -> None:
    settings = Settings(
        **{key: config.get_property(key) for key in (*SCRIPTED_CHOICES, *SLIDERS, *SWITCHES)}
    )
    if (
        settings.output == "mask"
        and document.layer.get_mask()
        and not config.get_property("replace-mask")
    ):
        raise Refused("The layer has a mask already: set replace-mask, or choose another output.")
    work = Work(settings=settings, mask=starting_mask(document, settings.start))
    remote = Remote(launcher, document.picture)
    if scribbles := config.get_property("scribbles"):
        remote.slots["scribbles"] = document.other_layer(scribbles)
    try:
        _, frames = remote.ask(work, result_request(document, remote, work))
    finally:
        remote.close()
    apply_result(document, remote, work, frames, store=False)


def main() -> None:
    Gimp.main(SmartScribbleMatte.__gtype__, sys.argv)
