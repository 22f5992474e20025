import numpy as np
import pytest

from scribblematte import Finish, Matting, srgb
from scribblematte.finishing import edges
from scribblematte.finishing.colours import decontaminate

DISC = np.float32(np.hypot(*(np.mgrid[:200, :200] - 100)) < 50)


def softness(alpha):
    return ((alpha > 0.02) & (alpha < 0.98)).sum()


@pytest.mark.parametrize("shift", [-10, -0.5, 3, 20])
def test_shift_moves_the_edge_by_that_many_pixels(shift):
    radius = (edges.apply(DISC, Finish(shift=shift)).sum() / np.pi) ** 0.5
    assert radius - 50 == pytest.approx(shift, rel=0.1, abs=0.15)


def test_feather_softens_and_contrast_hardens():
    feathered = edges.apply(DISC, Finish(feather=8))
    assert softness(feathered) > 4000
    assert feathered.sum() == pytest.approx(DISC.sum(), rel=0.01)
    assert feathered[100, 100] == 1
    assert softness(edges.apply(feathered, Finish(contrast=80))) < 700


def test_smooth_removes_a_spike_and_leaves_the_edge_hard():
    spiked = DISC.copy()
    spiked[100, 150:170] = 1
    smoothed = edges.apply(spiked, Finish(smooth=3))
    assert smoothed[100, 155] == softness(smoothed) == 0


def test_invert():
    assert (edges.apply(DISC, Finish(invert=True)) == 1 - DISC).all()


def test_tiles_leave_no_seams(ball, monkeypatch):
    finish = Finish(smooth=2, shift=-3, feather=5, contrast=20)
    whole = edges.apply(ball.alpha, finish)
    monkeypatch.setattr(edges, "TILE", 16)
    np.testing.assert_allclose(edges.apply(ball.alpha, finish), whole, atol=2e-3)


def test_a_cutout_holds_none_of_the_old_background(ball):
    matting = Matting(ball.image, trimap=ball.trimap)
    cutout, alpha = matting.cutout(), matting.alpha()
    edge = (ball.alpha > 0.2) & (ball.alpha < 0.8)
    fringe = np.abs(cutout[..., :3] - ball.front)[edge].mean()
    assert fringe < 0.3 * np.abs(ball.image - ball.front)[edge].mean()
    assert (cutout[alpha == 1, :3] == ball.image[alpha == 1]).all()
    assert (matting.cutout(Finish(decontaminate=False))[..., :3] == ball.image).all()


def test_colours_are_cleaned_for_the_space_in_which_they_mixed(ball):
    front, back = (srgb.decode(np.uint8([[colour]])) for colour in ((240, 200, 30), (10, 20, 200)))
    image = np.float32(srgb.encode(back + ball.alpha[..., None] * (front - back)))
    edge = (ball.alpha > 0.2) & (ball.alpha < 0.8)
    right, wrong = (
        np.abs(decontaminate(image, ball.alpha, linear) - srgb.encode(front))[edge].mean()
        for linear in (True, False)
    )
    assert right < 0.5 * wrong


def test_the_images_own_alpha_is_in_the_cutout_but_not_the_matte(ball):
    matting = Matting(
        np.dstack([ball.image, np.full((240, 320), 100, np.uint8)]), trimap=ball.trimap
    )
    assert matting.alpha()[120, 160] == 1
    assert matting.cutout()[120, 160, 3] == 100
