"""The field's four errors (Rhemann et al., 2009), over a trimap's unknown pixels."""

import cv2
import numpy as np


def errors(alpha: np.ndarray, truth: np.ndarray, unknown: np.ndarray) -> dict[str, float]:
    """SAD, Grad and Conn in thousands, and MSE times 1000. Both mattes are float32 in 0..1."""
    miss = (alpha - truth)[unknown].astype(np.float64)
    slope = (_gradient(alpha) - _gradient(truth))[unknown].astype(np.float64)
    return {
        "SAD": float(np.abs(miss).sum() / 1000),
        "MSE": float(np.square(miss).sum() / max(miss.size, 1) * 1000),
        "Grad": float(np.square(slope).sum() / 1000),
        "Conn": float(_disconnection(alpha, truth)[unknown].sum(dtype=np.float64) / 1000),
    }


def _gradient(alpha: np.ndarray) -> np.ndarray:
    x = np.linspace(-4, 4, 9)
    bell = np.exp(-(x**2) / (2 * 1.4**2))
    kernel = np.outer(bell, x * bell)
    kernel /= np.linalg.norm(kernel)
    stretched = cv2.normalize(alpha, None, 0, 1, cv2.NORM_MINMAX)
    slopes = (
        cv2.filter2D(stretched, -1, k, borderType=cv2.BORDER_REPLICATE) for k in (kernel, kernel.T)
    )
    return np.hypot(*slopes)


def _disconnection(alpha: np.ndarray, truth: np.ndarray) -> np.ndarray:
    level = np.zeros_like(alpha)
    connected = np.ones(alpha.shape, bool)
    both = np.minimum(alpha, truth)
    for tenths in range(1, 11):
        reached = (both >= tenths / 10).view(np.uint8)
        count, parts, stats, _ = cv2.connectedComponentsWithStats(reached, connectivity=4)
        if count == 1:
            break
        connected &= parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        level[connected] = tenths / 10
    ours, true = (np.where(matte - level >= 0.15, matte - level, 0) for matte in (alpha, truth))
    return np.abs(ours - true)
