"""The `trissl` command."""

import json
from pathlib import Path

import click

from scribblematte.commands import Group
from scribblematte.errors import InputError

EXISTING = click.Path(exists=True, path_type=Path)


@click.group(cls=Group)
def main() -> None:
    """Train, score and export the networks of Smart Scribble Matte."""


@main.command()
@click.argument("config")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting.")
def train(config: str, overrides: tuple[str, ...]) -> None:
    """Train by CONFIG, a TOML file or a bundled config's name. Run it again to resume."""
    from trissl.config import load

    settings = load(config, overrides)
    from trissl import loop

    loop.train(settings)
    click.echo(f"Weights: {settings.out / loop.WEIGHTS}")


@main.command()
@click.argument("weights", type=EXISTING)
@click.argument("folder", type=EXISTING)
@click.option("--device", help="cpu, cuda or mps. The default is the fastest present.")
def evaluate(weights: Path, folder: Path, device: str | None) -> None:
    """Print the SAD, MSE, Grad and Conn of WEIGHTS (or a run) on FOLDER, as JSON."""
    from tqdm import tqdm

    from scribblematte import devices
    from scribblematte.networks.base import MattingNetwork
    from trissl import checkpoints, evaluation
    from trissl.data import folders

    entries = folders.entries(folder, folders.PHOTOS)
    network = checkpoints.network_in(weights)
    if not isinstance(network, MattingNetwork):
        raise InputError(f"{weights} does not hold a matting network")
    network.to(devices.choose(device))
    rows = list(evaluation.results(network, tqdm(entries, "Scoring", disable=None)))
    groups = {"all": rows} | {
        kind: [row for row in rows if row.kind == kind]
        for kind in sorted({r.kind for r in rows})
        if kind
    }
    summary = {name: {"images": len(g)} | evaluation.means(g) for name, g in groups.items()}
    click.echo(json.dumps(summary, indent=2))


@main.command()
@click.argument("run", type=EXISTING)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--calibrate",
    "photos",
    type=EXISTING,
    help="Measure the network on this labelled folder, so that a CPU can run it in 8 bits.",
)
def export(run: Path, output: Path, photos: Path | None) -> None:
    """Write the network of RUN (a folder or a checkpoint) to OUTPUT, for `weights=`."""
    from scribblematte.networks import store
    from trissl import calibration, checkpoints

    if output.suffix != ".safetensors":
        raise InputError(f"{output} must end in .safetensors")
    network = checkpoints.network_in(run)
    store.save(network, output, calibration.spans(network, photos) if photos else None)


@main.command()
@click.argument("config")
def fit_ranking(config: str) -> None:
    """Fit the weights that choose among SAM's masks, on the scenes of a trimap head's CONFIG."""
    from scribblematte.propagation.ranking import WEIGHTS
    from trissl.config import load
    from trissl.data.catalogue import Catalogue
    from trissl.head.cases import all_cases
    from trissl.head.fit_ranking import chosen_overlap, examples, fit

    settings = load(config)
    training, held_out = (examples(part) for part in all_cases(settings, Catalogue(settings)))
    weights = fit(*training)
    summary = {
        "weights": dict(zip(WEIGHTS, weights.round(1).tolist(), strict=True)),
        "validation IoU": chosen_overlap(*held_out, weights),
    }
    click.echo(json.dumps(summary, indent=2))
