"""A Krita layer as a `Document`. Nothing else in the plugin touches Krita's images."""

from __future__ import annotations

from typing import Any

from krita import Krita, Selection

from scribblematte_plugin import limits
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.document import BACKDROP_SIDE
from scribblematte_plugin.krita.qt import QtGui
from scribblematte_plugin.protocol import DEPTHS, Pixels

SRGB = "sRGB-elle-V2-srgbtrc.icc"
PLAIN_PROFILES = (SRGB, "sRGB built-in", "sRGB IEC61966-2.1")
KRITA_DEPTHS = {"U8": "u1", "U16": "u2", "F16": "f2", "F32": "f4"}
LAYERS = ("paintlayer", "grouplayer", "filelayer", "clonelayer", "vectorlayer")
MASK_NAME = "Smart Scribble Matte"


class KritaDocument:
    mask_depth = "u1"  # as are all of Krita's masks and selections

    def __init__(self, document: Any, node: Any) -> None:
        node = node.parentNode() if node and node.type().endswith("mask") else node
        if not node or node.type() not in LAYERS or not node.parentNode():
            raise Refused("Select a paint layer or a group in the Layers docker, then try again.")
        self.document, self.layer = document, node
        document.waitForDone()
        bounds = node.bounds()
        self.rect = bounds.x(), bounds.y(), bounds.width(), bounds.height()
        if refusal := limits.check_pixels(*self.rect[2:]):
            raise Refused(f"{refusal.capitalize()}.")
        self.space = node.colorModel(), node.colorDepth(), node.colorProfile()
        self.linear = any(word in node.colorProfile().lower() for word in ("g10", "linear"))
        self.picture = self._as_srgb(self.native())
        self._annotation = f"smart-scribble-matte-{node.uniqueId().toString().strip('{}')}"

    def selection(self) -> Pixels | None:
        selection = self.document.selection()
        return self._bytes(selection) if selection and selection.width() else None

    def mask(self, depth: str = "u1") -> Pixels | None:
        return next((self._bytes(mask) for mask in self._masks()), None)

    def backdrop(self) -> Pixels:
        copy = self.document.clone()
        try:
            siblings, path = copy.topLevelNodes(), _ancestry(self.layer)
            for node in path:
                for above in siblings[node.index() + (node is not path[-1]) :]:
                    above.setVisible(False)
                siblings = siblings[node.index()].childNodes()
            copy.refreshProjection()
            copy.waitForDone()
            image = copy.projection(*self.rect)
        finally:
            _discard(copy)
        scale = min(1, BACKDROP_SIDE / max(self.rect[2:]))
        image = image.scaled(*(max(1, int(side * scale)) for side in self.rect[2:]))
        image = image.convertToFormat(QtGui.QImage.Format.Format_RGBA8888)
        data = image.constBits().asstring(image.sizeInBytes())
        return Pixels(image.width(), image.height(), 4, "u1", data)

    def native(self) -> Pixels:
        painted = self.layer.type() == "paintlayer"
        data = bytes(
            (self.layer.pixelData if painted else self.layer.projectionPixelData)(*self.rect)
        )
        (width, height), depth = self.rect[2:], KRITA_DEPTHS[self.space[1]]
        return Pixels(width, height, len(data) // (width * height * DEPTHS[depth]), depth, data)

    def stored_work(self) -> bytes | None:
        return bytes(self.document.annotation(self._annotation)) or None

    def apply(self, output: str, alpha: Pixels, colours: Pixels | None, work: bytes | None) -> None:
        matte = Selection()
        matte.setPixelData(bytes(alpha.data), *self.rect)
        if output in ("mask", "layer"):
            mask = self.document.createTransparencyMask(MASK_NAME)
            mask.setSelection(matte)
            if colours:
                self._add_layer(colours, mask)
            else:
                for old in self._masks():
                    old.remove()
                self.layer.addChildNode(mask, None)
        else:
            self._select(output, matte)
        if work:
            self.document.setAnnotation(self._annotation, "Smart Scribble Matte strokes", work)
        self.document.waitForDone()
        self.document.refreshProjection()
        self.document.setModified(True)

    def _add_layer(self, colours: Pixels, mask: Any) -> None:
        layer = self.document.createNode(f"{self.layer.name()} cut-out", "paintlayer")
        if (layer.colorModel(), layer.colorDepth(), layer.colorProfile()) != self.space:
            layer.setColorSpace(*self.space)
        layer.setPixelData(bytes(colours.data), *self.rect)
        layer.setOpacity(self.layer.opacity())
        layer.addChildNode(mask, None)
        self.layer.parentNode().addChildNode(layer, self.layer)

    def _select(self, operation: str, matte: Any) -> None:
        current = self.document.selection()
        if operation != "replace":
            combined = current.duplicate() if current else Selection()
            getattr(combined, operation)(matte)
            matte = combined
        # setSelection cannot be undone. Undoing either of these puts the old selection back.
        Krita.instance().action("deselect" if current else "select_all").trigger()
        self.document.waitForDone()
        self.document.setSelection(matte)

    def _masks(self) -> list[Any]:
        """The topmost transparency mask, if there is one."""
        return [node for node in self.layer.childNodes() if node.type() == "transparencymask"][-1:]

    def _bytes(self, source: Any) -> Pixels:
        return Pixels(*self.rect[2:], 1, "u1", bytes(source.pixelData(*self.rect)))

    def _as_srgb(self, native: Pixels) -> Pixels:
        """Converts in a scratch document, since converting here would add to the undo history."""
        model, depth, profile = self.space
        width, height, data = native.width, native.height, native.data
        if model != "RGBA" or depth not in ("U8", "U16") or profile not in PLAIN_PROFILES:
            scratch = Krita.instance().createDocument(width, height, "", *self.space, 72)
            try:
                node, depth = scratch.topLevelNodes()[0], "U16"
                scratch.waitForDone()
                node.setPixelData(data, 0, 0, width, height)
                node.setColorSpace("RGBA", depth, SRGB)
                scratch.waitForDone()
                data = bytes(node.pixelData(0, 0, width, height))
            finally:
                _discard(scratch)
        return Pixels(width, height, 4, KRITA_DEPTHS[depth], data, bgr=True)


def _ancestry(node: Any) -> list[Any]:
    return [*_ancestry(node.parentNode()), node] if node.parentNode() else []


def _discard(document: Any) -> None:
    document.setBatchmode(True)
    document.setModified(False)
    document.close()
