"""The plug-in in real GIMP 3 and real Krita, with the real daemon."""

import time

import cv2
import numpy as np
import pytest

from scribblematte.daemon import control
from tests.conftest import kill_daemon, unavailable, until
from tests.editors.desktop import lacks
from tests.editors.drivers import Gimp, Krita
from tests.test_docs import blocks

pytestmark = pytest.mark.editor

KINDS = [
    *("16-bit", "linear", "float", "wide gamut", "grey", "alpha", "offset"),
    *("larger than the canvas", "selection", "selected mask", "group"),
]


@pytest.fixture(scope="module", params=[Gimp, Krita], ids=["gimp", "krita"])
def running(request, tmp_path_factory, sam_folder):
    if reason := lacks(request.param.__name__.lower()):
        unavailable(reason)
    folder, home = tmp_path_factory.mktemp("desktop"), tmp_path_factory.mktemp("data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRIBBLEMATTE_HOME", str(home))
        with request.param(folder, home, [sam_folder], SCRIBBLEMATTE_SAM=str(sam_folder)) as driver:
            yield driver
        control.stop()


@pytest.fixture
def editor(running):
    yield running
    running.dismiss()


@pytest.fixture(scope="module")
def plain(running, ball):
    """The matte of the plain document."""
    running.open(ball.image)
    running.cut(ball.strokes)
    return running.mask()


def test_apply_adds_a_mask_as_one_undo_step(editor, ball):
    editor.open(ball.image)
    before = editor.inside.summary()
    editor.cut(ball.strokes)
    assert ball.error(editor.mask()) < 0.01
    assert ((editor.mask() > 0.2) & (editor.mask() < 0.8)).sum() > 500  # the fur is soft
    editor.undo()
    until(lambda: editor.inside.summary() == before, 10)


def test_cancel_leaves_no_trace(editor, ball):
    editor.open(ball.image, "16-bit")
    before = editor.inside.summary()
    editor.open_dialog()
    editor.draw(*ball.strokes[0])
    editor.dismiss()
    assert editor.inside.summary() == before
    assert not editor.inside.modified()


def test_the_dialog_shows_a_box_that_next_moves(editor, ball):
    def box():
        red, green, blue = cv2.split(editor.desktop.screenshot(editor.dialog))
        found = cv2.boundingRect(np.uint8((red > 245) & (abs(green - 217.0) < 8) & (blue < 40)))
        return found if found[2] > 100 else None

    editor.open(ball.image)
    editor.open_dialog()
    first = until(box)
    assert first[2] == pytest.approx(editor.photo[2] / 4, abs=6)
    editor.desktop.key("n")
    until(lambda: box() not in (first, None))


def test_the_preview_is_what_apply_gives(editor, ball, plain):
    editor.open(ball.image, view="matte")
    editor.open_dialog()
    for stroke in ball.strokes:
        editor.draw(*stroke)
    editor.desktop.key("h")
    until(lambda: np.abs(editor.canvas()[..., 2] / 255 - plain).mean() < 0.008, 30)
    editor.desktop.xdotool("keydown", "o")
    until(lambda: np.abs(editor.canvas() - ball.image.astype(int)).mean() < 3, 30)
    editor.desktop.xdotool("keyup", "o")


def test_a_new_layer_shows_no_fringe_in_the_editors_own_composite(editor, ball):
    editor.open(ball.image, "over magenta", output="layer", view="layers")
    before = editor.inside.summary()
    editor.open_dialog()
    for stroke in ball.strokes:
        editor.draw(*stroke)
    until(lambda: np.abs(editor.canvas()[20, -20] - np.array([255, 0, 255])).max() < 5)
    editor.apply()
    composite, alpha = editor.pixels(editor.inside.composite()), editor.mask()
    edge = (alpha > 0.2) & (alpha < 0.8)
    assert composite[edge, 0].mean() > 215  # both sides are full of red; the old wall has none
    assert (composite[20, -20] == (255, 0, 255)).all()
    editor.undo()
    until(lambda: editor.inside.summary() == before, 10)


