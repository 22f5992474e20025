"""Times each feature through the library, the command line, the daemon and the editors."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pymatting

from benchmarks.subjects import Subject
from benchmarks.timing import Row, process, seconds, shown, typical
from scribblematte import Finish, Matting, files, folders, matte, strokes
from scribblematte.engines.classical import SOLVERS
from scribblematte.pixels import fit, to_float
from scribblematte_plugin import protocol
from scribblematte_plugin.launcher import Launcher
from scribblematte_plugin.remote import Remote
from scribblematte_plugin.work import Work
from tests.conftest import until
from tests.editors.desktop import Desktop
from tests.editors.drivers import Driver
from tests.scenes import as_pixels
from trissl.data import folders as data
from trissl.evaluation import trimap_for

PEER_PIXELS = 13e6  # past this, pymatting needs over 20 GB
CLI = [sys.executable, "-m", "scribblematte"]


def against_peers(
    subject: Subject, band: str, folder: Path, desktop: Desktop | None
) -> Iterator[Row]:
    image, trimap = subject.image, subject.trimap(band)

    def sad(alpha: np.ndarray) -> str:
        return f"SAD {np.abs(alpha - subject.alpha).sum() / 1000:.1f}"

    alpha = matte(image, trimap)
    ours = typical(lambda: matte(image, trimap))
    yield "Unknown share", f"{(trimap == 128).mean():.0%}"
    yield "Network", f"{shown(ours)}, {sad(alpha)}"
    if trimap.size > PEER_PIXELS:
        return
    results = []
    theirs = typical(lambda: results.append(pymatting.estimate_alpha_cf(image / 255, trimap / 255)))
    yield "pymatting closed form", f"{shown(theirs)} ({theirs / ours:.1f}x), {sad(results[0])}"
    if desktop:
        subject.save(folder, band)
        graph = ["gegl:matting-global", "aux=[", "gegl:load", f"path={folder / 'trimap.png'}", "]"]
        casts = ["gegl:cast-format", "input-format=Y float", "output-format=Y' float"]
        command = ["gegl", folder / "photo.jpg", "-o", folder / "gegl.png", "--", *graph, *casts]
        theirs = seconds(lambda: desktop.run(*command).check_returncode())
        alpha = to_float(files.read(folder / "gegl.png", colour_managed=False).pixels[..., 0])
        yield (
            "GIMP global matting, whole process",
            f"{shown(theirs)} ({theirs / ours:.1f}x), {sad(alpha)}",
        )


def with_own_trimaps(folder: Path) -> Iterator[Row]:
    """Each photo once, so that the time includes preparing the network for a new size."""
    solvers = {
        "Network": matte,
        "pymatting closed form": lambda image, trimap: pymatting.estimate_alpha_cf(
            image / 255, trimap / 255
        ),
    }
    times = []
    for name, solve in solvers.items():
        times.append([])
        errors = []
        for entry in data.entries(folder, data.PHOTOS):
            image, truth = data.read(entry.picture, colour=True), data.read(entry.alpha) / 255
            trimap = trimap_for(entry, truth)
            start = time.perf_counter()
            alpha = solve(image, trimap)
            times[-1].append(time.perf_counter() - start)
            errors.append(np.abs(alpha - truth)[trimap == 128].sum() / 1000)
        yield name, f"{shown(float(np.mean(times[-1])))}, SAD {np.mean(errors):.2f}"
    ratios = np.divide(times[1], times[0])
    yield "Ratio of the means", f"{sum(times[1]) / sum(times[0]):.1f}x"
    yield "Least and median ratio", f"{ratios.min():.1f}x, {np.median(ratios):.1f}x"


def engines(subject: Subject) -> Iterator[Row]:
    trimap = subject.trimap("thin")
    for name in SOLVERS:
        yield (
            f"Engine {name}",
            shown(seconds(lambda name=name: matte(subject.image, trimap, engine=name))),
        )


def library(subject: Subject, preset: str) -> Iterator[Row]:
    first, *others = subject.strokes()
    start = time.perf_counter()
    matting = Matting(subject.image, preset=preset, engine="network")
    matting.suggest()
    yield "Open to first suggestion", shown(time.perf_counter() - start)
    matting.add_stroke(*first)
    yield (
        "First stroke to `trimap()`, with all analysis",
        shown(seconds(lambda: matting.has_subject() and matting.trimap())),
    )
    previews = [
        seconds(lambda s=stroke: (matting.add_stroke(*s), matting.preview(1024)))
        for stroke in others
    ]
    yield "Stroke to `preview(1024)`", shown(previews)
    if preset == "paper":
        updates = [seconds(lambda: (matting.undo(), matting.trimap(1024))) for _ in range(3)]
        yield "Markov update, to a trimap", shown(updates)
        matting.set_strokes(
            [*matting.strokes, *(strokes.checked(*stroke) for stroke in others[-3:])]
        )
    yield "Next suggestion", shown(seconds(matting.suggest))
    drawn = matting.strokes

    def redraw(turn: int) -> None:
        matting.set_strokes(drawn[: len(drawn) - turn % 2])
        matting.preview(1024)

    yield "Final matte", shown(typical(matting.alpha, redraw))
    if preset == "default":
        yield "Cut-out", shown(typical(matting.cutout))
        for control, value in {
            "smooth": 5,
            "shift": 5,
            "feather": 10,
            "contrast": 50,
            "invert": True,
        }.items():
            finish = Finish(**{control: value})
            yield control.capitalize(), shown(typical(lambda finish=finish: matting.alpha(finish)))


def command_line(subject: Subject, folder: Path) -> Iterator[Row]:
    subject.save(folder, "thin")
    duration, peak = process(
        [*CLI, "cut", "photo.jpg", "--trimap", "trimap.png", "-o", "cut.png"], cwd=folder
    )
    yield "`cut --trimap`, and peak memory", f"{shown(duration)}, {peak:.2f} GB"
    yield "`suggest`", shown(process([*CLI, "suggest", "photo.jpg"], cwd=folder)[0])


def daemon(subject: Subject) -> Iterator[Row]:
    pixels, drawn = as_pixels(subject.image), tuple(subject.strokes())
    size = pixels.width, pixels.height
    view = protocol.Render("matte", (0, 0, *size), fit(size, 1024), {}, False, False)
    with closing(Remote(Launcher(sys.executable, folders.data()), pixels)) as remote:
        yield (
            "Open to first suggestion",
            shown(seconds(lambda: remote.ask(Work(), protocol.Suggest([])))),
        )
        remote.ask(Work(drawn), protocol.Suggest([]))  # waits for SAM
        remote.ask(Work(drawn[:1]), view)
        previews = [
            seconds(lambda n=n: remote.ask(Work(drawn[:n]), view)) for n in range(2, len(drawn) + 1)
        ]
        yield "Stroke to preview", shown(previews)
        works, result = [], protocol.Result({}, "u1", None, False)

        def redraw(turn: int) -> None:
            works.append(Work(drawn[: len(drawn) - turn % 2]))
            remote.ask(works[-1], view)

        yield "Final matte", shown(typical(lambda: remote.ask(works[-1], result), redraw))


def editor(subject: Subject, driver: Driver) -> Iterator[Row]:
    """By screenshots and xdotool, whose own delays are in the figures."""
    driver.open(subject.image, view="matte")
    yield "Menu to the photo in the dialog", shown(seconds(driver.open_dialog))
    drawn = subject.strokes()
    for label, points, _ in sorted(drawn, key=lambda stroke: stroke.label != "foreground")[:1]:
        driver.draw(label, points[:: len(points) // 4 + 1])
    driver.shape = driver.photo[:1:-1]
    grey = lambda: np.ptp(cv2.medianBlur(driver.canvas(), 31), axis=2).mean() < 2  # noqa: E731
    yield "First stroke to a matte on screen", shown(seconds(lambda: until(grey)))
    yield "Apply", shown(seconds(driver.apply))
