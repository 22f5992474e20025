"""One image being cut out: its strokes, and each stage's cached result."""

import logging
from collections.abc import Sequence
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scribblematte import devices, engines, inputs, presets, pretrained, strokes, trimap
from scribblematte import scribbles as scribble_images
from scribblematte.errors import InputError
from scribblematte.finishing import edges
from scribblematte.finishing.colours import decontaminate
from scribblematte.finishing.edges import Finish
from scribblematte.labels import FOREGROUND, UNKNOWN
from scribblematte.memo import Memo
from scribblematte.pixels import (
    Box,
    Size,
    fit,
    fitted,
    resized,
    size_of,
    to_dtype,
    to_float,
    workable,
)
from scribblematte.presets import Preset
from scribblematte.progress import Progress, silent
from scribblematte.propagation import close_up, paper, superpixels
from scribblematte.propagation.evidence import shrunk_labels
from scribblematte.propagation.markov import Chain
from scribblematte.propagation.sam import GRID
from scribblematte.propagation.semantic import Semantic
from scribblematte.strokes import Stroke
from scribblematte.suggestion import URGENT, Suggester, disputed
from scribblematte.trimap import Belief
from scribblematte_plugin import limits

WORKING_SIDE = 1024
PREVIEW_SIDE = 512  # at which a preview is matted, before it is enlarged
PLAIN = Finish()

log = logging.getLogger(__name__)


