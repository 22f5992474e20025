"""Runs inside GIMP: builds documents, and reads back what the plug-in did to them."""

import struct
import sys
import time

from gi.repository import Gegl, Gimp, Gio
from mailbox_loop import answer, dumped

state = {}
DEPTHS = {"16-bit": "U16_NON_LINEAR", "float": "FLOAT_LINEAR", "linear": "U16_LINEAR"}


def load(path):
    close()
    image = Gimp.file_load(Gimp.RunMode.NONINTERACTIVE, Gio.File.new_for_path(path))
    state.update(image=image, layer=image.get_layers()[0])
    return image, state["layer"]


def show():
    state["image"].undo_disable()  # which empties the history
    state["image"].undo_enable()
    state["image"].clean_all()
    state["display"] = Gimp.Display.new(state["image"])


def close():
    if "display" in state:
        state["image"].clean_all()
        state.pop("display").delete()


def open_photo(path, kind):
    image, layer = load(path)
    width, height = layer.get_width(), layer.get_height()
    if kind in DEPTHS:
        image.convert_precision(getattr(Gimp.Precision, DEPTHS[kind]))
    if kind == "float":
        bright = struct.pack("4f", 3, 3, 3, 1) * 4
        buffer = layer.get_buffer()
        buffer.set(Gegl.Rectangle.new(width // 2, height // 2, 2, 2), "RGBA float", bright)
        buffer.flush()
    elif kind == "wide gamut":
        image.convert_precision(Gimp.Precision.U16_NON_LINEAR)
        image.convert_color_profile(
            Gimp.ColorProfile.new_rgb_adobe(),
            Gimp.ColorRenderingIntent.RELATIVE_COLORIMETRIC,
            False,
        )
    elif kind == "grey":
        image.convert_grayscale()
    elif kind == "indexed":
        image.convert_indexed(
            Gimp.ConvertDitherType.NONE, Gimp.ConvertPaletteType.GENERATE, 64, False, False, ""
        )
    elif kind == "alpha":
        layer.add_alpha()
        image.select_rectangle(Gimp.ChannelOps.REPLACE, width - 20, 10, 10, 10)
        layer.edit_clear()
        Gimp.Selection.none(image)
    elif kind == "offset":
        image.resize(width + 60, height + 40, 45, 25)
    elif kind == "larger than the canvas":
        image.resize(width - 50, height - 30, -30, -20)
    elif kind == "selection":
        image.select_rectangle(Gimp.ChannelOps.REPLACE, 0, 0, width // 2, height)
    elif kind == "selected mask":
        layer.add_mask(layer.create_mask(Gimp.AddMaskType.WHITE))
    elif kind == "group":
        group = state["layer"] = Gimp.GroupLayer.new(image, "group")
        image.insert_layer(group, None, 0)
        image.reorder_item(layer, group, 0)
        image.set_selected_layers([group])
    elif kind == "over magenta":
        under = Gimp.Layer.new(
            image, "under", width, height, Gimp.ImageType.RGB_IMAGE, 100, Gimp.LayerMode.NORMAL
        )
        image.insert_layer(under, None, 1)
        Gimp.context_set_foreground(Gegl.Color.new("fuchsia"))
        under.fill(Gimp.FillType.FOREGROUND)
        image.set_selected_layers([layer])
    show()


def save_and_reopen(stem):
    Gimp.file_save(
        Gimp.RunMode.NONINTERACTIVE, state["image"], Gio.File.new_for_path(f"{stem}.xcf"), None
    )
    load(f"{stem}.xcf")
    show()


def summary():
    image, layer = state["image"], state["layer"]
    return {
        "layers": len(image.get_layers()),
        "masks": sum(bool(layer.get_mask()) for layer in image.get_layers()),
        "selected": not Gimp.Selection.is_empty(image),
        "channels": len(image.get_channels()),
        "work": bool(layer.get_parasite("smart-scribble-matte")),
    }


def modified():
    return state["image"].is_dirty()


def read(drawable, form, corner=(0, 0)):
    rect = Gegl.Rectangle.new(*corner, state["layer"].get_width(), state["layer"].get_height())
    return dumped(drawable.get_buffer().get(rect, 1.0, form, Gegl.AbyssPolicy.NONE))


def top_mask():
    return read(state["image"].get_layers()[0].get_mask(), "Y u8")


def selection():
    return read(state["image"].get_selection(), "Y u8", state["layer"].get_offsets()[1:])


def colours(top):
    return read(state["image"].get_layers()[0] if top else state["layer"], "R'G'B'A float"), "f4"


def composite():
    return read(Gimp.Layer.new_from_visible(state["image"], state["image"], "all"), "R'G'B' u8")


def script(scribbles, **arguments):
    image, layer = state["image"], state["layer"]
    procedure = Gimp.get_pdb().lookup_procedure("plug-in-smart-scribble-matte")
    config = procedure.create_config()
    config.set_property("run-mode", Gimp.RunMode.NONINTERACTIVE)
    config.set_property("image", image)
    config.set_core_object_array("drawables", [layer])
    strokes = Gimp.file_load_layer(
        Gimp.RunMode.NONINTERACTIVE, image, Gio.File.new_for_path(scribbles)
    )
    image.insert_layer(strokes, None, 0)
    strokes.set_offsets(*layer.get_offsets()[1:])
    for name, value in (arguments | {"scribbles": strokes}).items():
        config.set_property(name, value)
    result = procedure.run(config)
    image.remove_layer(strokes)
    return None if result.index(0) == Gimp.PDBStatusType.SUCCESS else result.index(1)


def example(code, scribbles):
    image = state["image"]
    strokes = Gimp.file_load_layer(
        Gimp.RunMode.NONINTERACTIVE, image, Gio.File.new_for_path(scribbles)
    )
    image.insert_layer(strokes, None, 0)
    exec(code, {"Gimp": Gimp, "scribble_layer": strokes} | state)
    image.remove_layer(strokes)
    return len(image.get_layers())


def start_from(start):
    sys.path.append(f"{Gimp.directory()}/plug-ins/smart-scribble-matte")
    from scribblematte_plugin.gimp.document import GimpDocument

    return dumped(getattr(GimpDocument(state["image"], [state["layer"]]), start)().data)


def serve():
    Gegl.init(None)
    while True:
        answer(globals())
        time.sleep(0.02)
