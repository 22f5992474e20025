"""Whole things: the detector, and which of its finds a stroke picks."""

import shutil

import numpy as np
import pytest
import skimage.data

from scribblematte import InputError, devices, matte, models, pretrained
from scribblematte.labels import BACKGROUND, FOREGROUND
from scribblematte.propagation import holding, prompting, things
from scribblematte.propagation.detector import Detection
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import GRID
from tests.test_prompting import SCREEN, logits_of, reader_of

SOFA, CUSHION, DOG = (20, 90, 240, 200), (96, 96, 160, 160), (20, 10, 80, 70)


def filled(corners):
    left, top, right, bottom = map(int, corners)
    return logits_of(np.s_[top:bottom, left:right])


def among(*boxes, cut_out=filled):
    return things.Things([Detection("", 0.9, np.divide(box, GRID)) for box in boxes], cut_out)


def drawn(*strokes):
    labels, order = np.zeros((2, GRID, GRID), np.uint8)
    for time, (label, cells) in enumerate(strokes):
        labels[cells], order[cells] = label, time
    return runs_in(labels, order)


def picked(found, *strokes):
    masks = found.picked(logits_of(SCREEN) > 0, drawn(*strokes))
    return [next(box for box in (SOFA, CUSHION, DOG) if (filled(box) == m).all()) for m in masks]


RED, BLUE = (FOREGROUND, np.s_[128, 110:146]), (BACKGROUND, np.s_[180, 30:60])


def test_a_stroke_on_a_part_takes_the_whole_thing_and_no_other():
    def decode(points, previous):
        return np.stack([logits_of(SCREEN)] * 3), np.ones(3)

    logits = prompting.segment(decode, reader_of(SCREEN), among(SOFA, DOG), drawn(RED))[0]
    assert ((logits > 0) == (filled(SOFA) > 0)).all()


HAT, BOARD, BAG = np.s_[70:96, 110:140], np.s_[160:190, 96:160], np.s_[110:140, 60:96]


def with_neighbours(*strokes):
    """Both readers hold the hat. Only the stroke reader holds the board and the bag."""

    def decode(points, previous):
        return np.stack([np.maximum(filled(CUSHION), logits_of(HAT))] * 3), np.ones(3)

    read = np.max([filled(CUSHION), *map(logits_of, (HAT, BOARD, BAG))], 0)
    logits = prompting.segment(decode, lambda labels: read, among(CUSHION), drawn(*strokes))[0]
    return [bool((logits[part] > 0).mean() > 0.5) for part in (HAT, BOARD, BAG)]


def test_beside_a_picked_thing_only_what_every_reading_holds_is_kept():
    assert with_neighbours(RED) == [True, False, False]


def test_a_stroke_on_one_neighbour_of_a_thing_brings_in_no_other():
    assert with_neighbours(RED, (FOREGROUND, np.s_[125, 66:80])) == [True, False, True]


def test_of_nested_things_the_one_most_like_the_subject_is_picked():
    assert picked(among(SOFA, CUSHION), RED) == picked(among(CUSHION, SOFA), RED) == [CUSHION]


def test_a_stroke_across_two_things_picks_both():
    assert sorted(picked(among(SOFA, DOG), (FOREGROUND, np.s_[30:130, 50]))) == [DOG, SOFA]


def test_a_stroke_that_ends_on_a_second_thing_picks_it_but_a_slip_of_the_hand_does_not():
    assert sorted(picked(among(SOFA, DOG), (FOREGROUND, np.s_[12:105, 50]))) == [DOG, SOFA]
    assert picked(among(SOFA, DOG), (FOREGROUND, np.s_[12:94, 50])) == [DOG]


def test_an_earlier_blue_stroke_rules_a_thing_out_but_a_later_one_only_corrects_it():
    assert picked(among(SOFA), BLUE, RED) == []
    assert picked(among(SOFA), RED, BLUE) == [SOFA]


def test_sam_cuts_out_only_a_few_boxes_and_only_under_a_stroke():
    asked = []
    found = among(DOG, *[SOFA] * 30, cut_out=lambda box: asked.append(tuple(box)) or filled(box))
    picked(found, RED)
    assert asked == [SOFA] * things.MOST


NO_GLASS = among().glassware()


def test_the_head_cannot_drop_part_of_a_picked_thing_unless_a_blue_stroke_is_on_it():
    result = np.tile(np.float32([1e-3, 0.999, 0, 1e-3, 0]), (GRID, GRID, 1))
    labels = np.zeros((GRID, GRID), np.uint8)
    labels[40, 50] = BACKGROUND
    held = holding.to_things(result, labels, np.maximum(filled(SOFA), filled(DOG)), NO_GLASS)
    assert held[[150, 20, 230], 50, 0].round(2).tolist() == [1, 0, 0]


def test_a_part_that_stays_background_in_a_picked_thing_leaves_no_ghost():
    result = np.tile(np.float32([1e-12, 1, 1e-12, 0.01, 0]), (GRID, GRID, 1))
    held = holding.to_things(result, np.zeros((GRID, GRID), np.uint8), filled(SOFA), NO_GLASS)
    assert held[..., BACKGROUND - 1].min() > holding.THRESHOLD
    assert held[..., 3].max() < 0.05


@pytest.mark.parametrize(
    ("name", "box", "solid"),
    [("couch", SOFA, True), ("wine glass", SOFA, False), ("boat", (20, 148, 240, 153), False)],
)
def test_a_part_that_the_head_dropped_comes_back_solid_unless_it_is_glass_or_thin(name, box, solid):
    result = np.tile(np.float32([1e-5, 0.999, 1e-3, 0, 0]), (GRID, GRID, 1))
    glassware = things.Things([Detection(name, 0.9, np.divide(box, GRID))], filled).glassware()
    held = holding.to_things(result, np.zeros((GRID, GRID), np.uint8), filled(box), glassware)
    front, _, unknown, alpha, _ = held[150, 50]
    assert (front, unknown, alpha) == pytest.approx((1, 0, 1) if solid else (0, 1, 0.5), abs=0.03)


def test_the_detector_names_a_cat_and_a_person(sam):
    for photo, name in ((skimage.data.chelsea(), "cat"), (skimage.data.astronaut(), "person")):
        assert name in [found.name for found in models.detector(devices.CPU)(photo)]


def test_sam_works_without_the_detector_and_a_damaged_one_is_named(
    ball, sam_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("SCRIBBLEMATTE_SAM", str(tmp_path))
    pretrained.SAM.fetch(sam_folder)
    assert ball.error(matte(ball.image, scribbles=ball.scribbled())) < 0.01
    shutil.copytree(sam_folder / pretrained.DETR.subfolder, pretrained.DETR.folder())
    (pretrained.DETR.folder() / "model.safetensors").write_text("cut short")
    with pytest.raises(InputError, match=r"DETR .* is damaged"):
        matte(ball.image, scribbles=ball.scribbled())
