"""The stages of Smart Scribbles, against values worked out another way."""

from dataclasses import replace

import numpy as np
import pytest

from scribblematte import Matting
from scribblematte.presets import PRESETS, TERMS
from scribblematte.progress import silent
from scribblematte.propagation import patch_cnn, superpixels
from scribblematte.propagation.markov import GENTLE, Chain, one_hot
from scribblematte.suggestion import Suggester


@pytest.fixture(scope="module")
def chain(ball):
    return Chain(superpixels.find(ball.image))


def test_markov_equals_the_absorbing_chains_fundamental_matrix(chain):
    marks = np.zeros(chain.superpixels.count, int)
    marks[np.random.default_rng(0).choice(len(marks), 60, replace=False)] = [1, 2, 3] * 20
    free, steps = marks == 0, chain.affinities(GENTLE).toarray()
    steps /= steps.sum(1, keepdims=True)
    fundamental = np.linalg.inv(np.eye(free.sum()) - steps[free][:, free])
    expected = fundamental @ steps[free][:, ~free] @ one_hot(marks[~free])
    np.testing.assert_allclose(chain.absorb(marks)[free], expected, atol=1e-3)


def test_similarity_is_one_for_itself_and_low_across_the_edge(chain):
    ball, ball_too, wall = chain.superpixels.index[[120, 110, 10], [160, 150, 10]]
    same, near, far = chain.features.similarity(np.array(ball), np.array([ball, ball_too, wall]))
    assert same == pytest.approx(1)
    assert near > 0.6 > 0.35 > far


@pytest.mark.parametrize("term", ["diversity", "edges"])
def test_a_term_alone_points_at_the_only_busy_region(term):
    image = np.full((160, 160, 3), 90, np.uint8)
    image[50:70, 90:110] = (250, 20, 20)
    chain = Chain(superpixels.find(image))
    chances = np.full((chain.superpixels.count, 3), 1 / 3)
    assert Suggester(chain, (160, 160), [term]).ranked(chances, [])[0] == (80, 40, 40, 40)
    assert Suggester(chain, (160, 160), ["similarity"]).ranked(chances, [])[-1] == (80, 40, 40, 40)


def test_entropy_points_where_the_labels_are_in_doubt(chain):
    chances = one_hot(np.ones(chain.superpixels.count))
    chances[(chain.superpixels.centres() > 0.75).all(1)] = 1 / 3
    assert Suggester(chain, (320, 240), ["entropy"]).ranked(chances, [])[0] == (240, 180, 80, 60)


def test_the_cnn_labels_superpixels_that_it_was_not_trained_on(ball, chain):
    share = chain.superpixels.means(ball.alpha)[:, 0]
    left = chain.superpixels.centres()[:, 0] < 0.5
    learned = patch_cnn.propagate(
        chain.superpixels, np.stack([share, 1 - share], 1) * left[:, None], silent
    )
    clear = ~left & (np.abs(share - 0.5) > 0.45)
    assert (learned[clear, 0].round() == share[clear].round()).mean() > 0.95


def test_each_switch_changes_the_result(ball):
    def result(**switches):
        matting = Matting(ball.image, preset=replace(PRESETS["paper"], **switches))
        for stroke in ball.strokes:
            matting.add_stroke(*stroke)
        return matting.trimap().tobytes(), tuple(iter(matting.suggest, None))

    ablations = [{"terms": tuple(set(TERMS) - {term})} for term in TERMS]
    assert len({result(**s) for s in [{}, {"markov": False}, {"cnn": False}, *ablations]}) == 7
