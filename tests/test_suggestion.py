"""Boxes that are fitted to a map of doubt."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblematte import Matting
from scribblematte.pixels import cropped, grown, resized
from scribblematte.propagation.sam import GRID
from scribblematte.suggestion import Suggester, disputed
from scribblematte.trimap import Belief

SIZE = (4 * GRID, 4 * GRID)
GAP, LARGE = (600, 200, 32, 32), (500, 100, 256, 256)


@pytest.fixture(scope="module")
def suggest(ball):
    chain = Matting(ball.image).suggester.chain
    chances = np.full((chain.superpixels.count, 3), 1 / 3)

    def boxes(doubt, asked=(), answered=(), size=SIZE):
        suggester, asked = Suggester(chain, size, ["entropy"]), list(asked)
        while box := suggester.most_doubted(doubt, chances, asked, answered):
            asked.append(box)
            yield box

    return boxes


def doubt_in(box):
    doubt = np.zeros((GRID, GRID), np.float32)
    cropped(doubt, tuple(value // 4 for value in box))[:] = 0.5
    return doubt


@pytest.mark.parametrize(
    "patch",
    [(600, 200, 48, 48), (100, 500, 250, 250), (300, 80, 240, 60), (900, 300, 60, 240)],
    ids=["gap", "part", "wide", "tall"],
)
def test_a_box_takes_the_place_size_and_shape_of_the_doubt(suggest, patch):
    assert next(suggest(doubt_in(patch))) == pytest.approx(patch, abs=16)


def test_a_gap_is_asked_about_in_a_large_box_that_was_answered_but_not_in_one_skipped(suggest):
    (box,) = suggest(doubt_in(GAP), [LARGE], [LARGE])
    assert cropped(doubt_in(box), (150, 50, 8, 8)).all()
    assert not list(suggest(doubt_in(GAP), [LARGE]))
    assert not list(suggest(doubt_in(GAP), [LARGE, box], [LARGE, box]))


def test_a_trace_of_doubt_is_not_worth_a_box(suggest):
    assert not list(suggest(doubt_in(LARGE) / 100))


@settings(max_examples=25)
@given(width=st.integers(1, 40) | st.integers(1, 9000), height=st.integers(1, 9000))
def test_boxes_keep_their_limits_on_an_image_of_any_shape(suggest, width, height):
    doubt = np.random.default_rng(width).random((GRID, GRID), np.float32) ** 8
    boxes = list(islice(suggest(doubt, size=(width, height)), 8))
    assert len(set(boxes)) == len(boxes)
    assert boxes or min(width, height) < 4
    for box in boxes:
        assert grown(box, 0, (width, height)) == box
        assert 0 < 16 * box[2] * box[3] <= width * height
        assert max(box[2] / width, box[3] / height) <= 0.5


def test_only_a_later_stroke_in_a_box_answers_it(ball, sam, monkeypatch):
    matting = Matting(ball.image)
    x, y, width, height = box = matting.suggest()
    monkeypatch.setattr(
        Suggester, "most_doubted", lambda *given, **_: seen.append(given[-1]) or GAP
    )
    seen = []
    matting.add_stroke("foreground", [(x + width + 20, y + height + 20)])
    matting.suggest()
    matting.add_stroke("foreground", [(x - 10, y + 9), (x + width + 10, y + 9)])
    matting.suggest()
    matting.undo()
    matting.suggest()
    assert seen == [[], [box], []]


def believed(doubt, chances=(0, 1, 0)):
    return Belief(np.full((GRID, GRID, 3), chances, np.float32), 0.85, 0, 0 * doubt, doubt)


def test_a_matte_that_parts_from_the_heads_alpha_is_doubted_unless_it_is_see_through():
    matte = doubt_in(GAP)
    assert ((disputed(believed(matte), matte) > 0) == (matte > 0)).all()
    assert not disputed(believed(matte, (0, 0, 1)), matte).any()


@pytest.mark.parametrize(("doubt", "urgent"), [(0.2, True), (0.05, False)])
def test_a_part_in_doubt_comes_before_a_disputed_detail(ball, sam, monkeypatch, doubt, urgent):
    detail = (120, 800, 48, 48)
    matting = Matting(resized(ball.image, SIZE))
    matting.add_stroke("foreground", [(500, 500)])
    monkeypatch.setattr(matting, "_belief", lambda: believed(2 * doubt * doubt_in(LARGE)))
    monkeypatch.setattr(matting, "_quick_alpha", lambda: 2 * doubt_in(detail))
    asked, wanted = doubt_in(matting.suggest()), doubt_in(LARGE if urgent else detail)
    assert np.minimum(asked, wanted).sum() > wanted.sum() / 2
    matting._semantic.study.result()
