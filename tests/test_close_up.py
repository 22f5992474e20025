"""The second look at a small subject in a large photo."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scribblematte import Cancelled, Matting
from scribblematte.labels import BACKGROUND, FOREGROUND, UNKNOWN
from scribblematte.pixels import cropped, grown
from scribblematte.presets import PRESETS
from scribblematte.propagation import close_up, holding
from scribblematte.propagation.sam import GRID, Sam
from scribblematte.trimap import Belief
from tests.scenes import furry_ball

SPECK = furry_ball(3000, 2000, centres=((0.8, 0.3),), radius=0.08)
UNMARKED = np.zeros((GRID, GRID), np.uint8)


def belief_in(box):
    alpha = np.zeros((GRID, GRID), np.float32)
    cropped(alpha, box)[:] = 1
    return Belief(np.dstack([alpha, 1 - alpha, 0 * alpha]), 0.85, 0, alpha)


def stroked(**options):
    result = Matting(SPECK.image, **options)
    result.add_stroke("foreground", [(2350, 560), (2450, 640)])
    return result


cells, sides = st.integers(0, GRID - 1), st.integers(1, 20_000)


@given(st.tuples(cells, cells, cells, cells), st.tuples(sides, sides))
def test_a_frame_is_in_the_image_and_holds_the_subject(cells, size):
    x, y, width, height = grown(cells, 1, (GRID, GRID))
    if box := close_up.frame(belief_in((x, y, width, height)), UNMARKED, size):
        assert grown(box, 0, size) == box
        assert (np.array(box[:2]) <= np.multiply((x, y), size) / GRID).all()
        assert (np.add(box[:2], box[2:]) >= np.multiply((x + width, y + height), size) / GRID).all()


def test_only_a_small_subject_in_a_large_photo_is_framed():
    small, large = belief_in((100, 100, 40, 40)), belief_in((20, 20, 210, 210))
    assert close_up.frame(small, UNMARKED, (4000, 3000))
    assert not close_up.frame(small, UNMARKED, (800, 600))
    assert not close_up.frame(large, UNMARKED, (4000, 3000))


def test_a_narrow_limb_is_traced_and_a_plain_edge_is_not_green():
    alpha = np.maximum(belief_in((60, 40, 120, 100)).alpha, belief_in((100, 140, 9, 90)).alpha)
    edge = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, None)
    lines = close_up.traced(np.dstack([alpha - alpha * edge, 1 - alpha, edge]), alpha, 2)
    assert FOREGROUND in lines[200]
    assert UNKNOWN not in lines
    assert set(alpha[lines == FOREGROUND]) == {1}
    assert set(alpha[lines == BACKGROUND]) == {0}


def test_a_haze_may_clear_but_not_thicken():
    first = np.tile(np.float32([0, 0.7, 0.3, 0.2]), (GRID, GRID, 1))
    second = np.tile(np.float32(holding.SURELY[BACKGROUND]), (GRID, GRID, 1))
    second[:100] = holding.SURELY[FOREGROUND]
    held = holding.to_first_look(second, UNMARKED, first, 2)
    assert held[[50, 200], 50, 3] == pytest.approx([0.2, 0])


@pytest.mark.parametrize(
    "cut",
    [stroked, partial(Matting, SPECK.image, SPECK.alpha > 0.5)],
    ids=["strokes", "mask"],
)
def test_a_small_subject_gets_a_better_edge(sam, cut):
    afar = cut(preset=replace(PRESETS["default"], close_up=False))
    assert SPECK.error(cut().alpha()) < 0.9 * SPECK.error(afar.alpha())


def test_previews_never_encode_and_corrections_reuse_the_close_up(sam, monkeypatch):
    encoded, encode = [], Sam.encode
    monkeypatch.setattr(Sam, "encode", lambda *given: encoded.append(1) or encode(*given))
    result = stroked()
    result.suggest(), result.preview(), result.trimap(512)
    assert len(encoded) == 1
    first = result.alpha()
    result.add_stroke("background", [(2400, 520)], radius=2)
    assert result.alpha()[[520, 600], 2400].tolist() == [0, 1]
    result.undo()
    assert (result.alpha() == first).all()
    assert len(encoded) == 2


def test_a_close_up_can_be_cancelled(sam):
    def cancel(stage, share):
        raise Cancelled

    result = stroked()
    result.suggest()
    result.progress = cancel
    with pytest.raises(Cancelled):
        result.trimap()
    result.progress = lambda stage, share: None
    assert (result.trimap() == stroked().trimap()).all()
