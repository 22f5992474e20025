"""Tri-SSL's losses and the field's metrics, against values worked out independently."""

import cv2
import numpy as np
import pytest
import torch

from trissl import losses, metrics, optimisers


def maps(*rows):
    return torch.tensor(rows, dtype=torch.float32)[None, :, None]


def test_regression_is_the_mean_absolute_error_over_the_unknown():
    assert losses.regression(maps([0.5, -0.1, 0.9]), maps([1, 1, 0])) == pytest.approx(0.3)
    assert losses.regression(maps([0.5]), maps([0])) == 0


def test_composition_is_the_squared_difference_of_two_composites():
    front, back = maps([1.0, 0], [0.5, 1], [0.0, 0]), maps([0.0, 1], [0.5, 0], [0.5, 1])
    # With alpha 0.6 and 0.2, the first pixel is (0.6, 0.5, 0.2) and (0.2, 0.5, 0.4).
    loss = losses.composition(maps([0.4, 1]), maps([1, 0]), front, back)
    assert loss == pytest.approx(0.4**2 + 0.2**2)


def test_laplacian_matches_opencvs_pyramids():
    pair = np.zeros((2, 256, 256), np.float32)  # blank margins, where edge rules would differ
    pair[:, 112:144, 112:144] = np.random.default_rng(0).random((2, 32, 32))
    expected, levels = 0, list(pair)
    for k in range(1, 6):
        smaller = [cv2.pyrDown(level) for level in levels]
        bands = [level - cv2.pyrUp(small) for level, small in zip(levels, smaller, strict=True)]
        expected += 2 ** (k - 1) * np.abs(bands[0] - bands[1]).mean()
        levels = smaller
    assert losses.laplacian(torch.tensor(pair[0] - pair[1])[None, None]) == pytest.approx(
        expected, rel=1e-3
    )


def test_the_three_outputs_are_weighted_as_in_equation_6():
    def flat(value, channels=1):
        return torch.full((1, channels, 32, 32), value)

    outputs = [flat(0.1), flat(0.2), flat(0.4)]
    loss = losses.branch_loss(
        outputs, [flat(0.0)] * 3, losses.SUPERVISED_WEIGHTS, flat(0.5), flat(1.0, 3), flat(0.0, 3)
    )
    assert loss == pytest.approx(
        0.4 * (0.1 + 0.03) + 0.2 * (0.2 + 0.12) + 0.2 * (0.4 + 0.48), rel=1e-4
    )


def test_the_schedule_warms_up_then_follows_a_cosine():
    shares = [optimisers.schedule(step, 110, 10) for step in (0, 9, 35, 60, 110)]
    assert shares == pytest.approx([0.1, 1, 0.8536, 0.5, 0], abs=1e-4)


def test_the_metrics():
    truth = np.zeros((40, 40), np.float32)
    truth[:, :20] = 1
    alpha, unknown = truth.copy(), np.ones((40, 40), bool)
    alpha[20, 30] = 0.5
    found = metrics.errors(alpha, truth, unknown)
    # Each of the two unit-norm filters spreads the speck's energy, 0.25, without changing it.
    assert found == pytest.approx(
        {"SAD": 0.0005, "MSE": 250 / 1600, "Grad": 0.0005, "Conn": 0.0005}, rel=1e-3
    )
    alpha[20, 30] = 0.1
    assert metrics.errors(alpha, truth, unknown)["Conn"] == 0
    unknown[20, 30] = False
    assert metrics.errors(alpha, truth, unknown)["SAD"] == 0
