"""Times every feature through every interface, beside the peers. Prints Markdown tables."""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from functools import partial
from pathlib import Path

import click
import pymatting
import torch

from benchmarks import interfaces, subjects
from benchmarks.timing import Row, seconds, shown, typical
from scribblematte import devices, matte, pretrained
from scribblematte import folders as user_folders
from scribblematte.daemon import control
from scribblematte_plugin.launcher import Launcher
from tests.editors.desktop import Desktop, lacks
from tests.editors.drivers import Gimp, Krita
from trissl import config, loop
from trissl.data import folders
from trissl.data.catalogue import Catalogue

PARTS = ("peers", "engines", "library", "cli", "daemon", "editors", "start")


def start_up(photos: Path, scratch: Path) -> Iterator[Row]:
    for word in ("--help", "status"):
        run = partial(subprocess.run, [*interfaces.CLI, word], capture_output=True, check=False)
        yield f"`scribblematte {word}`", shown(typical(run))
    control.stop()
    yield (
        "Starting the daemon",
        shown(seconds(lambda: Launcher(sys.executable, user_folders.data()).connect().close())),
    )
    control.stop()
    overrides = [
        f"data.photos=['{photos}']",
        f"data.backgrounds=['{photos / 'image'}']",
        f"data.cache={scratch}",
    ]
    settings = config.load(
        "shipped-1-supervised", [*overrides, "pretrained=false", f"out={scratch}"]
    )
    run = loop.Run(settings, Catalogue(settings), 0, devices.choose())
    batches = run.task.batches(0)
    run.step(batches[0])
    yield (
        "Training, in 160-pixel crops a second",
        f"{settings.batch / typical(lambda: run.step(batches[0])):.0f}",
    )


@click.command()
@click.argument("photos", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--photo", default=0, help="Which of the folder's photos to enlarge.")
@click.option("--size", "sizes", multiple=True, default=[0.5, 2, 12, 50], help="In megapixels.")
@click.option("--only", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
@click.option(
    "--trimaps", type=Path, help="Also time the peer on all of this set, with its trimap/."
)
def main(
    photos: Path, photo: int, sizes: tuple[float, ...], parts: tuple[str, ...], trimaps: Path | None
) -> None:
    """PHOTOS holds image/ and alpha/. Run nothing else meanwhile."""
    entry = folders.entries(photos, folders.PHOTOS)[photo]
    tables: dict[str, dict[str, dict[object, str]]] = defaultdict(lambda: defaultdict(dict))

    def record(title: str, size: object, rows: Iterator[Row]) -> None:
        for name, figure in rows:
            tables[title][name][size] = figure
            print(title, size, name, figure, sep=" / ", file=sys.stderr)

    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # pymatting prints its warnings
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ |= {
            "SCRIBBLEMATTE_SAM": str(pretrained.SAM.folder()),
            "SCRIBBLEMATTE_HOME": str(scratch),
        }
        stack.callback(control.stop)
        desktop = None if lacks("gimp") else stack.enter_context(closing(Desktop(scratch)))
        small = subjects.enlarged(entry, 0.05)  # loads and compiles what would be timed cold
        pymatting.estimate_alpha_cf(small.image / 255, small.trimap("thin") / 255)
        for part in {"engines", "library", "daemon"} & set(parts):
            list(
                interfaces.library(small, "default")
                if part == "library"
                else getattr(interfaces, part)(small)
            )
        if trimaps:
            matte(small.image, small.trimap("thin"))
            record(f"All of {trimaps.name}", "", interfaces.with_own_trimaps(trimaps))
        for size in sizes:
            real = subjects.enlarged(entry, size)
            if "peers" in parts:
                for band in subjects.BANDS:
                    rows = interfaces.against_peers(real, band, scratch, desktop)
                    record(f"A photo, {band} band", size, rows)
                for linear, mixing in ((False, "encoded values"), (True, "linear light")):
                    exact = subjects.composite(entry, size, linear)
                    rows = interfaces.against_peers(exact, "thin", scratch, desktop)
                    record(f"A composite in {mixing}, thin band", size, rows)
            if "engines" in parts:
                record("Classical engines", size, interfaces.engines(real))
            for preset in ("default", "paper") * ("library" in parts):
                record(f"Library, {preset} preset", size, interfaces.library(real, preset))
            if "cli" in parts:
                record("Command line", size, interfaces.command_line(real, scratch))
            if "daemon" in parts:
                record("Daemon", size, interfaces.daemon(real))
        for kind in (Gimp, Krita) * ("editors" in parts):
            if not lacks(kind.__name__.lower()):
                (scratch / kind.__name__).mkdir()
                sam = pretrained.SAM.folder()
                with kind(
                    scratch / kind.__name__, scratch, [sam], SCRIBBLEMATTE_SAM=str(sam)
                ) as driver:
                    for size in sizes:
                        record(
                            kind.__name__,
                            size,
                            interfaces.editor(subjects.enlarged(entry, size), driver),
                        )
        if "start" in parts:
            record("Start-up and training", "", start_up(photos, scratch))
    print(f"Device: {devices.choose()}, {torch.get_num_threads()} threads\n")
    for title, rows in tables.items():
        columns = list(dict.fromkeys(size for row in rows.values() for size in row))
        print(f"| {title} |", " | ".join(f"{size:g} MP" if size else "" for size in columns), "|")
        print("|" + " --- |" * (len(columns) + 1))
        for name, row in rows.items():
            print(f"| {name} |", " | ".join(row.get(size, "") for size in columns), "|")
        print()


if __name__ == "__main__":
    main()
