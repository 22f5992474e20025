"""All of the dialog's behaviour. A view passes events in, calls `tick` often, and draws."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from scribblematte_plugin import drawing, form, limits, preferences, protocol
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.document import (
    Document,
    apply_result,
    checksum,
    result_request,
    starting_mask,
)
from scribblematte_plugin.launcher import Launcher
from scribblematte_plugin.protocol import Pixels
from scribblematte_plugin.remote import Remote, finish_of
from scribblematte_plugin.settings import BRUSH_RANGE, CHOICES, Settings
from scribblematte_plugin.viewport import Box, Viewport
from scribblematte_plugin.work import Stroke, TooNew, Unreadable, Work, restored
from scribblematte_plugin.worker import Answer, Wish, Worker

LEFT, MIDDLE = 1, 2  # any button but the left pans
WHEEL_ZOOM = 1.25


class Controller:
    def __init__(self, document: Document, launcher: Launcher) -> None:
        self.document, self.home = document, launcher.home
        self.viewport = Viewport((document.picture.width, document.picture.height))
        self.tool = "foreground"
        self.box: Box | None = None
        self.applied = False  # the view closes once this is true
        self.frame: Answer | None = None
        self.message = ""  # shown in place of the hint, until the user acts
        self._asked: list[Box] = []
        self._undone: list[Stroke] = []
        self._path: list[tuple[float, float]] = []
        self._cursor: tuple[float, float] | None = None
        self._held: set[str] = set()
        self._strokes_hidden = False
        self._errand: Any = protocol.Suggest([])
        self._error, self._retries = "", 0
        self._seen: Any = None
        self._may_store = True
        self._open_work(preferences.load(self.home))
        self._remote = Remote(launcher, document.picture)
        self._worker = Worker(self._remote)
        self._fetch_backdrop()

    def _open_work(self, remembered: Settings) -> None:
        self._remembered = remembered
        self.work = Work(settings=remembered)
        if stored := self.document.stored_work():
            try:
                self.work = restored(stored, self.document.picture, remembered)
            except Unreadable as error:
                self.message, self._may_store = str(error), not isinstance(error, TooNew)
        self._opened_with = self.work.strokes
        mask = self.document.mask(self.document.mask_depth)
        self._has_mask = mask is not None
        if mask and remembered.output == "mask" and checksum(mask) != self.work.applied:
            self._change(output="layer")  # the user's own mask is replaced only on request

    @property
    def settings(self) -> Settings:
        return self.work.settings

    @property
    def applying(self) -> bool:
        return isinstance(self._errand, protocol.Result)

    @property
    def unsaved(self) -> bool:
        return self.work.strokes != self._opened_with

    @property
    def progress(self) -> float | None:
        """None when idle, and 0 when the share done is not known."""
        if progress := self._worker.progress:
            return progress[1]
        return None if self._error or (self.settled and not self._errand) else 0

    @property
    def settled(self) -> bool:
        """Whether the canvas shows exactly what Apply would give."""
        frame = self.frame
        return bool(frame and frame.header["final"] and frame.wish.scene == self._wish().scene)

    @property
    def hint(self) -> str:
        if self._error or self.message:
            return self._error or self.message
        if (progress := self._worker.progress) and (self.applying or not self.frame):
            return f"{progress[0]}…"
        if not self.frame:
            return "Opening the layer…"
        if not self.enabled("apply") and not self.applying:
            return form.NO_SUBJECT_HINT if self.work.strokes else form.FIRST_HINT
        return form.BOX_HINT if self.box or self._errand else form.DONE_HINT

    @property
    def notice(self) -> str:
        return self._remote.notice

    def choices(self, name: str) -> dict[str, str]:
        replacing = (
            {"mask": "Replace the layer mask"} if name == "output" and self._has_mask else {}
        )
        return CHOICES[name] | replacing

    def enabled(self, name: str) -> bool:
        marked = any(stroke.label in ("foreground", "unknown") for stroke in self.work.strokes)
        return not self.applying and {
            "undo": bool(self.work.strokes),
            "redo": bool(self._undone),
            "apply": marked or self.work.mask is not None,
            "decontaminate": self.settings.output == "layer",
        }.get(name, True)

    def drawing(self) -> drawing.Drawing:
        viewport, frame, rect = self.viewport, None, (0.0, 0.0, 0.0, 0.0)
        if self.frame:
            width, height = self.frame.request.size
            frame = Pixels(width, height, 4, "u1", self.frame.frames[0])
            rect = viewport.rect(self.frame.request.box)
        bare = self._strokes_hidden or "original" in self._held
        strokes = [*(() if bare else self.work.strokes), *([self._stroke()] if self._path else [])]
        guides = drawing.box_outline(self.box, viewport) if self.box and not bare else []
        if self._cursor and "pan" not in self._held:
            guides += drawing.brush_outline(*self._cursor, self.settings.brush, self.tool)
        return drawing.Drawing(
            frame, rect, viewport.zoom < 2, drawing.ink(strokes, viewport), guides
        )

    def tick(self) -> bool:
        """Takes in what the backend has sent. True if the view should be brought up to date."""
        while not self._worker.answers.empty():
            self._take(self._worker.answers.get())
        if self.viewport.canvas != (1, 1):
            self._worker.want(self._wish())
        state = (
            *(
                id(self.frame),
                self.work,
                self.viewport,
                self.box,
                self.tool,
                self.hint,
                self.progress,
            ),
            *(
                self._cursor,
                len(self._path),
                tuple(self._held),
                self._strokes_hidden,
                self.applying,
            ),
        )
        changed, self._seen = state != self._seen, state
        return changed

    def resize(self, width: float, height: float, density: float) -> None:
        self.viewport = self.viewport.resized(width, height, density)

    def press(self, x: float, y: float, button: int) -> None:
        self._cursor = x, y
        if button != LEFT or "pan" in self._held:
            self._held.add("drag")
        elif not self.applying:
            self._path = [self._on_image(x, y)]

    def move(self, x: float, y: float) -> None:
        if "drag" in self._held and self._cursor:
            self.viewport = self.viewport.panned(x - self._cursor[0], y - self._cursor[1])
        elif self._path and math.dist(self.viewport.to_canvas(*self._path[-1]), (x, y)) >= 1:
            self._path.append(self._on_image(x, y))
        self._cursor = x, y

    def release(self, x: float, y: float) -> None:
        self.move(x, y)
        self._held.discard("drag")
        if self._path and len(self.work.strokes) >= limits.STROKES:
            self.message = f"A layer can hold {limits.STROKES} strokes at most."
        elif self._path:
            self._set_strokes((*self.work.strokes, self._stroke()))
            self._undone, self._strokes_hidden = [], False
        self._path = []

    def leave(self) -> None:
        self._cursor = self._cursor if "drag" in self._held else None

    def lose_focus(self) -> None:
        self._held.clear()

    def scroll(self, x: float, y: float, notches: float) -> None:
        if not self._path:  # the brush's size on the image must not change mid-stroke
            self.viewport = self.viewport.zoomed(WHEEL_ZOOM**notches, x, y)

    def key(self, text: str, down: bool, ctrl: bool = False, shift: bool = False) -> bool:
        """True if the key is one of ours."""
        name = ("ctrl+" + "shift+" * shift) * ctrl + text.lower()
        if name in form.HELD:
            (self._held.add if down else self._held.discard)(form.HELD[name])
        elif down and name in form.KEYS and not self._path:
            self.act(form.KEYS[name])
        return name in form.HELD or name in form.KEYS

    def act(self, action: str) -> None:
        if not self.enabled(action):
            return
        strokes, viewport = self.work.strokes, self.viewport
        centre = self._cursor or (viewport.canvas[0] / 2, viewport.canvas[1] / 2)
        self._retries += bool(self._error)
        if action in form.TOOLS:
            self.tool = action
        elif action == "undo":
            self._undone.append(strokes[-1])
            self._set_strokes(strokes[:-1])
        elif action == "redo":
            self._set_strokes((*strokes, self._undone.pop()))
        elif action == "next":
            self._errand = self._errand or protocol.Suggest(list(self._asked))
        elif action == "apply":
            self._errand = result_request(self.document, self._remote, self.work)
        elif action == "fit":
            self.viewport = viewport.fitted()
        elif action == "actual size":
            self.viewport = viewport.zoomed(1 / (viewport.zoom * viewport.density), *centre)
        elif action in ("zoom in", "zoom out"):
            self.scroll(*centre, 2 if action == "zoom in" else -2)
        elif action in ("smaller", "larger"):
            step = max(1, round(self.settings.brush / 5)) * (1 if action == "larger" else -1)
            self.set("brush", min(max(self.settings.brush + step, BRUSH_RANGE[0]), BRUSH_RANGE[1]))
        elif action == "next view":
            views = list(CHOICES["view"])
            self.set("view", views[(views.index(self.settings.view) + 1) % len(views)])
        elif action == "hide strokes":
            self._strokes_hidden = not self._strokes_hidden

    def set(self, name: str, value: Any) -> None:
        if getattr(self.settings, name) == value:
            return
        self.message = ""
        if name == "start":
            try:
                mask = starting_mask(self.document, value)
            except Refused as error:
                self.message, value, mask = str(error), "nothing", None
            self.work, self._seen = replace(self.work, mask=mask), None
        self._change(**{name: value})
        self._remembered = self._remembered.updated({name: value})
        self._fetch_backdrop()

    def stop_applying(self) -> bool:
        """What Cancel does first. False if there was nothing to stop."""
        stopped = self.applying
        self._errand = None if stopped else self._errand
        return stopped

    def close(self) -> None:
        self._worker.close()
        preferences.save(self.home, self._remembered)

    def _wish(self) -> Wish:
        view = "original" if "original" in self._held else self.settings.view
        render = protocol.Render(
            view, *self.viewport.visible(), finish_of(self.settings), self.document.linear, False
        )
        return Wish(self.work, render, self._errand, bool(self._path), self._retries)

    def _take(self, answer: Answer) -> None:
        self._error = answer.error
        if isinstance(answer.request, protocol.Render):
            self.frame, self._seen = self.frame if answer.error else answer, None
        if answer.request is not self._errand:
            return
        self._errand = None
        if answer.error:
            self.message = answer.error
        elif isinstance(answer.request, protocol.Result):
            apply_result(
                self.document, self._remote, answer.wish.work, answer.frames, self._may_store
            )
            self.applied = True
        else:
            self.box = answer.header["box"] and tuple(answer.header["box"])
            if self.box:
                if self._asked and not self._path:  # the first box comes unasked, so moves nothing
                    self.viewport = self.viewport.showing(self.box)
                self._asked.append(self.box)

    def _change(self, **changes: Any) -> None:
        self.work = replace(self.work, settings=replace(self.settings, **changes))

    def _set_strokes(self, strokes: tuple[Stroke, ...]) -> None:
        self.work, self.message = replace(self.work, strokes=strokes), ""

    def _stroke(self) -> Stroke:
        radius = round(self.settings.brush / 2 / self.viewport.zoom, 3)
        return Stroke(self.tool, tuple(self._path[: limits.POINTS]), radius)

    def _on_image(self, x: float, y: float) -> tuple[float, float]:
        across, down = self.viewport.to_image(x, y)
        return round(across, 2), round(down, 2)

    def _fetch_backdrop(self) -> None:
        if self.settings.view == "layers" and "backdrop" not in self._remote.slots:
            self._remote.slots = self._remote.slots | {"backdrop": self.document.backdrop()}