@pytest.mark.parametrize("output", ["replace", "add", "subtract", "intersect"])
def test_selection_outputs(editor, ball, plain, output):
    editor.open(ball.image, "selection", output=output)
    half = editor.pixels(editor.inside.selection()) / 255
    editor.cut(ball.strokes)
    expected = {
        "replace": plain,
        "add": np.maximum(half, plain),
        "subtract": (half - plain).clip(0),
        "intersect": np.minimum(half, plain),
    }
    assert np.abs(editor.pixels(editor.inside.selection()) / 255 - expected[output]).max() < 0.01
    editor.undo()
    until(lambda: (editor.pixels(editor.inside.selection()) / 255 == half).all(), 10)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_document_gives_the_same_matte_and_keeps_its_colours(
    editor, ball, plain, kind
):
    image = (
        ball.image // np.uint8([1, 2, 1]) if kind == "grey" else ball.image
    )  # or it is all one grey
    editor.open(image, kind, output="mask" if kind == "selected mask" else "layer")
    before, original = editor.inside.summary(), editor.pixels(*editor.inside.colours(False))
    editor.cut(ball.strokes)
    alpha = editor.mask()
    assert np.abs(alpha - plain).mean() < (0.02 if kind == "grey" else 0.003)
    cleaned = editor.pixels(*editor.inside.colours(True))
    solid = cv2.erode(alpha, np.ones((15, 15))) == 1
    np.testing.assert_allclose(cleaned[solid], original[solid], atol=1e-3)
    if kind == "float":
        assert cleaned.max() > 1.5
    after = editor.inside.summary()
    assert (after["layers"], after["masks"]) == (before["layers"] + 1, before["masks"] + 1)
    assert after["selected"] == before["selected"]


@pytest.mark.parametrize("kind", ["selection", "offset", "group"])
def test_a_mask_is_neither_clipped_nor_shifted(editor, ball, plain, kind):
    editor.open(ball.image, kind)
    editor.cut(ball.strokes)
    assert np.abs(editor.mask() - plain).mean() < 0.003


@pytest.mark.parametrize(("start", "output"), [("selection", "replace"), ("mask", "mask")])
def test_an_output_reads_back_as_a_start_on_an_offset_layer(editor, ball, plain, start, output):
    editor.open(ball.image, "offset", output=output)
    editor.cut(ball.strokes)
    assert np.abs(editor.pixels(editor.inside.start_from(start)) / 255 - plain).max() < 0.01


def test_work_goes_on_after_the_document_is_reopened(editor, ball):
    editor.open(ball.image, "16-bit")
    editor.cut([*ball.strokes, ("foreground", [(290, 30), (295, 60)])])
    first = editor.mask()
    editor.inside.save_and_reopen(editor.folder / "saved")
    editor.cut([("background", [(158, 100), (162, 100)])])
    second = editor.mask()
    assert first[100, 160] == 1
    assert second[100, 160] == 0
    assert second[45, 292] == second[120, 160] == 1  # only the saved strokes say so
    assert editor.inside.summary()["masks"] == 1


def test_a_daemon_killed_mid_stroke_costs_no_stroke(editor, ball, plain):
    editor.open(ball.image)
    editor.open_dialog()
    editor.draw(*ball.strokes[0])
    editor.draw(*ball.strokes[1], release=False)
    killed = kill_daemon(editor.home)
    editor.desktop.xdotool("mouseup", 1)
    time.sleep(0.2)
    editor.apply()
    assert control.status()["pid"] != killed
    assert np.abs(editor.mask() - plain).max() < 0.01


@pytest.mark.parametrize("running", [Gimp], ids=["gimp"], indirect=True)
def test_gimps_procedure_runs_in_a_script(editor, ball):
    scribbles = editor.folder / "scribbles.png"
    cv2.imwrite(scribbles, ball.scribbled()[..., ::-1])
    editor.open(ball.image, "offset")
    assert editor.inside.script(scribbles, invert=True) is None
    assert ball.error(1 - editor.mask()) < 0.01
    assert "has a mask already" in editor.inside.script(scribbles)
    editor.open(ball.image)
    assert editor.inside.example(blocks("docs/editors.md", "python")[0], scribbles) == 2  # layers
    editor.open(ball.image, "indexed")
    assert "Image > Mode > RGB" in editor.inside.script(scribbles)
