"""Strokes to alpha, through the public API, with SAM and without."""

import logging
import socket
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblematte import Cancelled, Matting, matte, matting, models
from tests.scenes import furry_ball

PAIR = furry_ball(400, 200, centres=((0.27, 0.5), (0.73, 0.5)))


@pytest.fixture(params=["SAM", "no SAM", "paper"])
def options(request):
    if request.param == "SAM":
        request.getfixturevalue("sam")
    return {"preset": "paper" if request.param == "paper" else "default"}


def stroked(scene, **options):
    result = Matting(scene.image, **options)
    for stroke in scene.strokes:
        result.add_stroke(*stroke)
    return result


def test_two_strokes_cut_the_subject_out(ball, options):
    result = stroked(ball, **options)
    alpha, trimap = result.alpha(), result.trimap()
    assert (alpha.dtype, trimap.dtype) == (np.float32, np.uint8)
    assert ball.error(alpha) < 0.025
    assert set(np.unique(trimap)) == {0, 128, 255}
    assert not (cv2.dilate(np.uint8(trimap == 255), None) & (trimap == 0)).any()
    assert result.preview(100).shape == (75, 100)


def test_foreground_strokes_alone_work(ball, options):
    result = Matting(ball.image, **options)
    result.add_stroke(*ball.strokes[0])
    assert ball.error(result.alpha()) < 0.02


def test_the_same_strokes_give_the_same_matte_whatever_came_between(ball, options):
    busy = Matting(ball.image, **options)
    for stroke in [*ball.strokes, ("background", [(160, 90)])]:
        busy.add_stroke(*stroke)
        busy.preview()
        busy.suggest()
    busy.alpha()[:] = 0
    assert busy.undo()
    assert (busy.alpha() == stroked(ball, **options).alpha()).all()
    assert busy.redo()
    assert not busy.redo()
    assert busy.alpha()[90, 160] == 0


def test_strokes_are_obeyed_and_the_later_wins(ball, options):
    result = stroked(ball, **options)
    result.add_stroke("foreground", [(280, 20), (300, 20)])
    result.add_stroke("background", [(300, 10), (300, 30)])
    result.add_stroke("unknown", [(160, 90)])
    assert result.alpha()[20, [282, 300]].tolist() == [1, 0]
    assert result.trimap()[90, 160] == 128
    result.erase([(270, 20), (310, 20)], radius=20)
    assert result.alpha()[20, 282] == 0


def test_a_tiny_stroke_on_a_large_image_counts():
    scene = furry_ball(3000, 2000)
    result = stroked(scene)
    result.add_stroke("background", [(1500, 700)], radius=1)
    assert result.trimap()[700, 1500] == 0


def test_strokes_choose_among_subjects_and_a_correction_stays_local(options):
    result = Matting(PAIR.image, **options)
    result.add_stroke("background", [(200, 10), (200, 190)])
    result.add_stroke("foreground", [(95, 90), (120, 110)])
    result.add_stroke("foreground", [(280, 90), (305, 110)])
    both = result.alpha()
    assert PAIR.error(both) < 0.04
    result.undo()
    result.add_stroke("background", [(280, 90), (305, 110)])
    assert result.alpha()[:, 200:].mean() < 0.02
    assert np.abs(result.alpha() - both)[:, :200].mean() < 0.01


def test_a_rough_mask_is_refined_and_strokes_correct_it(options):
    rough = cv2.blur(PAIR.alpha, (15, 15)) > 0.4
    result = Matting(PAIR.image, mask=rough, **options)
    assert PAIR.error(result.alpha()) < 0.7 * PAIR.error(rough)
    result.add_stroke("background", [(260, 70), (325, 70), (325, 130), (260, 130)])
    assert result.alpha()[100, [108, 292]].round().tolist() == [1, 0]


def test_a_mask_that_cuts_through_an_object_is_kept(ball, options):
    half = (ball.alpha > 0.5) & (np.arange(320) < 160)
    assert matte(ball.image, mask=half, **options)[120, [125, 200]].tolist() == [1, 0]


def test_suggestions_are_small_never_repeat_and_end(ball, options):
    result = stroked(ball, **options)
    boxes = list(islice(iter(result.suggest, None), 100))
    assert len(set(boxes)) == len(boxes) < 100
    for x, y, width, height in [*boxes, Matting(ball.image, **options).suggest()]:
        assert 0 < width * height <= 80 * 60
        assert 0 <= x <= 320 - width
        assert 0 <= y <= 240 - height


def test_the_first_suggestion_is_on_the_edge_and_needs_no_sam(ball, sam, monkeypatch):
    monkeypatch.setattr(models, "sam", None)
    x, y, width, height = Matting(ball.image).suggest()
    assert 0.05 < ball.alpha[y : y + height, x : x + width].mean() < 0.95


def test_the_lack_of_sam_is_said_once(ball, caplog):
    matting._say_once.cache_clear()
    with caplog.at_level(logging.WARNING):
        stroked(ball), stroked(ball)
    assert caplog.text.count("scribblematte fetch-model") == 1


def test_ordinary_use_makes_no_network_request(ball, sam, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda *target: attempts.append(target))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *target: attempts.append(target))
    models.unload()
    assert ball.error(matte(ball.image, scribbles=ball.scribbled())) < 0.01
    assert not attempts


def test_cancelled_work_can_be_done_again(ball):
    def cancel(stage, share):
        raise Cancelled

    result = stroked(ball, progress=cancel)
    with pytest.raises(Cancelled):
        result.alpha()
    result.progress = lambda stage, share: None
    assert (result.alpha() == stroked(ball).alpha()).all()


points = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=4)
labels = st.sampled_from(["foreground", "background", "unknown", "erase"])


@settings(max_examples=8)
@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([1, 2, 3, 4]),
    st.booleans(),
    st.lists(st.tuples(labels, points), max_size=3),
)
def test_invariants_hold_for_any_small_image(options, width, height, channels, flat, strokes):
    image = np.random.default_rng(0).integers(
        0, 1 if flat else 256, (height, width, channels), np.uint8
    )
    result = Matting(image, **options)
    for label, path in [*strokes, ("foreground", [(0, 0)])]:
        result.add_stroke(label, np.multiply(path, (width - 1, height - 1)), radius=1)
    alpha, trimap = result.alpha(), result.trimap()
    assert alpha.shape == trimap.shape == result.preview().shape == (height, width)
    assert alpha.min() >= 0
    assert alpha.max() == alpha[0, 0] == 1
    assert (alpha[trimap != 128] * 255 == trimap[trimap != 128]).all()
    assert result.cutout().shape == (height, width, 4)
    box = result.suggest()
    assert box is None or box[2] * box[3] * 16 <= width * height
