"""Choosing among SAM's masks, with a stand-in whose masks are known rectangles."""

import numpy as np
import torch

from scribblematte import devices, models
from scribblematte.labels import BACKGROUND, FOREGROUND
from scribblematte.networks.stroke_reader import POINTS
from scribblematte.propagation import holding, prompting, ranking, reading
from scribblematte.propagation.runs import runs_in
from scribblematte.propagation.sam import GRID
from scribblematte.propagation.things import Things
from tests.scenes import furry_ball
from trissl.head.fit_ranking import chosen_overlap, fit

SCREEN, MONITOR, DESK = (np.s_[edge : GRID - edge, edge : GRID - edge] for edge in (100, 80, 20))
NO_THINGS = Things([], None)


def logits_of(region):
    logits = np.full((GRID, GRID), -8, np.float32)
    logits[region] = 8
    return logits


def nested(points, previous):
    return np.stack([logits_of(r) for r in (DESK, SCREEN, MONITOR)]), np.float32([0.8, 0.9, 0.8])


def strokes(blue_row):
    labels = np.zeros((GRID, GRID), np.uint8)
    labels[128, 110:146], labels[blue_row, 110:146] = FOREGROUND, BACKGROUND
    return runs_in(labels)


def reader_of(region):
    return lambda labels: logits_of(region)


def test_the_widest_mask_that_the_blue_stroke_allows_is_chosen():
    for blue_row, region in ((90, SCREEN), (60, MONITOR), (8, DESK)):
        logits = prompting.segment(
            nested, lambda labels: 0 * logits_of(DESK), NO_THINGS, strokes(blue_row)
        )[0]
        assert ((logits > prompting.GENEROSITY) == (logits_of(region) > 0)).all()


def test_the_reader_sways_the_mask_but_a_blue_stroke_overrules_it():
    read = reader_of(DESK)
    assert prompting.segment(nested, reader_of(SCREEN), NO_THINGS, strokes(8))[0, 90, 128] < 1
    assert prompting.segment(nested, read, NO_THINGS, strokes(8))[0, 90, 128] > 2

    def obedient(points, previous):
        return nested(points, None) if previous is None else (logits_of(MONITOR)[None], None)

    assert (prompting.segment(obedient, read, NO_THINGS, strokes(60))[0, 60, 110:146] < 0).all()


def test_a_later_stroke_mends_its_own_place_and_flips_no_distant_part():
    labels, order = np.zeros((2, GRID, GRID), np.uint8)
    labels[128, 30], labels[128, 200], order[128, 200] = FOREGROUND, FOREGROUND, 1

    def fickle(labels):
        return logits_of(np.s_[:, 180:] if labels[128, 200] else np.s_[:, :60])

    logits = prompting.read_in_turn(fickle, runs_in(labels, order))
    assert (logits[128, [30, 120, 230]] > 0).tolist() == [True, False, True]


def test_every_stroke_gets_a_point_however_small_it_is():
    labels = np.zeros((GRID, GRID), np.uint8)
    labels[20:120, 30:34], labels[200, 210] = FOREGROUND, FOREGROUND
    points = reading.spread_points(labels)
    assert (210, 200, 1) in points
    assert all(labels[y, x] == FOREGROUND for x, y, label in points if label >= 0)
    assert sum(label >= 0 for *_, label in points) == POINTS[0]


def test_our_pass_through_sams_decoder_gives_the_librarys_masks(ball, sam):
    model = models.sam(devices.CPU)
    encoding, points = model.encode(ball.image), [(128, 128, True)]
    sparse, dense = model.embed(torch.tensor([points]))
    theirs, ratings, *_ = model.model.mask_decoder(
        encoding.deep,
        model.decoder.positions,
        sparse[None].to(model.dtype),
        dense.to(model.dtype),
        True,
        [encoding.fine, encoding.middle],
    )
    masks, own_ratings = model.decode(encoding, points, None)
    assert np.abs(masks - theirs[0, 0].float().numpy()).mean() < 0.1
    np.testing.assert_allclose(own_ratings, ratings[0, 0].float(), atol=0.02)


def test_the_reader_takes_the_subject_that_is_marked(sam):
    pair = furry_ball(400, 200, centres=((0.27, 0.5), (0.73, 0.5)))
    encoding = models.sam(devices.CPU).encode(pair.image)
    for column, other in ((69, 187), (187, 69)):
        labels = np.zeros((GRID, GRID), np.uint8)
        labels[115:140, column], labels[115:140, other] = FOREGROUND, BACKGROUND
        logits = models.reading(devices.CPU)(encoding, labels)
        assert logits[128, column + 12] > 0 > logits[128, other + 12]


def test_support_falls_from_what_all_readings_hold_to_what_none_does():
    support = prompting.segment(nested, reader_of(SCREEN), NO_THINGS, strokes(60))[1]
    assert (np.diff(support[[5, 50, 90, 128], 128]) > 0).all()


def test_both_ends_of_a_stroke_prompt_sam_and_a_dot_has_one_place():
    labels = np.zeros((GRID, GRID), np.uint8)
    labels[20:120, 30], labels[200, 200] = FOREGROUND, FOREGROUND
    line, dot = runs_in(labels)
    assert sorted(line.ends()) == [(30, 26, True), (30, 114, True)]
    assert dot.ends() == [dot.middle()] * 2


def test_fitting_finds_the_trait_that_marks_the_best_mask():
    traits = np.random.default_rng(0).random((200, 9, len(ranking.WEIGHTS)))
    overlaps = traits[..., 3]
    weights = fit(traits, overlaps)
    assert weights[3] > 10 * np.abs(np.delete(weights, 3)).max()
    assert chosen_overlap(traits, overlaps, weights) > 0.99 * overlaps.max(1).mean()


def test_a_detached_patch_is_dropped_unless_it_is_likely_or_marked():
    result = np.tile(np.float32(holding.SURELY[BACKGROUND]), (GRID, GRID, 1))
    labels = np.zeros((GRID, GRID), np.uint8)
    result[10:20, 10:20, 1], result[10:20, 50:60, 1], result[10:20, 90:99, 1] = 0.6, 0.1, 0.6
    labels[15, 95] = FOREGROUND
    kept = holding.without_rivals(result, labels, logits_of(SCREEN) > 0)[15, [15, 55, 95], 1] < 1
    assert kept.tolist() == [False, True, True]
