"""The `scribblematte` command. Each command imports what it needs, so that the quick ones are."""

import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from scribblematte import __version__
from scribblematte.commands import Group
from scribblematte.errors import InputError
from scribblematte_plugin.settings import CHOICES, SLIDERS

PATH = click.Path(path_type=Path)

Command = Callable[..., Any]

scribbles_option = click.option(
    "--scribbles", type=PATH, help="Strokes: red subject, blue background, green unknown."
)
mask_option = click.option("--mask", type=PATH, help="A rough mask, white on the subject.")
preset_option = click.option(
    "--preset", type=click.Choice(list(CHOICES["preset"])), default="default"
)
weights_option = click.option(
    "--weights", type=PATH, help="A matting network from `trissl export`."
)
device_option = click.option(
    "--device", help="cpu, cuda or mps. The default is the fastest present."
)


def finish_options(command: Command) -> Command:
    for name, (label, low, high) in reversed(SLIDERS.items()):
        command = click.option(
            f"--{name}", type=float, default=0, help=f"{label}: {low} to {high}."
        )(command)
    return command


@click.group(cls=Group)
@click.version_option(__version__)
def main() -> None:
    """Cut hair, fur and glass out of a photo, from a few strokes."""
    logging.basicConfig(format="%(message)s")


@main.command()
@click.argument("image", type=PATH)
@scribbles_option
@click.option("--trimap", type=PATH, help="White subject, black background, grey unknown.")
@mask_option
@click.option("-o", "--output", type=PATH, required=True, help="The cut-out: PNG, TIFF or WebP.")
@click.option("--alpha", type=PATH, help="Also save the matte alone.")
@finish_options
@click.option("--invert", is_flag=True, help="Keep the background instead.")
@click.option(
    "--decontaminate/--keep-colours", default=True, help="Remove the old background's colour."
)
@click.option("--linear", is_flag=True, help="Clean the colours for blending in linear light.")
@preset_option
@click.option("--engine", type=click.Choice(list(CHOICES["engine"])))
@weights_option
@device_option
def cut(image: Path, output: Path, alpha: Path | None, linear: bool, **given: Any) -> None:
    """Cut out IMAGE. If it is a folder, the other paths are folders too, matched by file name."""
    guides = _guides(given, "scribbles", "trimap", "mask")
    if not guides:
        raise InputError("give --scribbles, --trimap or --mask")
    from tqdm import tqdm

    from scribblematte import Finish, jobs

    finish = Finish(**{name: given.pop(name) for name in (*SLIDERS, "invert", "decontaminate")})
    job = jobs.Cut(image, guides, output, alpha)
    if not image.is_dir():
        job.run(finish, linear, given)
        return
    cuts, failures = list(jobs.in_folder(job)), 0
    for photo, one in tqdm(cuts, unit="photo", disable=None):
        try:
            if isinstance(one, InputError):
                raise one
            one.run(finish, linear, given)
        except (InputError, OSError, MemoryError) as error:
            failures += 1
            tqdm.write(f"{photo.name}: {error}", sys.stderr)
    if failures:
        raise InputError(f"{failures} of {len(cuts)} photos failed")


@main.command()
@click.argument("image", type=PATH)
@scribbles_option
@mask_option
@click.option("--skip", type=click.IntRange(0, 100), default=0, help="Pass over this many boxes.")
@click.option("--draw", type=PATH, help="Save a copy of the photo with the box on it.")
@preset_option
@device_option
def suggest(image: Path, skip: int, draw: Path | None, **given: Any) -> None:
    """Print where to scribble next in IMAGE, as JSON: a box, or null if none would help."""
    from scribblematte import jobs

    box = jobs.suggest(image, _guides(given, "scribbles", "mask"), skip, draw, given)
    click.echo(json.dumps(box and dict(zip(("x", "y", "width", "height"), box, strict=True))))


def _guides(given: dict[str, Any], *kinds: str) -> dict[str, Path]:
    return {kind: path for kind in kinds if (path := given.pop(kind))}


