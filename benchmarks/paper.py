"""The experiments of Smart Scribbles, with a simulated user. Prints a Markdown table of RMSE."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from benchmarks import user
from scribblematte import Matting, matte, strokes, trimap
from scribblematte.engines.classical import SOLVERS
from scribblematte.presets import PRESETS, TERMS, Preset
from scribblematte.propagation.paper import markov_phase

PAPER = PRESETS["paper"]
ROUNDS = 6
BOTH = ("closed-form", "knn")

Trial = tuple[str, np.ndarray | None, tuple[str, ...]]  # its name, its trimap, and the engines


def trimap_of(matting: Matting) -> np.ndarray | None:
    return matting.trimap() if matting.has_subject() else None


def labels_of(matting: Matting) -> np.ndarray:
    return strokes.painted(np.zeros(matting.size[::-1], np.uint8), matting.strokes, matting.size)


def guided(image: np.ndarray, truth: np.ndarray, preset: Preset) -> Matting:
    matting = Matting(image, preset=preset)
    for _ in range(ROUNDS):
        user.answer(matting, truth, matting.suggest())
    return matting


def trials(image: np.ndarray, truth: np.ndarray, coverage: list[float]) -> Iterator[Trial]:
    matting = Matting(image, preset=PAPER)
    for done in range(1, 11):
        user.answer(matting, truth, matting.suggest())
        yield f"{done} rounds", trimap_of(matting), tuple(SOLVERS) if done == ROUNDS else ("knn",)
        if done == ROUNDS:
            labels = labels_of(matting)
            coverage.append(float((labels > 0).mean()))
            yield (
                "Strokes straight to the engine",
                trimap.stamped(np.full_like(labels, 128), labels),
                BOTH,
            )
    ablations = {
        f"Without {phase}": replace(PAPER, **{phase: False}) for phase in ("markov", "cnn")
    }
    for term in TERMS:
        ablations[f"Without {term}"] = replace(PAPER, terms=tuple(t for t in TERMS if t != term))
    for name, preset in ablations.items():
        yield name, trimap_of(guided(image, truth, preset)), BOTH

    matting, rng = Matting(image, preset=PAPER), np.random.default_rng(len(coverage))
    for _ in range(ROUNDS):
        chances = markov_phase(matting.suggester.chain, labels_of(matting), PAPER)
        matting.asked.append(matting.suggester.ranked(chances, matting.asked)[rng.integers(6)])
        user.answer(matting, truth, matting.asked[-1])
    yield "Random among the top six", trimap_of(matting), BOTH

    matting = Matting(image, preset=ablations["Without entropy"])
    for box in [matting.suggest() for _ in range(ROUNDS)]:
        user.answer(matting, truth, box)
    yield "Six boxes at once", trimap_of(matting), BOTH


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--every", default=1, help="Use every Nth photo.")
def main(folder: Path, every: int) -> None:
    """FOLDER holds image/ and alpha/."""
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    coverage: list[float] = []
    for image, truth in tqdm(list(user.photos(folder, every))):
        solved: dict[tuple[str, bytes | None], float] = {}  # trials often end in the same trimap
        for name, levels, engines in trials(image, truth, coverage):
            for engine in engines:
                key = engine, None if levels is None else levels.tobytes()
                if key not in solved:
                    alpha = 0 * truth if levels is None else matte(image, levels, engine=engine)
                    solved[key] = user.rmse(alpha, truth)
                errors[name][engine].append(solved[key])
    print("| Trial |", " | ".join(SOLVERS), "|\n|" + " --- |" * (len(SOLVERS) + 1))
    for name, row in errors.items():
        print(
            f"| {name} |",
            " | ".join(f"{np.mean(row[e]):.4f}" if e in row else "" for e in SOLVERS),
            "|",
        )
    print(
        f"\n{len(coverage)} photos. Six rounds of strokes cover {np.mean(coverage):.1%} of a photo."
    )


if __name__ == "__main__":
    main()
