"""The dialog's behaviour, with the real daemon and no toolkit."""

import json
from dataclasses import replace

import numpy as np
import pytest

from scribblematte_plugin import drawing, form
from scribblematte_plugin.controller import LEFT, MIDDLE, Controller
from scribblematte_plugin.settings import CHOICES
from tests.conftest import until
from tests.documents import MemoryDocument
from tests.scenes import as_pixels


class Dialog(Controller):
    def draw(self, label, points):
        self.act(label)
        path = [self.viewport.to_canvas(*point) for point in points]
        self.press(*path[0], LEFT)
        for point in path[1:]:
            self.move(*point)
        self.release(*path[-1])

    def wait(self, condition):
        until(lambda: (self.tick(), condition())[1])

    def shown(self):
        self.wait(lambda: self.settled)
        frame = self.drawing().frame
        return np.frombuffer(frame.data, np.uint8).reshape(frame.height, frame.width, 4)[..., 2::-1]

    def finish(self):
        self.act("apply")
        self.wait(lambda: self.applied)
        return np.frombuffer(self.document.alpha.data, np.uint8).reshape(240, 320)


@pytest.fixture
def opened(launcher, ball):
    def open_dialog(document=None, strokes=(), launcher=launcher):
        dialogs.append(Dialog(document or MemoryDocument(as_pixels(ball.image)), launcher))
        dialogs[-1].resize(664, 504, 1)
        for stroke in strokes:
            dialogs[-1].draw(*stroke)
        return dialogs[-1]

    dialogs = []
    (launcher.home / "dialog.json").unlink(missing_ok=True)
    yield open_dialog
    for dialog in dialogs:
        dialog.close()


def test_it_opens_on_the_photo_with_a_box_and_says_what_to_do(opened, ball):
    dialog = opened()
    assert (dialog.shown() == ball.image).all()
    dialog.wait(lambda: dialog.box)
    assert (dialog.hint, dialog.enabled("apply")) == (form.FIRST_HINT, False)
    assert "fetch-model" in dialog.notice
    first = dialog.box
    dialog.key("n", down=True)
    dialog.wait(lambda: dialog.box != first)


def test_zoomed_in_it_shows_the_very_pixels_that_apply_gives(opened, ball):
    dialog = opened(strokes=ball.strokes)
    for name, value in {"view": "matte", "feather": 2, "shift": -1}.items():
        dialog.set(name, value)
    before = dialog.viewport.to_image(200, 250)
    dialog.scroll(200, 250, 5)
    assert dialog.viewport.to_image(200, 250) == pytest.approx(before)
    dialog.press(300, 300, MIDDLE)
    dialog.release(330, 300)
    (x, y, width, height), _ = dialog.viewport.visible()
    assert width < 120
    assert (dialog.shown()[..., 0] == dialog.finish()[y : y + height, x : x + width]).all()


def test_each_view_differs_and_a_held_key_shows_the_original(opened, ball):
    dialog, views = opened(strokes=ball.strokes), {}
    for view in CHOICES["view"]:
        dialog.set("view", view)
        views[view] = dialog.shown()
    assert len({picture.tobytes() for picture in views.values()}) == len(views)
    assert [views[name][5, 5, 0] for name in ("black", "white", "matte")] == [0, 255, 0]
    dialog.key("o", down=True)
    assert (dialog.shown() == ball.image).all()
    assert not dialog.drawing().ink


def test_the_preview_is_decontaminated_only_if_the_output_will_be(opened, ball):
    dialog, edge = opened(strokes=ball.strokes), (ball.alpha > 0.4) & (ball.alpha < 0.6)
    dialog.set("view", "black")
    with_mask = dialog.shown()
    dialog.set("output", "layer")
    assert dialog.shown()[edge, 2].mean() < 0.75 * with_mask[edge, 2].mean()
    dialog.set("decontaminate", False)
    assert (dialog.shown() == with_mask).all()


def test_fast_strokes_are_all_kept_and_pictures_never_go_back(opened, ball):
    dialog, counts = opened(strokes=ball.strokes), []
    for x in range(20, 300, 10):
        dialog.draw("foreground", [(x, 10)])
        dialog.tick()
    dialog.wait(
        lambda: (
            (dialog.frame and counts.append(len(dialog.frame.wish.work.strokes))) or dialog.settled
        )
    )
    assert counts == sorted(counts)
    assert (dialog.finish()[10, 20:300:10] == 255).all()


def test_undo_redo_and_the_eraser(opened, ball):
    dialog = opened(strokes=[*ball.strokes, ("background", [(160, 90)])])
    dialog.set("view", "matte")
    values = [dialog.shown()[90, 160, 0]]
    for shift in (False, True):
        dialog.key("z", down=True, ctrl=True, shift=shift)
        values.append(dialog.shown()[90, 160, 0])
    dialog.key("]", down=True)
    dialog.draw("erase", [(160, 90)])
    assert [*values, dialog.finish()[90, 160]] == [0, 255, 0, 255]


def test_a_start_from_the_selection_is_saved_with_the_finish(opened, ball):
    document = MemoryDocument(as_pixels(ball.image), as_pixels(np.uint8(ball.alpha > 0.5) * 255))
    dialog = opened(document)
    dialog.set("start", "mask")
    assert (dialog.settings.start, dialog.hint) == ("nothing", "There is no mask to start from.")
    dialog.set("start", "selection")
    dialog.set("invert", True)
    first = dialog.finish()
    assert ball.error(1 - first / 255) < 0.015
    document._selection = None
    assert (opened(document).finish() == first).all()


def test_a_mask_of_the_users_own_is_replaced_only_on_request(opened, ball):
    dialog = opened(MemoryDocument(as_pixels(ball.image), mask=as_pixels(ball.trimap)))
    assert dialog.settings.output == "layer"
    assert dialog.choices("output")["mask"].startswith("Replace")


def test_work_from_a_newer_release_is_reported_and_kept(opened, ball):
    document = MemoryDocument(as_pixels(ball.image))
    document.work = stored = json.dumps({"format": 2}).encode()
    assert "newer release" in opened(document).hint
    opened(document, ball.strokes).finish()
    assert document.work == stored


def test_settings_are_remembered_but_not_one_images_finish(opened):
    dialog = opened()
    for name, value in {"view": "white", "engine": "knn", "feather": 9}.items():
        dialog.set(name, value)
    dialog.close()
    settings = opened().settings
    assert (settings.view, settings.engine, settings.feather) == ("white", "knn", 0)


def test_applying_can_be_cancelled(opened, ball):
    dialog = opened(strokes=ball.strokes)
    dialog.act("apply")
    dialog.tick()
    assert dialog.stop_applying()
    dialog.shown()
    assert dialog.document.alpha is None
    assert dialog.unsaved


def test_a_missing_backend_is_reported_and_drawing_goes_on(opened, ball, launcher, tmp_path):
    dialog = opened(launcher=replace(launcher, python=str(tmp_path / "gone"), home=tmp_path))
    dialog.wait(lambda: "install.py" in dialog.hint)
    dialog.draw(*ball.strokes[0])
    assert dialog.drawing().ink


def test_the_pens_differ_in_more_than_colour():
    assert len({dashes for _, _, dashes in drawing.PENS.values()}) == 3
