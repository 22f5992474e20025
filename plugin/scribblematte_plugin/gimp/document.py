"""A GIMP layer as a `Document`. Nothing else in the plug-in touches GIMP's images."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gi.repository import Gegl, Gimp

from scribblematte_plugin import limits
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.document import BACKDROP_SIDE
from scribblematte_plugin.protocol import DEPTHS, Pixels

PARASITE = "smart-scribble-matte"
BABL_TYPES = {"u1": "u8", "u2": "u16", "f4": "float"}
ROWS_BYTES = 32 << 20  # one read from GIMP must stay well under 2 GB
OPERATIONS = {
    "replace": Gimp.ChannelOps.REPLACE,
    "add": Gimp.ChannelOps.ADD,
    "subtract": Gimp.ChannelOps.SUBTRACT,
    "intersect": Gimp.ChannelOps.INTERSECT,
}

Rect = tuple[int, int, int, int]


class GimpDocument:
    def __init__(self, image: Any, drawables: list[Any]) -> None:
        self.image, self.layer = image, _chosen_layer(image, drawables)
        self.size = self.layer.get_width(), self.layer.get_height()
        self.offset = tuple(self.layer.get_offsets()[1:])
        if refusal := limits.check_pixels(*self.size):
            raise Refused(f"{refusal.capitalize()}.")
        # Bytes are exact for a plain image. Float sRGB is unbounded, so it holds any other.
        plain = (
            image.get_precision() == Gimp.Precision.U8_NON_LINEAR and not image.get_color_profile()
        )
        self.picture = _read(self.layer, (0, 0, *self.size), 4, "u1" if plain else "f4")
        self.linear = self.layer.get_mode() != Gimp.LayerMode.NORMAL_LEGACY
        shallow = image.get_precision() in (Gimp.Precision.U8_NON_LINEAR, Gimp.Precision.U8_LINEAR)
        self.mask_depth = "u1" if shallow else "u2"

    def selection(self) -> Pixels | None:
        if Gimp.Selection.is_empty(self.image):
            return None
        return _read(self.image.get_selection(), (*self.offset, *self.size), 1, "u1")

    def mask(self, depth: str = "u1") -> Pixels | None:
        mask = self.layer.get_mask()
        return mask and _read(mask, (0, 0, *self.size), 1, depth)

    def other_layer(self, layer: Any) -> Pixels:
        """The part of another layer that lies over ours."""
        _, x, y = layer.get_offsets()
        return _read(layer, (self.offset[0] - x, self.offset[1] - y, *self.size), 4, "u1")

    def backdrop(self) -> Pixels:
        copy = self.image.duplicate()
        try:
            copy.undo_disable()
            siblings, path = copy.get_layers(), _ancestry(self.layer)
            for item in path:
                position = self.image.get_item_position(item)
                for above in siblings[: position + (item is path[-1])]:
                    above.set_visible(False)
                siblings = siblings[position].get_children() if item is not path[-1] else []
            copy.resize(*self.size, -self.offset[0], -self.offset[1])
            flat = Gimp.Layer.new_from_visible(copy, copy, "beneath")
            copy.insert_layer(flat, None, 0)
            scale = min(1, BACKDROP_SIDE / max(self.size))
            width, height = (max(1, int(side * scale)) for side in self.size)
            return _read(flat, (0, 0, width, height), 4, "u1", scale)
        finally:
            copy.delete()

    def native(self) -> None:
        return None

    def stored_work(self) -> bytes | None:
        parasite = self.layer.get_parasite(PARASITE)
        return parasite and bytes(value & 255 for value in parasite.get_data())

    def apply(self, output: str, alpha: Pixels, colours: Pixels | None, work: bytes | None) -> None:
        with self._one_undo_step():
            if work:
                flags = Gimp.PARASITE_PERSISTENT | Gimp.PARASITE_UNDOABLE
                self.layer.attach_parasite(Gimp.Parasite.new(PARASITE, flags, list(work)))
            if output in OPERATIONS:
                self._select(OPERATIONS[output], alpha)
            else:
                _set_mask(self._new_layer(colours) if colours else self.layer, alpha)
        Gimp.displays_flush()

    @contextmanager
    def _one_undo_step(self) -> Iterator[None]:
        self.image.undo_group_start()
        Gimp.context_push()
        try:
            Gimp.context_set_feather(False)
            yield
        finally:
            Gimp.context_pop()
            self.image.undo_group_end()

    def _new_layer(self, colours: Pixels) -> Any:
        grey = self.image.get_base_type() == Gimp.ImageBaseType.GRAY
        kind = Gimp.ImageType.GRAYA_IMAGE if grey else Gimp.ImageType.RGBA_IMAGE
        name = f"{self.layer.get_name()} cut-out"
        mode = Gimp.LayerMode.NORMAL if self.linear else Gimp.LayerMode.NORMAL_LEGACY
        layer = Gimp.Layer.new(self.image, name, *self.size, kind, self.layer.get_opacity(), mode)
        layer.set_offsets(*self.offset)
        _write(layer, colours, (0, 0))
        position = self.image.get_item_position(self.layer)
        self.image.insert_layer(layer, self.layer.get_parent(), position)
        self.layer.set_visible(False)
        return layer

    def _select(self, operation: Any, alpha: Pixels) -> None:
        image, selected = self.image, self.image.get_selected_layers()
        black = Gegl.Color.new("black")
        channel = Gimp.Channel.new(image, "matte", image.get_width(), image.get_height(), 0, black)
        # In an 8-bit image, and there alone, GIMP files a channel's coverage under "Y'".
        encoded = image.get_precision() == Gimp.Precision.U8_NON_LINEAR
        _write(channel, alpha, self.offset, "Y' u8" if encoded else None)
        image.insert_channel(channel, None, 0)
        image.select_item(operation, channel)
        image.remove_channel(channel)
        image.set_selected_layers(selected)


def _chosen_layer(image: Any, drawables: list[Any]) -> Any:
    if image.get_base_type() == Gimp.ImageBaseType.INDEXED:
        raise Refused("An indexed image has no soft edges. Choose Image > Mode > RGB first.")
    if len(drawables) != 1 or not (drawables[0].is_layer() or drawables[0].is_layer_mask()):
        raise Refused("Select one layer in the Layers panel, then try again.")
    layer = Gimp.Layer.from_mask(drawables[0]) if drawables[0].is_layer_mask() else drawables[0]
    if layer.is_floating_sel():
        raise Refused("This selection is floating. Choose Layer > To New Layer first.")
    return layer


def _ancestry(item: Any) -> list[Any]:
    return [*_ancestry(item.get_parent()), item] if item else []


def _set_mask(layer: Any, alpha: Pixels) -> None:
    """The mask is filled before it is attached, so that no selection can clip it."""
    if layer.get_mask():
        layer.remove_mask(Gimp.MaskApplyMode.DISCARD)
    mask = layer.create_mask(Gimp.AddMaskType.WHITE)
    _write(mask, alpha, (0, 0))
    layer.add_mask(mask)


def _format(channels: int, depth: str) -> str:
    """Masks hold coverage, so they are "Y" and not the gamma-encoded "Y'"."""
    return ("Y " if channels == 1 else "R'G'B'A ") + BABL_TYPES[depth]


def _bands(height: int, row_bytes: int) -> list[tuple[int, int]]:
    step = max(1, ROWS_BYTES // row_bytes)
    return [(top, min(step, height - top)) for top in range(0, height, step)]


def _read(drawable: Any, rect: Rect, channels: int, depth: str, scale: float = 1) -> Pixels:
    x, y, width, height = rect
    buffer, data = drawable.get_buffer(), bytearray()
    for top, rows in _bands(height, width * channels * DEPTHS[depth]):
        band = Gegl.Rectangle.new(x, y + top, width, rows)
        data += buffer.get(band, scale, _format(channels, depth), Gegl.AbyssPolicy.NONE)
    return Pixels(width, height, channels, depth, data)


def _write(drawable: Any, pixels: Pixels, corner: tuple[int, ...], form: str | None = None) -> None:
    buffer, data = drawable.get_buffer(), memoryview(pixels.data)
    row_bytes = len(data) // pixels.height
    for top, rows in _bands(pixels.height, row_bytes):
        band = Gegl.Rectangle.new(corner[0], corner[1] + top, pixels.width, rows)
        part = bytes(data[top * row_bytes : (top + rows) * row_bytes])
        buffer.set(band, form or _format(pixels.channels, pixels.depth), part)
    buffer.flush()
