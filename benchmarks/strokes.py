"""Plots error against the number of strokes, for both presets and for other ways to pick boxes."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from benchmarks import user
from scribblematte import Matting

CURVES = {
    "default": "o-",
    "default, random boxes": "s--",
    "default, boxes on the true error": "x:",
    "paper": "^-",
}


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--every", default=1, help="Use every Nth photo.")
@click.option("--rounds", default=6)
@click.option(
    "--curve", "curves", multiple=True, type=click.Choice(list(CURVES)), default=list(CURVES)
)
@click.option("--plot", type=Path, help="Save the plot here.")
def main(folder: Path, every: int, rounds: int, curves: tuple[str, ...], plot: Path | None) -> None:
    """FOLDER holds image/ and alpha/."""
    points: dict[str, list[tuple[int, float]]] = {name: [] for name in curves}
    rng = np.random.default_rng(0)
    for image, truth in tqdm(list(user.photos(folder, every))):
        mattings = {preset: Matting(image, preset=preset) for preset in ("default", "paper")}
        for name in curves:
            matting = mattings[name.partition(",")[0]]
            matting.set_strokes([])
            matting.asked = []
            for done in range(1, rounds + 1):
                if "random" in name:
                    box = user.any_cell(rng, matting)
                else:
                    box = user.worst_box(matting, truth) if "true" in name else matting.suggest()
                user.answer(matting, truth, box)
                if plot or done == rounds:
                    points[name].append((len(matting.strokes), user.error(matting, truth)))
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, found in points.items():
        counts, errors = np.reshape(found, (-1, rounds if plot else 1, 2)).mean(0).T
        print(f"{name}: RMSE {errors[-1]:.4f} after {rounds} boxes and {counts[-1]:.1f} strokes")
        axes.plot(counts, errors, CURVES[name], label=name)
    axes.set(
        xlabel="Strokes (one point for each box)", ylabel="RMSE", ylim=(0, None), title=folder.name
    )
    axes.grid(alpha=0.3)
    axes.legend()
    if plot:
        figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    main()
