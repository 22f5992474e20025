"""One client's image, and what each request does to it."""

from typing import Any

import numpy as np

from scribblematte import devices, pretrained, strokes
from scribblematte.daemon.config import Config
from scribblematte.errors import InputError
from scribblematte.finishing.edges import Finish
from scribblematte.finishing.renderer import Renderer
from scribblematte.matting import Matting, matte
from scribblematte.pixels import picked, size_of, to_dtype
from scribblematte.progress import Progress
from scribblematte.validation import validated
from scribblematte_plugin import limits, protocol

Reply = tuple[Any, ...]  # a header, then pixels


def warm_up(config: Config) -> str:
    """Loads the matting network and runs it once. Returns the device's name."""
    trimap = np.tile(np.repeat(np.array([0, 128, 255], np.uint8), 32), (96, 1))
    matte(trimap, trimap, weights=config.weights, device=config.device)
    return str(devices.choose(config.device))


class Session:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._slots: dict[str, np.ndarray] = {}
        self._arriving: tuple[protocol.Reserve, np.ndarray, int] | None = None
        self._strokes: list[strokes.Stroke] = []
        self._options: tuple | None = None
        self._renderer: Renderer | None = None

    def handle(self, request: Any, frames: list[memoryview], progress: Progress) -> Reply:
        match request:
            case protocol.Reserve():
                return self._reserve(request)
            case protocol.Upload():
                return self._upload(request, frames)
            case protocol.Sync():
                return self._sync(request)
        if not self._renderer:
            raise InputError("the image and its strokes must come first")
        matting = self._renderer.matting
        matting.progress = progress
        if isinstance(request, protocol.Suggest):
            matting.asked = request.asked
            box = matting.suggest()
            matting.prepare()  # only now, so that the first picture and box do not wait on SAM
            return ({"box": box},)
        finish = validated(Finish, request.finish, "finish")
        if isinstance(request, protocol.Result):
            return self._result(self._renderer, request, finish)
        picture, final = self._renderer.render(request, finish, self._slots.get("backdrop"))
        return {"final": final}, picture.data

    def _reserve(self, request: protocol.Reserve) -> Reply:
        if refusal := limits.check_pixels(request.width, request.height):
            raise InputError(refusal)
        known = request.slot in protocol.SLOTS and request.depth in protocol.DEPTHS
        if not known or not 1 <= request.channels <= 5:
            raise InputError("there is no such slot, depth or number of channels")
        shape = request.height, request.width, request.channels
        self._arriving = request, np.empty(shape, f"<{request.depth}"), 0
        return ({},)

    def _upload(self, request: protocol.Upload, frames: list[memoryview]) -> Reply:
        if not self._arriving or self._arriving[0].slot != request.slot or len(frames) != 1:
            raise InputError("pixels must follow their reserve, one frame to a message")
        reserved, pixels, filled = self._arriving
        end = filled + len(frames[0])
        if end > pixels.nbytes:
            raise InputError("there are more pixels than were reserved")
        pixels.data.cast("B")[filled:end] = frames[0]
        self._arriving = (reserved, pixels, end) if end < pixels.nbytes else None
        if not self._arriving:
            if reserved.bgr and reserved.channels >= 3:
                pixels[..., 0], pixels[..., 2] = pixels[..., 2].copy(), pixels[..., 0].copy()
            self._slots[request.slot] = pixels
            if request.slot in ("image", "mask", "scribbles"):
                self._renderer = None
        return ({},)

    def _sync(self, request: protocol.Sync) -> Reply:
        if "image" not in self._slots or not 0 <= request.keep <= len(self._strokes):
            raise InputError("the image, and the strokes to keep, must come first")
        history = self._strokes[: request.keep] + [strokes.checked(*new) for new in request.add]
        options = request.preset, request.engine, request.use_mask
        if options != self._options or not self._renderer:
            self._renderer, self._options = Renderer(self._open(request)), options
        matting = self._renderer.matting
        matting.set_strokes(history)
        self._strokes = history
        lacking = matting.preset.semantic and not pretrained.SAM.installed()
        return ({"notice": pretrained.NO_SAM if lacking else ""},)

    def _open(self, request: protocol.Sync) -> Matting:
        image, mask = self._slots["image"], self._slots.get("mask") if request.use_mask else None
        return Matting(
            image,
            None
            if mask is None
            else picked(mask, size_of(image)),  # the layer may have been scaled
            scribbles=self._slots.get("scribbles"),
            preset=request.preset,
            engine=request.engine,
            weights=self._config.weights if request.engine == "network" else None,
            device=self._config.device,
        )

    def _result(self, renderer: Renderer, request: protocol.Result, finish: Finish) -> Reply:
        if request.depth not in ("u1", "u2") or request.colours not in (None, *self._slots):
            raise InputError("there is no such depth or slot")
        matting = renderer.matting
        frames = [to_dtype(renderer.alpha(finish), request.depth)]
        if request.colours:
            source = self._slots[request.colours]
            if size_of(source) != matting.size:
                raise InputError("the colours are not the size of the image")
            cleaned = matting.foreground(finish, request.linear, source).astype(
                source.dtype, copy=False
            )
            cleaned[..., -1] = source[..., -1]  # the layer's own alpha
            frames.append(cleaned)
        return {}, *(np.ascontiguousarray(frame).data for frame in frames)
