"""Cuts out scikit-image's public-domain portrait of Eileen Collins (NASA), through the daemon."""

import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from scribblematte import files, folders
from scribblematte.errors import InputError
from scribblematte_plugin import protocol
from scribblematte_plugin.connection import Refused
from scribblematte_plugin.launcher import Launcher
from scribblematte_plugin.protocol import Pixels
from scribblematte_plugin.remote import Remote
from scribblematte_plugin.work import Stroke, Work

STROKES = (
    Stroke("foreground", ((225, 50), (225, 160), (200, 300), (130, 440)), 4),
    Stroke("foreground", ((60, 320), (200, 260), (320, 310)), 4),
    Stroke("background", ((40, 190), (50, 40), (130, 30)), 4),
    Stroke("background", ((330, 40), (410, 130), (440, 260), (480, 310)), 4),
    Stroke("background", ((420, 400), (330, 440), (310, 490)), 4),
)


def cut_sample(folder: Path) -> Path:
    photo = cv2.cvtColor(skimage.data.astronaut(), cv2.COLOR_RGB2RGBA)
    height, width = photo.shape[:2]
    launcher = Launcher(sys.executable, folders.data())
    try:
        with closing(Remote(launcher, Pixels(width, height, 4, "u1", photo.tobytes()))) as remote:
            _, (alpha, colours) = remote.ask(
                Work(STROKES), protocol.Result({}, "u1", "image", False)
            )
    except Refused as error:
        raise InputError(str(error)) from error
    cutout = np.frombuffer(colours, np.uint8).reshape(photo.shape)
    cutout[..., 3] = np.frombuffer(alpha, np.uint8).reshape(height, width)
    folder.mkdir(parents=True, exist_ok=True)
    files.write(folder / "scribblematte-sample.png", cutout)
    return folder / "scribblematte-sample.png"
