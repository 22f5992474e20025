"""What the library accepts, and how it refuses the rest."""

import cv2
import numpy as np
import pytest

from scribblematte import Finish, InputError, Matting, matte, scribbles
from scribblematte_plugin import limits
from tests.scenes import BLUE, GREEN, RED

PAINT_PENS = (237, 28, 36), (63, 72, 204)


def jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((0, 5, 3), np.uint8), "empty"),
        (np.zeros((3, 50, 50), np.uint8), "H x W"),
        (np.full((8, 8, 3), np.nan), "NaN"),
        (np.zeros((8, 8, 3), np.int64), "uint8"),
        (np.full((8, 8, 3), 200.0), "white at 1"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000, 3)), "limit is 250 MP"),
        ("photo.png", "H x W"),
    ],
    ids=["empty", "channels first", "NaN", "int64", "float bytes", "400 MP", "a path"],
)
def test_a_bad_image_is_refused_by_its_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        Matting(image)


@pytest.mark.parametrize(
    ("stroke", "cause"),
    [
        (("fg", [(1, 1)]), "label"),
        (("foreground", []), "one or more"),
        (("foreground", [(1, 2, 3)]), "one or more"),
        (("foreground", [("a", 2)]), "list of"),
        (("foreground", [(np.nan, 2)]), "NaN"),
        (("foreground", [(1, 1)], 0), "radius"),
        (("foreground", [(900, 900), (950, 900)]), "outside the 320 x 240"),
        (("foreground", np.ones((limits.POINTS + 1, 2))), "points at most"),
    ],
)
def test_a_bad_stroke_is_refused_and_changes_nothing(ball, stroke, cause):
    matting = Matting(ball.image)
    with pytest.raises(InputError, match=cause):
        matting.add_stroke(*stroke)
    assert not matting.strokes


def test_the_number_of_strokes_is_limited(ball):
    matting = Matting(ball.image)
    matting.add_stroke("foreground", [(5, 5)])
    matting.set_strokes(matting.strokes * limits.STROKES)
    with pytest.raises(InputError, match="strokes at most"):
        matting.add_stroke("foreground", [(5, 5)])


@pytest.mark.parametrize("option", ["preset", "engine", "device", "weights"])
def test_an_unknown_option_value_is_named(ball, option):
    with pytest.raises(InputError, match="nonsense"):
        matte(ball.image, trimap=ball.trimap, **{option: "nonsense"})


@pytest.mark.parametrize("kind", ["trimap", "scribbles", "mask"])
def test_a_guide_of_another_size_is_refused(ball, kind):
    with pytest.raises(InputError, match="is 320 x 100, but the image is 320 x 240"):
        matte(ball.image, **{kind: ball.trimap[:100]})


def test_nothing_marked_as_the_subject_is_refused(ball):
    matting = Matting(ball.image, mask=np.zeros_like(ball.trimap))
    matting.add_stroke(*ball.strokes[1])
    assert not matting.preview().any()
    with pytest.raises(InputError, match="nothing is marked as the subject"):
        matting.alpha()


def test_a_finish_out_of_range_is_refused():
    with pytest.raises(InputError, match="feather must be between"):
        Finish(feather=float("nan"))


@pytest.mark.parametrize("dtype", [np.uint16, np.float16, np.float32, np.float64])
def test_each_depth_gives_the_same_matte_and_keeps_its_dtype(ball, dtype):
    image = (ball.image * (257.0 if dtype == np.uint16 else 1 / 255)).astype(dtype)
    matting = Matting(image, trimap=ball.trimap)
    assert np.abs(matting.alpha() - matte(ball.image, trimap=ball.trimap)).mean() < 1e-3
    assert matting.cutout().dtype == dtype


@pytest.mark.parametrize(
    "saved",
    [
        lambda t: np.where(t == 128, 102, t).astype(np.uint8),
        lambda t: np.dstack([t] * 3),
        lambda t: np.dstack([t, t, t, np.full_like(t, 255)]),
        lambda t: t / 255,
        lambda t: t.astype(int),
        lambda t: t.astype(np.uint16) * 257,
        lambda t: cv2.imdecode(cv2.imencode(".jpg", t)[1], 0),
    ],
    ids=["another grey", "RGB", "RGBA", "float", "int", "16-bit", "JPEG"],
)
def test_trimaps_as_people_save_them(ball, saved):
    assert (Matting(ball.image, trimap=saved(ball.trimap)).trimap() == ball.trimap).all()


@pytest.mark.parametrize(
    "saved",
    [lambda m: m, np.uint8, np.float32, lambda m: np.uint8(np.dstack([m] * 3)) * 255],
    ids=["bool", "0/1", "float", "RGB"],
)
def test_masks_as_people_save_them(ball, saved):
    mask = ball.alpha > 0.5
    expected = Matting(ball.image, np.uint8(mask) * 255).trimap()
    assert (Matting(ball.image, saved(mask)).trimap() == expected).all()


def test_ambiguous_trimaps_are_refused(ball):
    with pytest.raises(InputError, match="coloured"):
        matte(ball.image, trimap=ball.scribbled())
    with pytest.raises(InputError, match="class numbers"):
        matte(ball.image, trimap=ball.trimap // 127)


@pytest.mark.parametrize("paper", ["black", "white", "clear", "photo"])
@pytest.mark.parametrize("style", ["plain", "Paint's pens", "anti-aliased", "JPEG"])
def test_scribbles_read_alike_on_any_paper(ball, paper, style):
    photo = ball.image.copy()
    photo[200:, 200:] = RED  # a red shirt is not a stroke
    sheet = photo if paper == "photo" else np.full_like(photo, 255 * (paper == "white"))
    pens = PAINT_PENS if style == "Paint's pens" else (RED, BLUE)
    drawn = ball.scribbled(sheet, pens, cv2.LINE_AA if style == "anti-aliased" else cv2.LINE_8)
    drawn = jpeg(drawn) if style == "JPEG" else drawn
    if paper == "clear":
        drawn = np.dstack([drawn, drawn.max(2)])
    expected, found = scribbles.read(ball.scribbled(), photo), scribbles.read(drawn, photo)
    assert set(np.unique(found)) == {0, 1, 2}
    for label in (1, 2):
        assert (found[cv2.erode(np.uint8(expected == label), None) > 0] == label).all()
        assert cv2.dilate(np.uint8(expected == label), None)[found == label].all()


def test_hairline_and_green_scribbles_count(ball):
    drawn = np.zeros_like(ball.image)
    drawn[10, 10:40], drawn[20, 10:40], drawn[30, 10:40] = RED, BLUE, GREEN
    assert np.bincount(scribbles.read(drawn, ball.image).ravel())[1:].tolist() == [30, 30, 30]


def test_scribbles_in_another_colour_or_on_another_photo_are_refused(ball):
    with pytest.raises(InputError, match=r"\(255, 255, 0\)"):
        scribbles.read(ball.scribbled(pens=(RED, (255, 255, 0))), ball.image)
    with pytest.raises(InputError, match="a copy of this photo"):
        scribbles.read(ball.scribbled(ball.image[..., [0, 0, 1]].copy()), ball.image)