@main.command()
@weights_option
@device_option
@click.option("--port", type=int, help="On 127.0.0.1. The default is a free one.")
@click.option(
    "--exit-when-idle", is_flag=True, help="Otherwise an idle daemon only unloads its models."
)
def serve(exit_when_idle: bool, **flags: Any) -> None:
    """Run the backend for the editors, which otherwise start it by themselves."""
    import signal
    from contextlib import suppress

    from scribblematte.daemon import config, server

    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("scribblematte").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(config.load(**flags), exit_when_idle)
    os._exit(0)  # a worker may be deep inside torch, and nothing of its work is worth waiting for


@main.command()
def status() -> None:
    """Say whether the daemon is running. The exit code is 1 if it is not."""
    from scribblematte.daemon import control

    if (state := control.status()) is None:
        click.echo("The daemon is not running.")
        sys.exit(1)
    click.echo(
        "Version {version} is running as process {pid}, on port {port}. "
        "Device: {device}. Open images: {images}. Loaded models: {models}.".format_map(state)
    )


@main.command()
def stop() -> None:
    """Stop the daemon. An open dialog starts another, and loses nothing."""
    from scribblematte.daemon import control

    click.echo("Stopped." if control.stop() else "The daemon is not running.")


@main.command()
def doctor() -> None:
    """Check the install, and say how to mend each fault."""
    from scribblematte.setup.doctor import examine

    faults = 0
    for finding in examine():
        faults += bool(finding.remedy)
        click.echo(
            f"FAULT  {finding.text}\n       {finding.remedy}"
            if finding.remedy
            else f"ok     {finding.text}"
        )
    sys.exit(1 if faults else 0)


@main.command("fetch-model")
@click.option("--from", "source", type=PATH, help="Copy them from this folder instead.")
@click.option("--missing", is_flag=True, help="Leave a model that is there as it is.")
def fetch_model(source: Path | None, missing: bool) -> None:
    """Download SAM 2.1 and DETR (320 MB). No other command uses the network."""
    from scribblematte.pretrained import DETR, SAM

    for model in (SAM, DETR):
        folder = source and source / model.subfolder
        if missing and model.installed():
            continue
        if model is DETR and folder and not folder.exists():
            click.echo(f"To add {DETR.name}, put a copy of {DETR.repository} in {folder}")
        else:
            model.fetch(folder)
            click.echo(f"{model.name} is in {model.folder()}")


@main.command("install-plugin")
@click.option("--gimp", multiple=True, type=PATH, help="A GIMP 3 profile folder that is not found.")
@click.option(
    "--krita", multiple=True, type=PATH, help="A Krita resource folder that is not found."
)
@click.option(
    "--at-login/--not-at-login",
    default=None,
    help="Start the backend at login, for a Flatpak or Snap editor.",
)
def install_plugin(gimp: tuple[Path, ...], krita: tuple[Path, ...], at_login: bool | None) -> None:
    """Install the plug-in into each GIMP 3 and Krita of this user."""
    from scribblematte.daemon import control
    from scribblematte.setup import editors, plugins

    found = editors.named(gimp, krita) or editors.find()
    for editor in found:
        plugins.install(editor)
        click.echo(
            f"Installed in {editor.plugins}. Restart {editor.name}, and choose {editor.menu}."
        )
    if not found:
        click.echo("Found no GIMP 3 or Krita. Install one, then run: scribblematte install-plugin")
    if (state := control.status()) and state["version"] != __version__:
        control.stop()
    if at_login is None and any(editor.sandboxed for editor in found):
        click.echo(
            "A sandboxed editor cannot start the backend: `scribblematte serve` must be running."
        )
        at_login = sys.stdin.isatty() and click.confirm("Start it at each login?", default=True)
    if at_login:
        click.echo(f"It will start at each login, through {plugins.start_at_login()}")


@main.command("uninstall-plugin")
def uninstall_plugin() -> None:
    """Remove what install-plugin put in place, and stop the daemon."""
    from scribblematte.daemon import control
    from scribblematte.setup import plugins

    control.stop()
    for path in plugins.uninstall():
        click.echo(f"Removed {path}")


@main.command()
@click.argument("folder", type=PATH, default=".")
def sample(folder: Path) -> None:
    """Cut out a sample photo through the daemon, as an editor would, and save it in FOLDER."""
    from scribblematte.setup.sample import cut_sample

    click.echo(f"The sample's cut-out is {cut_sample(folder)}")
