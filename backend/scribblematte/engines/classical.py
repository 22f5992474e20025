"""Closed-form, KNN, learning-based and shared matting, from pymatting, at any image size."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from scribblematte import tiles
from scribblematte.labels import SURE_BACKGROUND, SURE_FOREGROUND, UNSURE
from scribblematte.pixels import cropped, fit_area, grown, resized, size_of, to_float, within
from scribblematte.progress import Progress, silent
from scribblematte.trimap import keep_known, shrunk

SOLVERS = {"closed-form": "cf", "knn": "knn", "learning": "lbdm", "shared": "sm"}
WHOLE_PIXELS = 1_000_000  # a larger image is solved at this size, then tile by tile
TILE, HALO = 448, 32
SMALLEST = 24  # pymatting's windows and neighbour counts need this many pixels a side


class ClassicalEngine:
    def __init__(self, name: str) -> None:
        self.method = SOLVERS[name]

    def __call__(
        self,
        image: np.ndarray,
        trimap: np.ndarray,
        prior: np.ndarray | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        progress("Matting", 0)
        size = size_of(trimap)
        small = fit_area(size, WHOLE_PIXELS)
        image_small = resized(image, small)
        alpha = resized(
            self._solve(image_small, _anchored(image_small, shrunk(trimap, small))), size
        )
        if small != size:
            self._sharpen(image, trimap, alpha, progress)
        return keep_known(alpha, trimap)

    def _sharpen(
        self, image: np.ndarray, trimap: np.ndarray, alpha: np.ndarray, progress: Progress
    ) -> None:
        """Solves again at full size, holding fixed what the small solution was sure of."""
        narrowed = trimap.copy()
        for sure, value in ((alpha < 0.02, SURE_BACKGROUND), (alpha > 0.98, SURE_FOREGROUND)):
            core = cv2.erode(sure.view(np.uint8), None, iterations=6) > 0
            narrowed[core & (trimap == UNSURE)] = value
        keep_known(alpha, narrowed)
        boxes = tiles.covering(narrowed == UNSURE, TILE)
        for number, box in enumerate(boxes):
            progress("Matting", (number + 1) / (len(boxes) + 1))
            outer = grown(box, HALO, size_of(trimap))
            part = cropped(narrowed, outer)
            if part.min() == SURE_BACKGROUND and part.max() == SURE_FOREGROUND:
                solved = self._solve(cropped(image, outer), part)
                cropped(alpha, box)[:] = cropped(solved, within(box, outer))

    def _solve(self, image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
        import pymatting

        if UNSURE not in trimap or trimap.min() > SURE_BACKGROUND or trimap.max() < SURE_FOREGROUND:
            return to_float(trimap)
        height, width = trimap.shape
        padding = (0, max(0, SMALLEST - height)), (0, max(0, SMALLEST - width))
        colours = np.pad(to_float(image).clip(0, 1), (*padding, (0, 0)), "symmetric").astype(float)
        levels = np.pad(trimap, padding, "symmetric") / 255
        if self.method == "sm":
            alpha = pymatting.estimate_alpha_sm(colours, levels)
        else:
            alpha = _minimise(self.method, colours, levels)
        return np.nan_to_num(alpha[:height, :width], nan=0.5).clip(0, 1).astype(np.float32)


def _minimise(method: str, colours: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Minimises a'La over the unknown pixels, for one of pymatting's Laplacians L.

    pymatting's own solvers print warnings, or give up, on flat or wide unknown regions.
    """
    import pymatting

    known = ((levels == 0) | (levels == 1)).ravel()
    if method == "cf":
        laplacian = pymatting.cf_laplacian(colours, is_known=known)
    elif method == "knn":
        laplacian = pymatting.knn_laplacian(colours)
    else:
        laplacian = pymatting.lbdm_laplacian(colours)
    alpha = levels.ravel().copy()
    rows = sparse.csr_matrix(laplacian)[~known]
    system = rows[:, ~known] + 1e-8 * sparse.identity(rows.shape[0])  # an island tends to 0.5
    pull = 0.5e-8 - rows @ (alpha * known)
    if method == "knn":  # its far links would fill a factorisation, and it converges quickly
        jacobi = sparse.diags(1 / system.diagonal())
        alpha[~known] = sparse.linalg.cg(system, pull, rtol=1e-6, maxiter=3000, M=jacobi)[0]
    else:
        factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        alpha[~known] = factors.solve(pull)
    return alpha.reshape(levels.shape)


def _anchored(image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
    """A solver needs both sure labels. A missing one goes to the colours least like the other."""
    unknown = trimap == UNSURE
    for missing, other in ((SURE_FOREGROUND, SURE_BACKGROUND), (SURE_BACKGROUND, SURE_FOREGROUND)):
        if missing not in trimap and unknown.any():
            colours = to_float(image)
            reference = colours[trimap == other] if other in trimap else colours[0]
            distance = np.linalg.norm(colours - np.median(reference, 0), axis=2)
            farthest = unknown & (distance >= np.quantile(distance[unknown], 0.99))
            trimap = np.where(farthest, np.uint8(missing), trimap)
            unknown &= ~farthest
    return trimap
