"""The dialog's controls, its keys and its words. Each toolkit builds its widgets from these."""

from __future__ import annotations

from scribblematte_plugin.settings import BRUSH_RANGE, SLIDERS

TITLE = "Smart Scribble Matte"
SIZE = (1180, 780)
TICK_MILLISECONDS = 15

TOOLS = {  # each one's label and tooltip
    "foreground": ("Keep", "Red, solid core: the subject (F)"),
    "background": ("Remove", "Blue, dashed core: the background (B)"),
    "unknown": ("Hair, glass", "Green, dotted core: partly see-through (U)"),
    "erase": ("Eraser", "Rubs out strokes (E)"),
}
ACTIONS = {
    "next": ("Next box", "Show where a stroke would help most (N)"),
    "undo": ("Undo", "Ctrl+Z"),
    "redo": ("Redo", "Ctrl+Shift+Z"),
    "fit": ("Fit", "Show the whole layer (0). The wheel zooms; Space or the middle button pans"),
}
LABELS = {
    "brush": "Brush size",
    "view": "View",
    "start": "Start from",
    "output": "Output",
    "preset": "Preset",
    "engine": "Engine",
} | {name: label for name, (label, _, _) in SLIDERS.items()}
RANGES = {"brush": BRUSH_RANGE} | {name: (low, high) for name, (_, low, high) in SLIDERS.items()}
PANEL = (
    *("brush", "view", "start"),
    *("smooth", "shift", "feather", "contrast", "invert"),
    *("output", "decontaminate"),
)
ADVANCED = ("preset", "engine")
HELP = (
    "Hold O to see the original.\nH hides the strokes. V changes the view.\n[ and ] size the brush."
)
DISCARD = "Close, and lose the strokes that you have not applied?"

KEYS = {
    "f": "foreground",
    "b": "background",
    "u": "unknown",
    "e": "erase",
    "n": "next",
    "v": "next view",
    "h": "hide strokes",
    "[": "smaller",
    "]": "larger",
    "0": "fit",
    "1": "actual size",
    "+": "zoom in",
    "=": "zoom in",
    "-": "zoom out",
    "ctrl+z": "undo",
    "ctrl+shift+z": "redo",
    "ctrl+y": "redo",
}
HELD = {"o": "original", " ": "pan"}

FIRST_HINT = (
    "In the yellow box, draw red on the subject, blue on the background, green on hair or glass."
)
NO_SUBJECT_HINT = "Draw a red stroke on the subject, in the box or anywhere else."
BOX_HINT = "Mark what is in the yellow box, or mend any mistake. Then press Next box, or Apply."
DONE_HINT = "No box is left to ask about. Mend any mistake that you see, then press Apply."
