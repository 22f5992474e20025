"""Trimap to alpha: every engine, large images, weights files and GPU faults."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymatting
import pytest
import safetensors.torch
import torch

from scribblematte import InputError, cores, devices, matte, models
from scribblematte.engines import NAMES, classical, network
from scribblematte.networks import compact, store
from scribblematte.networks.compact import Compact
from tests.scenes import furry_ball


@pytest.mark.parametrize("engine", NAMES)
def test_an_engine_recovers_fur_and_keeps_known_pixels(ball, engine, capfd):
    trimap = ball.trimap
    alpha = matte(ball.image, trimap=trimap, engine=engine)
    assert np.abs(alpha - ball.alpha)[trimap == 128].mean() < 0.06
    assert (alpha[trimap != 128] * 255 == trimap[trimap != 128]).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("engine", NAMES)
def test_a_trimap_with_no_sure_foreground_is_valid(ball, engine):
    alpha = matte(ball.image, trimap=np.minimum(ball.trimap, 128), engine=engine)
    assert alpha[ball.alpha == 1].mean() > 0.6
    assert alpha[ball.alpha == 0].mean() < 0.02


@pytest.mark.parametrize("engine", NAMES)
@pytest.mark.parametrize("value", [0, 128, 255])
def test_a_flat_image_and_trimap_give_a_finite_matte(engine, value):
    alpha = matte(
        np.zeros((9, 40, 3), np.uint8), trimap=np.full((9, 40), value, np.uint8), engine=engine
    )
    assert ((alpha >= 0) & (alpha <= 1)).all()
    assert value == 128 or (alpha * 255 == value).all()


def test_closed_form_agrees_with_pymattings_own_solver(ball):
    theirs = pymatting.estimate_alpha_cf(ball.image / 255, ball.trimap / 255)
    assert np.abs(matte(ball.image, trimap=ball.trimap, engine="closed-form") - theirs).max() < 0.01


@pytest.mark.parametrize(
    ("module", "engine", "bound"), [(network, "network", 2), (classical, "closed-form", 1.3)]
)
def test_tiles_come_near_the_whole_images_matte_with_no_seams(module, engine, bound, monkeypatch):
    scene = furry_ball(900, 700)
    whole = matte(scene.image, trimap=scene.trimap, engine=engine)
    monkeypatch.setattr(module, "WHOLE_PIXELS", 60_000)
    monkeypatch.setattr(module, "FIRST_PIXELS", 60_000, raising=False)
    tiled = matte(scene.image, trimap=scene.trimap, engine=engine)
    assert (tiled != whole).any()
    assert scene.error(tiled) < bound * scene.error(whole)
    monkeypatch.setattr(Compact, "TILE", (384, 16))
    monkeypatch.setattr(classical, "TILE", 200)
    seams_elsewhere = matte(scene.image, trimap=scene.trimap, engine=engine)
    assert 0 < np.quantile(np.abs(tiled - seams_elsewhere)[scene.trimap == 128], 0.99) < 0.08


def test_redrawing_the_outline_on_tiles_recovers_strands(monkeypatch):
    scene = furry_ball(900, 700)
    monkeypatch.setattr(network, "WHOLE_PIXELS", 60_000)
    monkeypatch.setattr(network, "FIRST_PIXELS", 60_000)
    redrawn = scene.error(matte(scene.image, trimap=scene.trimap))
    monkeypatch.setattr(compact, "REDRAW_ZOOM", 99)
    assert redrawn < 0.9 * scene.error(matte(scene.image, trimap=scene.trimap))


@pytest.mark.parametrize("name", ["matting", "trimap-head"])
def test_no_shipped_layer_was_left_untrained(name):
    """Weight decay withers a kernel that gets no gradient."""
    shipped = store.load(store.SHIPPED / f"{name}.safetensors", torch.nn.Module)
    for key, weight in shipped.state_dict().items():
        if weight.ndim == 4:
            least = 0.2 if len(weight) >= 16 else 0.02  # an output layer starts at zero
            assert weight.flatten(1).norm(dim=1).mean() > least, key


def test_folding_batch_norms_keeps_the_result(ball):
    plain = store.load(store.SHIPPED / "matting.safetensors", Compact)
    alpha = network.NetworkEngine(plain)(ball.image, ball.trimap)
    assert np.abs(alpha - matte(ball.image, trimap=ball.trimap, device="cpu")).mean() < 1e-3


def test_a_batch_that_runs_out_of_memory_is_retried_smaller(monkeypatch):
    scene, tile, sizes = furry_ball(900, 700), Compact.tile, []
    monkeypatch.setattr(network, "WHOLE_PIXELS", 60_000)
    monkeypatch.setattr(network, "FIRST_PIXELS", 60_000, raising=False)
    expected = matte(scene.image, trimap=scene.trimap)

    def cramped(self, image, *rest):
        sizes.append(len(image))
        if len(image) > 1:
            raise torch.OutOfMemoryError
        return tile(self, image, *rest)

    monkeypatch.setattr(Compact, "tile", cramped)
    np.testing.assert_allclose(matte(scene.image, trimap=scene.trimap), expected, atol=0.02)
    assert sizes[0] > sizes[-1] == 1


def test_tiles_give_the_same_matte_on_any_number_of_cores(monkeypatch):
    scene, threads = furry_ball(900, 700), torch.get_num_threads()
    monkeypatch.setattr(network, "WHOLE_PIXELS", 60_000)
    monkeypatch.setattr(cores, "MOST", 1)
    alone = matte(scene.image, trimap=scene.trimap)
    monkeypatch.setattr(cores, "MOST", 3)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 3)
        np.testing.assert_allclose(matte(scene.image, trimap=scene.trimap), alone, atol=0.02)
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


@pytest.mark.parametrize("wide", [False, True])
def test_a_whole_picture_gives_the_same_matte_on_one_thread_as_on_two(ball, wide):
    trimap, threads, mattes = ball.trimap.copy(), torch.get_num_threads(), []
    if wide:
        trimap[10:-10, 10:-10] = 128
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            mattes.append(matte(ball.image, trimap=trimap))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(*mattes, atol=1e-3)


def test_a_failing_gpu_gives_the_cpus_matte(ball, sam, monkeypatch, caplog):
    expected = matte(ball.image, scribbles=ball.scribbled(), device="cpu")

    def failing(load):
        def on_device(*arguments):
            if arguments[-1].type == "cuda":
                raise RuntimeError("CUDA error: unspecified launch failure")
            return load(*arguments)

        return on_device

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("matting", "head", "reading", "sam", "detector"):
        monkeypatch.setattr(models, name, failing(getattr(models, name)))
    assert (matte(ball.image, scribbles=ball.scribbled()) == expected).all()
    assert "the CPU takes over" in caplog.text


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_the_fastest_device_is_chosen(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.choose().type == chosen


def test_a_pickle_is_refused_without_being_run(ball, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Trap(), tmp_path / "w.safetensors")
    with pytest.raises(InputError, match="not a weights file"):
        matte(ball.image, trimap=ball.trimap, weights=tmp_path / "w.safetensors")
    assert not (tmp_path / "ran").exists()


def test_newer_weights_and_the_wrong_network_are_named(ball, tmp_path):
    header = {"scribblematte": json.dumps({"format": 2})}
    safetensors.torch.save_file({}, tmp_path / "w.safetensors", header)
    with pytest.raises(InputError, match="newer release"):
        matte(ball.image, trimap=ball.trimap, weights=tmp_path / "w.safetensors")
    with pytest.raises(InputError, match="holds a trimap-head"):
        matte(ball.image, trimap=ball.trimap, weights=store.SHIPPED / "trimap-head.safetensors")