class Matting:
    """Cuts a subject out of `image`: H x W (x 3 or 4), RGB; uint8, uint16, or float in 0..1.

    >>> m = Matting(image)
    >>> m.add_stroke("foreground", [(120, 80), (140, 200)])
    >>> rgba = m.cutout()

    Start from a rough `mask`, a picture of `scribbles` or a `trimap` if you have one; strokes then
    correct it. `progress` hears of long work, and may raise `Cancelled`. Use one thread at a time,
    and leave `image` unchanged while you do.
    """

    def __init__(
        self,
        image: np.ndarray,
        mask: np.ndarray | None = None,
        *,
        scribbles: np.ndarray | None = None,
        trimap: np.ndarray | None = None,
        preset: str | Preset = "default",
        engine: str | None = None,
        weights: str | PathLike[str] | None = None,
        device: str | None = None,
        progress: Progress = silent,
    ) -> None:
        self.image = inputs.photo(image)
        self.size = size_of(self.image)
        self.progress = progress
        self.preset = presets.named(preset)
        self.device = devices.choose(device)
        name = engine or ("network" if weights else self.preset.engine)
        self._engine = engines.named(name, Path(weights) if weights else None, self.device)
        if trimap is not None and mask is not None:
            raise InputError("give a trimap or a mask, not both")
        self._mask = (
            None if mask is None else to_float(fitted(inputs.mask(mask, self.size), WORKING_SIDE))
        )
        if self._mask is not None and not self._mask.any():
            self._mask = None
        self._given = None if trimap is None else inputs.trimap(trimap, self.size)
        self._scribbles = None
        if scribbles is not None:
            self._scribbles = scribble_images.read(scribbles, to_dtype(self._colours, np.uint8))
        self.strokes: tuple[Stroke, ...] = ()
        self.asked: list[Box] = []  # the boxes that `suggest` has returned
        self._strokes_before: dict[Box, int] = {}
        self._undone: list[Stroke] = []
        self._memo = Memo()
        self._semantic: Semantic | None = None

    def add_stroke(
        self, label: str, points: Sequence[Sequence[float]], radius: float = 4.0
    ) -> None:
        """Draws "foreground", "background" or "unknown" along (x, y) points in image pixels."""
        stroke = strokes.checked(label, points, radius)
        if not strokes.reaches(stroke, (0, 0, *self.size)):
            raise InputError(f"the stroke lies outside the {self.size[0]} x {self.size[1]} image")
        self.set_strokes([*self.strokes, stroke])

    def erase(self, points: Sequence[Sequence[float]], radius: float = 4.0) -> None:
        """Rubs out earlier strokes along a path. It undoes like a stroke."""
        self.add_stroke("erase", points, radius)

    def set_strokes(self, history: Sequence[Stroke]) -> None:
        """Replaces all strokes, as when work is reopened."""
        if len(history) > limits.STROKES:
            raise InputError(f"an image may have {limits.STROKES} strokes at most")
        self.strokes, self._undone = tuple(history), []
        if history:
            self.prepare()

    def undo(self) -> bool:
        """Takes back the last stroke. False if there is none."""
        self._undone += self.strokes[-1:]
        before, self.strokes = self.strokes, self.strokes[:-1]
        return bool(before)

    def redo(self) -> bool:
        if not self._undone:
            return False
        self.strokes += (self._undone.pop(),)
        return True

    def prepare(self) -> None:
        """Starts SAM on the image, in the background. The first stroke does so too."""
        if self._semantic or not self.preset.semantic or self._given is not None:
            return
        if pretrained.SAM.installed():
            self._semantic = Semantic(self.working, self.device, detect=self._mask is None)
        else:
            _say_once(pretrained.NO_SAM)

    def suggest(self) -> Box | None:
        """The next box to scribble in, as (x, y, width, height), or None when none would help."""
        if self._given is not None:
            return None
        chances = paper.markov_phase(self._chain, self._working_labels(), self.preset)
        if marked := self.has_subject():
            self.prepare()
        if marked and self._semantic:
            box = self._most_doubted(chances)
        else:
            central = self.preset.semantic and not marked
            box = next(iter(self.suggester.ranked(chances, self.asked, central)), None)
        if box:
            self.asked.append(box)
            self._strokes_before[box] = len(self.strokes)
        return box

    def has_subject(self) -> bool:
        """Whether anything is marked as the subject, without which there is no matte."""
        if self._given is not None or self._mask is not None:
            return True
        labels = self._working_labels()
        return bool(((labels == FOREGROUND) | (labels == UNKNOWN)).any())

    def preview(self, side: int = 1024, finish: Finish = PLAIN) -> np.ndarray:
        """A quick alpha with no side over `side`. It never waits for a slow stage."""
        if side < 1:
            raise InputError(f"a preview's side must be 1 or more, not {side}")
        size = fit(self.size, side)
        if not self.has_subject():
            return np.zeros(size[::-1], np.float32)
        alpha = self._alpha() if self._memo.has("alpha", self.strokes) else self._quick_alpha()
        return edges.apply(resized(alpha, size), finish.scaled(max(size) / max(self.size)))

    def trimap(self, side: int | None = None) -> np.ndarray:
        """H x W uint8: 0, 128 and 255. With `side`, a quick one of a preview's size."""
        return self._outlined(side)[0]

    def alpha(self, finish: Finish = PLAIN) -> np.ndarray:
        """H x W float32 in 0..1, without the image's own alpha. The same strokes give the same."""
        return edges.apply(self._alpha(), finish)

    def cutout(
        self, finish: Finish = PLAIN, linear: bool = False, source: np.ndarray | None = None
    ) -> np.ndarray:
        """H x W x 4 in the image's dtype. Set `linear` if it will be blended in linear light.

        `source` is the same picture in another colour space or depth, to take the colours from.
        """
        source = self.image if source is None else inputs.picture(source, "source", self.size)
        alpha = self._alpha() if finish == PLAIN else self.alpha(finish)
        own = inputs.own_alpha(source)
        colours = self.foreground(finish, linear, inputs.colour(source))
        result = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA).astype(source.dtype, copy=False)
        result[..., 3] = to_dtype(alpha if own is None else alpha * to_float(own), source.dtype)
        return result

    def foreground(
        self, finish: Finish = PLAIN, linear: bool = False, colours: np.ndarray | None = None
    ) -> np.ndarray:
        """The cut-out's colours. `colours` is the picture in another space, to clean instead."""
        colours = self._colours if colours is None else workable(colours)
        if not finish.decontaminate:
            return colours
        # The true mixture is the engine's, whatever the edge adjustments then show of it.
        alpha = 1 - self._alpha() if finish.invert else self._alpha()
        return decontaminate(colours, alpha, linear, self.progress)

    @cached_property
    def working(self) -> np.ndarray:
        """RGB bytes, at the size at which strokes spread."""
        return to_dtype(fitted(self._colours, WORKING_SIDE), np.uint8)

    @cached_property
    def suggester(self) -> Suggester:
        return Suggester(self._chain, self.size, self.preset.terms)

    @cached_property
    def _colours(self) -> np.ndarray:
        return inputs.colour(workable(self.image))

    @cached_property
    def _chain(self) -> Chain:
        return Chain(superpixels.find(self.working))

    def _most_doubted(self, chances: np.ndarray) -> Box | None:
        belief, choose = self._belief(), self.suggester.most_doubted
        assert belief.doubt is not None
        known = chances, self.asked, self._answered()
        if urgent := choose(belief.doubt, *known, least=URGENT):
            return urgent
        return choose(belief.doubt + disputed(belief, self._quick_alpha()), *known)

    def _answered(self) -> list[Box]:
        """The boxes that were drawn in after they were suggested."""
        return [
            box
            for box, count in self._strokes_before.items()
            if any(strokes.reaches(stroke, box) for stroke in self.strokes[count:])
        ]

    def _labels(self, size: Size) -> np.ndarray:
        if self._scribbles is None:
            base = np.zeros(size[::-1], np.uint8)
        elif size == self.size:
            base = self._scribbles.copy()
        else:
            scribbles = self._scribbles
            base = self._memo.get("scribbles", size, lambda: shrunk_labels(scribbles, size)).copy()
        return strokes.painted(base, self.strokes, self.size)

    def _working_labels(self) -> np.ndarray:
        return self._memo.get("labels", self.strokes, lambda: self._labels(size_of(self.working)))

    def _belief(self, quick: bool = False) -> Belief:
        self.prepare()
        semantic = self._semantic
        if semantic and not quick:
            semantic.wait(self.progress)
        quick = (
            quick
            and not (semantic and semantic.study.done())
            and not self._memo.has("belief", self.strokes)
        )

        def believe() -> Belief:
            labels = self._working_labels()
            if semantic and not quick:
                order = strokes.order_drawn(self.strokes, self.size, GRID)
                return semantic.believe(self._chain, labels, order, self._mask)
            if self._mask is not None:
                return paper.correct_mask(self._chain, labels, self._mask)
            return paper.believe(self._chain, labels, self.preset, None if quick else self.progress)

        return self._memo.get("quick belief" if quick else "belief", self.strokes, believe)

    def _outlined(self, side: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The trimap, and a coarse alpha to guide the engine, if there is one."""
        if not self.has_subject():
            raise InputError(
                "nothing is marked as the subject: draw a foreground (red) stroke on it"
            )
        size = fit(self.size, side) if side else self.size
        labels = self._labels(size)
        if self._given is not None:
            return trimap.stamped(trimap.shrunk(self._given, size), labels), None
        belief, marks = self._belief(quick=bool(side)), self._working_labels()
        closer = self.preset.close_up and self._semantic and not side
        if closer and (box := close_up.frame(belief, marks, size)):
            look = partial(close_up.CloseUp, self._colours, box, self.device)
            return self._memo.get("close-up", box, look).redrawn(belief, labels, self.progress)
        return trimap.stamped(trimap.outline(belief, marks), labels), belief.alpha

    def _quick_alpha(self) -> np.ndarray:
        def solve() -> np.ndarray:
            small, prior = self._outlined(PREVIEW_SIDE)
            engine = engines.named("network", None, self.device)
            return engine(resized(self.working, size_of(small)), small, prior)

        ready = self._semantic is not None and self._semantic.study.done()
        return self._memo.get("preview", (self.strokes, ready), solve)

    def _alpha(self) -> np.ndarray:
        def solve() -> np.ndarray:
            if self._given is not None and not self.strokes and self._scribbles is None:
                return self._engine(self._colours, self._given, None, self.progress)
            return self._engine(self._colours, *self._outlined(), self.progress)

        return self._memo.get("alpha", self.strokes, solve)


def matte(
    image: np.ndarray,
    trimap: np.ndarray | None = None,
    scribbles: np.ndarray | None = None,
    mask: np.ndarray | None = None,
    finish: Finish = PLAIN,
    **options: Any,
) -> np.ndarray:
    """Alpha from a trimap, a picture of scribbles or a rough mask. `options` are `Matting`'s."""
    if trimap is None and scribbles is None and mask is None:
        raise InputError("give a trimap, scribbles or a mask")
    alpha = Matting(image, mask, scribbles=scribbles, trimap=trimap, **options)._alpha()
    return alpha if finish == PLAIN else edges.apply(alpha, finish)


@cache
def _say_once(message: str) -> None:
    log.warning(message)
