"""What an editor must offer of its document, and what Apply does with it."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Protocol

from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.protocol import Pixels
from scribblematte_plugin.remote import Remote, finish_of
from scribblematte_plugin.work import Work

BACKDROP_SIDE = 2048


class Document(Protocol):
    """One layer of an open document. Every picture covers that layer. Use the editor's thread."""

    picture: Pixels  # sRGB with alpha
    linear: bool  # whether the editor blends it in linear light
    mask_depth: str

    def selection(self) -> Pixels | None:
        """One byte a pixel, or None if nothing is selected."""

    def mask(self, depth: str = "u1") -> Pixels | None:
        """As bytes or at `mask_depth`. None if the layer has no mask."""

    def backdrop(self) -> Pixels:
        """The layers beneath, as sRGB bytes with alpha, at most BACKDROP_SIDE long."""

    def native(self) -> Pixels | None:
        """The layer as it is stored and blended, if `picture` cannot be turned back into that."""

    def stored_work(self) -> bytes | None: ...

    def apply(self, output: str, alpha: Pixels, colours: Pixels | None, work: bytes | None) -> None:
        """Makes the output, and stores `work` with the layer."""


def starting_mask(document: Document, start: str) -> Pixels | None:
    if start == "nothing":
        return None
    mask = document.selection() if start == "selection" else document.mask()
    if mask is None:
        raise Refused(f"There is no {start} to start from.")
    return mask


def result_request(document: Document, remote: Remote, work: Work) -> protocol.Result:
    slot = None
    if work.settings.output == "layer":
        native = document.native()
        slot = "native" if native else "image"
        remote.slots = remote.slots | ({"native": native} if native else {})
    linear = document.linear and slot == "image"
    return protocol.Result(finish_of(work.settings), document.mask_depth, slot, linear)


def apply_result(
    document: Document, remote: Remote, work: Work, frames: list[bytearray], store: bool = True
) -> None:
    picture, output = document.picture, work.settings.output
    alpha = Pixels(picture.width, picture.height, 1, document.mask_depth, frames[0])
    colours = replace(remote.slots.get("native", picture), data=frames[1]) if frames[1:] else None
    if output == "mask":
        work = replace(work, applied=checksum(alpha))
    document.apply(output, alpha, colours, work.stored(picture) if store else None)


def checksum(mask: Pixels) -> int:
    return zlib.crc32(mask.data)
