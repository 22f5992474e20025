"""Convolutions on bytes, against the same in floats."""

import numpy as np
import pytest
import torch

from scribblematte import devices, matte, models
from scribblematte.engines.network import NetworkEngine
from scribblematte.networks import eight_bit, resnet, store
from scribblematte.networks.base import conv3
from scribblematte.networks.compact import Compact

SHIPPED = store.SHIPPED / "matting.safetensors"
needs_avx2 = pytest.mark.skipif(not eight_bit.supported(devices.CPU), reason="the CPU lacks AVX2")


def on_bytes(weights):
    return any(
        isinstance(m, eight_bit.ByteConv) for m in models.matting(weights, devices.CPU).modules()
    )


@needs_avx2
def test_the_shipped_weights_run_on_bytes_and_give_the_matte_of_floats(ball):
    assert on_bytes(None)
    exact = NetworkEngine(store.load(SHIPPED, Compact))(ball.image, ball.trimap)
    gap = np.abs(matte(ball.image, ball.trimap, device="cpu") - exact)[ball.trimap == 128]
    assert 0 < gap.mean() < 0.004


@needs_avx2
def test_the_older_network_can_run_on_bytes_too(ball):
    torch.manual_seed(0)
    network = Compact()
    network.outline = store.load(SHIPPED, Compact).outline
    torch.nn.init.normal_(network.detail.head.weight, std=0.3)
    engine = NetworkEngine(models.for_inference(network, devices.CPU))
    exact = engine(ball.image, ball.trimap)
    eight_bit.convert(
        network, eight_bit.measured(network, [lambda: engine(ball.image, ball.trimap)])
    )
    assert 0 < np.abs(engine(ball.image, ball.trimap) - exact)[ball.trimap == 128].mean() < 0.01


@needs_avx2
@pytest.mark.parametrize("weight", [1.0, -1.0])
def test_the_largest_weights_on_the_largest_bytes_do_not_overflow(weight):
    layer = conv3(32, 16, last=True).requires_grad_(False)
    layer.weight.fill_(weight)
    converted = eight_bit.ByteConv(layer, {"input": (0, 1)})
    found = converted(torch.full((1, 32, 8, 8), 255, dtype=torch.uint8))
    assert torch.allclose(found, layer(torch.ones(1, 32, 8, 8)), rtol=1e-4)


def test_weights_with_no_spans_and_cpus_with_no_avx2_keep_to_floats(tmp_path, monkeypatch):
    network = store.load(SHIPPED, Compact)
    store.save(network, tmp_path / "plain.safetensors")
    assert not on_bytes(tmp_path / "plain.safetensors")
    store.save(network, tmp_path / "measured.safetensors", store.spans(SHIPPED))
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx": True})
    assert not on_bytes(tmp_path / "measured.safetensors")


def test_bytes_are_pooled_as_floats_are():
    maps = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 20, 30, 5), dtype="u1"))
    maps = maps.permute(0, 3, 1, 2)
    assert (resnet._pooled(maps) == resnet._pooled(maps.float())).all()
