"""Runs inside Krita: builds documents, and reads back what the plugin did to them."""

import struct

from krita import Krita, Selection
from mailbox_loop import answer, dumped
from PyQt5.QtCore import QTimer
from PyQt5.QtGui import QImage

app = Krita.instance()
state = {}
SPACES = {
    "16-bit": ("RGBA", "U16", "sRGB-elle-V2-srgbtrc.icc"),
    "linear": ("RGBA", "U16", "sRGB-elle-V2-g10.icc"),
    "float": ("RGBA", "F32", "sRGB-elle-V2-g10.icc"),
    "wide gamut": ("RGBA", "U16", "Rec2020-elle-V4-g10.icc"),
    "grey": ("GRAYA", "U8", "Gray-D50-elle-V2-srgbtrc.icc"),
    "cmyk": ("CMYKA", "U8", "Chemical proof"),
}


def close():
    for document in app.documents():
        document.setModified(False)
        document.close()


def open_photo(path, kind):
    """Builds the document aside and reopens it, so that its undo history is empty."""
    close()
    photo = QImage(path).convertToFormat(QImage.Format_ARGB32)
    width, height = photo.width(), photo.height()
    grow, corner = {"offset": (60, (45, 25)), "larger than the canvas": (-50, (-30, -20))}.get(
        kind, (0, (0, 0))
    )
    document = app.createDocument(
        width + grow, height + grow, "photo", "RGBA", "U8", "sRGB-elle-V2-srgbtrc.icc", 72
    )
    root, (under,) = document.rootNode(), document.topLevelNodes()
    layer = document.createNode("photo", "paintlayer")
    layer.setPixelData(photo.constBits().asstring(photo.sizeInBytes()), *corner, width, height)
    if kind == "alpha":
        layer.setPixelData(bytes(400), width - 20, 10, 10, 10)
    if kind == "group":
        group = document.createGroupLayer("group")
        root.addChildNode(group, under)
        group.addChildNode(layer, None)
    else:
        root.addChildNode(layer, under)
    if kind == "over magenta":
        under.setPixelData(b"\xff\x00\xff\xff" * width * height, 0, 0, width, height)
        under.setOpacity(255)
    else:
        under.remove()
    if kind in SPACES:
        assert document.setColorSpace(*SPACES[kind])
        document.waitForDone()
    if kind == "float":
        layer.setPixelData(struct.pack("4f", 3, 3, 3, 1) * 4, width // 2, height // 2, 2, 2)
    if kind in ("selection", "selected mask"):
        half = Selection()
        half.select(0, 0, width // 2, height, 255)
    if kind == "selection":
        document.setSelection(half)
    if kind == "selected mask":
        mask = document.createTransparencyMask("mine")
        mask.setSelection(half)
        layer.addChildNode(mask, None)
    state.update(document=document, rect=(*corner, width, height))
    save_and_reopen(path)
    state["active"] = state["layer"].childNodes()[0] if kind == "selected mask" else state["layer"]


def activate():
    """Krita picks a node of its own just after a document opens, so this comes later."""
    state["document"].setActiveNode(state["active"])
    return state["document"].activeNode() == state["active"]


def save_and_reopen(stem):
    state["document"].setBatchmode(True)
    state["document"].refreshProjection()
    state["document"].waitForDone()
    assert state["document"].saveAs(f"{stem}.kra")
    state["document"].waitForDone()
    close()
    document = state["document"] = app.openDocument(f"{stem}.kra")
    app.activeWindow().addView(document)
    document.waitForDone()
    state["layer"] = state["active"] = layers()[-1]


def layers():
    state["document"].waitForDone()
    return [node for node in state["document"].topLevelNodes() if node.type().endswith("layer")]


def masks(layer):
    return [node for node in layer.childNodes() if node.type() == "transparencymask"]


def summary():
    return {
        "layers": len(layers()),
        "masks": sum(len(masks(layer)) for layer in layers()),
        "selected": state["document"].selection() is not None,
    }


def modified():
    return state["document"].modified()


def top_mask():
    return dumped(masks(layers()[-1])[-1].pixelData(*state["rect"]))


def selection():
    return dumped(state["document"].selection().pixelData(*state["rect"]))


def colours(top):
    node = layers()[-1] if top else state["layer"]
    read = node.pixelData if node.type() == "paintlayer" else node.projectionPixelData
    return dumped(read(*state["rect"])), {"U8": "u1", "U16": "u2", "F32": "f4"}[node.colorDepth()]


def start_from(start):
    from scribblematte_plugin.krita.document import KritaDocument

    return dumped(getattr(KritaDocument(state["document"], state["layer"]), start)().data)


def composite():
    state["layer"].setVisible(False)
    state["document"].refreshProjection()
    state["document"].waitForDone()
    image = state["document"].projection(*state["rect"]).convertToFormat(QImage.Format_RGB888)
    return dumped(image.constBits().asstring(image.sizeInBytes()))


timer = QTimer(interval=20, timeout=lambda: app.activeWindow() and answer(globals()))
timer.start()
