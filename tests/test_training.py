"""trissl, from folders of pictures to weights that the product runs."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from scribblematte import InputError, devices, matte, models
from scribblematte.engines import network as network_engine
from scribblematte.networks import store
from scribblematte.networks.baselines import PriorBlock
from scribblematte.propagation.detector import Detection
from tests.conftest import run_cli, until
from tests.scenes import furry_ball
from trissl import branches, checkpoints, config, loop
from trissl.data import generator, subjects, trimaps
from trissl.data.canvas import SIDE
from trissl.data.catalogue import Catalogue
from trissl.data.crops import Crops
from trissl.head import objects, scenes
from trissl.replay import Replayer

NETWORKS = ["compact", "swift", "matteformer", "elgt"]
SETTINGS = """
out = "run"
steps = 4
batch = 2
pretrained = false
device = "cpu"
weak = { enabled = true, start = 2 }
optimiser = { warm_up = 1, rate = 1e-3 }

[data]
photos = ["photos"]
backgrounds = ["photos/image"]
unlabelled = ["rough"]
validation_share = 0.25
crop = 64
cache = "cache"
"""


def fill(folder, **subfolders):
    for seed in range(4):
        scene = furry_ball(128, 96, seed=seed)
        alpha = np.uint8(scene.alpha * 255)
        kinds = {"image": scene.image, "alpha": alpha, "mask": alpha > 128, "trimap": scene.trimap}
        for name, kind in subfolders.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(kinds[kind]).save(folder / name / f"{seed}.png")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "photos", image="image", alpha="alpha")
    fill(tmp_path / "rough", image="image", mask="mask")
    (tmp_path / "c.toml").write_text(SETTINGS)
    return tmp_path


def load(*overrides):
    return config.load("c.toml", [*overrides])


def trissl(*arguments):
    return run_cli(*arguments, program="trissl")


def tensors(run):
    return checkpoints.network_in(config.Path(run)).state_dict()


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_on_both_branches_and_runs_in_the_product(
    folder, ball, name, monkeypatch
):
    loop.train(load(f"network={name}"))
    board = EventAccumulator("run").Reload()
    assert [event.step for event in board.Scalars("loss/weak")] == [3, 4]
    assert board.Tags()["images"]
    weights, trimap = folder / "run/weights.safetensors", ball.trimap
    whole = matte(ball.image, trimap=trimap, weights=weights)
    monkeypatch.setattr(network_engine, "WHOLE_PIXELS", 10_000)
    monkeypatch.setattr(network_engine, "FIRST_PIXELS", 10_000, raising=False)
    for alpha in (whole, matte(ball.image, trimap=trimap, weights=weights)):
        assert (alpha[trimap != 128] * 255 == trimap[trimap != 128]).all()
        assert (alpha != matte(ball.image, trimap=trimap)).any()
        assert 0 <= alpha.min() <= alpha.max() <= 1


def test_training_lowers_the_error_and_the_commands_report_and_export_it(folder):
    loop.train(load("steps=1", "out=start"))
    loop.train(load("steps=40", "optimiser.muon_rate=0.005"))
    assert trissl("export", "run", "w.safetensors").returncode == 0
    before, after = (
        json.loads(trissl("evaluate", run, "photos").stdout)["all"]
        for run in ("start", "w.safetensors")
    )
    assert set(after) == {"images", "SAD", "MSE", "Grad", "Conn"}
    assert after["SAD"] < 0.7 * before["SAD"]


@pytest.mark.parametrize("name", ["compact", "swift"])
def test_every_kernel_gets_a_gradient_and_frozen_norms_keep_their_statistics(name):
    muon = "optimiser={muon_rate=0.005, muon_encoder_rate=0.01}"
    settings = load(f"network={name}", "data.focus=32", "frozen_norms=true", muon)
    run = loop.Run(settings, Catalogue(settings), 0, torch.device("cpu"))
    batches = run.task.batches(0)
    for step in range(3):  # layers that start at zero pass nothing back at first
        run.step(batches[step])
    sum(run.task(batches[0]).values()).backward()
    assert [name for name, w in run.task.named_parameters() if not w.grad.any()] == []
    assert {norm.num_batches_tracked.item() for norm in run.task.norms()} == {0}


def test_a_focus_scores_the_middle_of_the_full_size_output_alone(monkeypatch):
    monkeypatch.setattr(branches, "SUPERVISED_WEIGHTS", (1, 0, 0))
    settings = load("data.focus=32")
    task = branches.TriSSL(store.ARCHITECTURES["compact"](), settings, Catalogue(settings))
    batch = task.batches(0)[0]["labelled"]
    batch["trimap"][:], before = 0.5, batch["alpha"].clone()
    loss = task.supervised(batch)
    batch["alpha"] = 1 - before
    assert task.supervised(batch) != loss
    batch["alpha"][..., 16:48, 16:48] = before[..., 16:48, 16:48]
    assert task.supervised(batch) == loss


def test_a_checkpoint_and_config_of_format_1_resume(folder):
    loop.train(load("stop=2"))
    state = checkpoints.read(folder / "run/checkpoint.pt")
    state["config"] = json.loads((Path(__file__).parent / "stored/config-1.json").read_text())
    del state["architecture"]
    torch.save(state | {"format": 1}, folder / "run/checkpoint.pt")
    loop.train(load("format=1", "compile=true"))
    loop.train(load("out=straight"))
    assert same(tensors("run"), tensors("straight"))


def test_a_killed_run_resumes_exactly(folder):
    settings = ["steps=24", "checkpoint_every=3", "optimiser.muon_rate=0.005"]
    command = [sys.executable, "-m", "trissl", "train", "c.toml", *(f"--set={s}" for s in settings)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until((folder / "run/checkpoint.pt").exists)
        process.kill()
    assert checkpoints.read(folder / "run/checkpoint.pt")["step"] < 24
    loop.train(load(*settings))
    loop.train(load(*settings, "out=straight"))
    assert same(tensors("run"), tensors("straight"))
    with pytest.raises(InputError, match="another value of `seed`"):
        loop.train(load(*settings, "seed=1"))


def test_replay_adds_mirrored_batches_from_its_memory_alone():
    replayer = Replayer(load("replay={batches=40, memory=3, mirrored=true}"))
    for step in range(1, 9):
        maps = replayer.joined(step, {"alpha": torch.tensor([[[[step, 0.0]]]])})["alpha"]
    new, *old = maps.flatten(1).tolist()
    assert new == [8, 0]
    assert len(old) == 40
    assert set(map(tuple, old)) == {(0, 6), (0, 7), (0, 8)}
    with pytest.raises(InputError, match="cannot replay"):
        load("replay.batches=1", "network=stroke-reader")


def test_a_run_with_replay_resumes_exactly(folder):
    settings = "steps=6", "replay={batches=2, memory=3}"
    loop.train(load(*settings, "stop=4"))
    loop.train(load(*settings))
    loop.train(load(*settings, "out=straight"))
    loop.train(load("steps=6", "out=plain"))
    assert same(tensors("run"), tensors("straight"))
    assert not same(tensors("run"), tensors("plain"))


@pytest.mark.parametrize("name", ["compact", "swift"])
def test_a_run_goes_on_from_the_shipped_weights_whole_and_resumes(folder, name):
    shipped = store.SHIPPED / "matting.safetensors"
    settings = f"network={name}", f"weights={shipped}", "steps=2", "optimiser.rate=1e-6"
    loop.train(load(*settings, "frozen_norms=true", "stop=1"))
    loop.train(load(*settings, "frozen_norms=true"))
    expected = store.load(shipped, torch.nn.Module).state_dict()
    torch.testing.assert_close(tensors("run"), expected, atol=1e-5, rtol=0)


def test_a_swift_run_takes_the_layers_that_fit_from_compact_weights(folder):
    loop.train(load("out=first", "steps=1"))
    settings = "network=swift", "weights=first/weights.safetensors", "optimiser.rate=1e-6"
    loop.train(load(*settings, "steps=1", "seed=1"))
    first, second = tensors("first"), tensors("run")
    for name in ("outline.head4.weight", "detail.up2.mix.weight"):
        torch.testing.assert_close(second[name], first[name], atol=1e-4, rtol=0)
    assert second["detail.enter.weight"].shape != first["detail.enter.weight"].shape


def test_the_cache_follows_a_files_content_and_not_its_date(folder):
    file = folder / "source"

    def stored(content, value):
        file.write_text(content)
        os.utime(file, (value, value))
        return subjects.cached(folder / "cache", [file], "tag", lambda: np.array([value]))[0]

    assert [stored("a", 1), stored("a", 2), stored("b", 3)] == [1, 1, 3]


def test_a_detectors_boxes_become_masks_that_do_not_overlap(ball, sam):
    model = models.sam(devices.CPU)
    x, y, width, height = cv2.boundingRect(np.uint8(ball.alpha > 0.5))
    box = np.array([x, y, x + width, y + height]) / np.tile(ball.alpha.shape[::-1], 2)
    found = [Detection(name, 0.9, box) for name in ("dining table", "cat", "dog")]
    encoding = model.encode(ball.image)
    (part,) = objects.cut_out(ball.image, found, model, lambda: encoding)
    assert ball.error(part / 255) < 0.1


def test_export_calibrates_a_network_and_training_on_forgets_that(folder):
    shipped = store.SHIPPED / "matting.safetensors"
    export = partial(run_cli, "export", program="trissl")
    assert export(shipped, "w.safetensors", "--calibrate", "photos").returncode == 0
    assert store.spans(folder / "w.safetensors").keys() == store.spans(shipped).keys() != set()
    loop.train(load("network=swift", "weights=w.safetensors"))
    assert not store.spans(folder / "run" / loop.WEIGHTS)
    head = store.SHIPPED / "trimap-head.safetensors"
    assert "only the swift" in export(head, "h.safetensors", "--calibrate", "photos").stderr


def test_two_processes_train_under_torchrun(folder):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    subprocess.run([*launch, "-m", "trissl", "train", "c.toml"], check=True)
    loop.train(load("out=alone"))
    assert checkpoints.read(folder / "run/checkpoint.pt")["step"] == 4
    gap = tensors("run")["detail.enter.weight"] - tensors("alone")["detail.enter.weight"]
    assert 1e-4 < gap.abs().max() < 0.02  # the same start, but the second process's crops count


def test_the_teacher_is_the_fine_pass_in_eval_mode_with_no_gradient():
    settings, passes = load(), []
    task = branches.TriSSL(store.ARCHITECTURES["compact"](), settings, Catalogue(settings))
    task.network.register_forward_hook(
        lambda module, inputs, _: passes.append(
            (inputs[1], module.training, torch.is_grad_enabled())
        )
    )
    batch = task.batches(0)[2]["unlabelled"]
    assert task.weak(batch) > 0
    assert [(trimap is batch["fine"], *modes) for trimap, *modes in passes] == [
        (True, False, False),
        (False, True, True),
    ]
    assert (batch["coarse"] == 0.5).sum() > (batch["fine"] == 0.5).sum()


@pytest.mark.parametrize(("name", "measure"), [("trimap-head", "RMSE"), ("stroke-reader", "IoU")])
def test_the_networks_that_read_strokes_train(folder, sam, name, measure):
    for subfolder in ("image", "alpha"):
        for stem in "23":
            (folder / f"photos/{subfolder}/{stem}.png").unlink()
    overrides = [
        f"network={name}",
        "weak.enabled=false",
        "data.unlabelled=[]",
        "data.validation_share=0.5",
    ]
    steps = ["steps=60", "optimiser.muon_rate=0.005"] if name == "trimap-head" else ["steps=12"]
    settings = load(*overrides, "data.scene_count=1", *steps)
    run = loop.Run(settings, Catalogue(settings), 0, torch.device("cpu"))

    @torch.no_grad()
    def loss_on_unseen_strokes():
        return sum(sum(run.task(run.task.batches(1)[step]).values()) for step in range(5))

    before = loss_on_unseen_strokes()
    run.finish()
    assert loss_on_unseen_strokes() < before
    assert measure in (folder / "run/validation.jsonl").read_text()


@pytest.mark.parametrize("name", ["trimap-head", "stroke-reader"])
def test_fresh_scenes_are_made_in_workers_and_leave_no_features_in_the_cache(folder, sam, name):
    data = "data={unlabelled=[], validation_share=0, scene_count=2, fresh=2, workers=1}"
    settings = load(f"network={name}", "weak.enabled=false", "steps=2", "batch=1", data)
    loop.train(settings)
    assert len(EventAccumulator("run").Reload().Tags()["scalars"]) == 3
    assert max(file.stat().st_size for file in (folder / "cache").iterdir()) < 1e6


@pytest.mark.parametrize("busy", [False, True])
def test_a_reshot_photo_keeps_its_parts_in_place_and_is_never_the_same(busy):
    parts = np.zeros((2, 300, 400), np.uint8)
    parts[0, 80:220, 90:200], parts[1, 120:260, 200:330] = 255, 255
    image, rng = np.dstack([parts.max(0)] * 3), np.random.default_rng(0)
    shots = [scenes.reshot(rng, image, parts, busy) for _ in range(20)]
    for shot in shots:
        assert ((shot.image.mean(2) > 80) != (sum(shot.parts) > 0.5)).mean() < 0.02
    assert len({shot.image.shape for shot in shots}) > 15


@pytest.mark.parametrize(
    ("key", "layout"),
    [
        ("foregrounds", {"fg": "image", "alpha": "alpha"}),
        ("foregrounds", {"FG": "image", "GT": "alpha"}),
        ("photos", {"original": "image", "mask": "alpha"}),
        ("unlabelled", {"image": "image", "trimap": "trimap"}),
        ("unlabelled", {"image": "image", "trimap-fine": "trimap", "trimap-coarse": "trimap"}),
        ("unlabelled", {"FG": "image", "GT": "alpha"}),
    ],
)
def test_each_folder_layout_gives_batches(folder, key, layout):
    fill(folder / "set", **layout)
    mix = "data.mix={recomposited=1, generated=1}"
    settings = load(f"data.{key}=['set']", "batch=8", "data.trimaps=imperfect", mix)
    catalogue = Catalogue(settings)
    assert all(entry.picture.parts[0] == "set" for entry in getattr(catalogue, key))
    for batch in Crops(settings, catalogue)[2].values():
        for name, maps in batch.items():
            assert maps.shape == (8, 3 if name in ("image", "front", "back") else 1, 64, 64)
            assert -1e-3 <= maps.min() < maps.max() <= 1.001


def test_a_partition_keeps_labelled_unlabelled_and_validation_apart():
    catalogue = Catalogue(load("data.labelled_share=0.34", "data.unlabelled=[]"))
    groups = catalogue.photos, catalogue.unlabelled, catalogue.validation
    assert [len(group) for group in groups] == [1, 2, 1]
    assert len({entry for group in groups for entry in group}) == 4


def test_validation_photos_are_never_backgrounds():
    catalogue = Catalogue(load())
    assert set(catalogue.backgrounds) == {entry.picture for entry in catalogue.photos}


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("kind", config.Kinds.model_fields)
def test_each_generated_kind_has_a_subject_a_background_and_soft_pixels(kind, centred):
    texture = np.ones((SIDE, SIDE, 3), np.float32)
    alpha = generator.generate(np.random.default_rng(1), texture, {kind: 1}, centred)[..., 3]
    assert (
        min((alpha == 0).mean(), (alpha > 60).mean(), ((alpha > 5) & (alpha < 250)).mean()) > 0.005
    )


def test_imperfect_trimaps_vary_and_some_have_no_sure_foreground(ball):
    rng = np.random.default_rng(0)
    made = [trimaps.imperfect(rng, ball.alpha) for _ in range(60)]
    widths = [(trimap == 0.5).mean() for trimap in made]
    assert max(widths) > 3 * min(widths)
    assert 0 < sum(1 not in trimap for trimap in made) < 30


def test_prior_tokens_are_region_means_and_zero_for_an_empty_region():
    block, x = PriorBlock(96, 0), torch.randn(1, 4, 4, 96)
    regions = torch.zeros(1, 3, 4, 4)
    regions[:, 0, :1], regions[:, 1, 1:] = 1, 1
    normed = block.norm1(x)[0]
    expected = torch.stack([normed[:1].mean((0, 1)), normed[1:].mean((0, 1)), torch.zeros(96)])
    torch.testing.assert_close(block.summarise(x, regions)[0], expected)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("stepz=3", "stepz: there is no such key"),
        ("data.crop=100", "data.crop"),
        ("optimiser.rate=fast", "optimiser.rate"),
        ("data.photos=['rough']", "rough must hold"),
        ("data.kinds.wool=1", "data.kinds.wool: there is no such key"),
        ("data.unlabelled=[]", "weak.enabled needs"),
        ("data.backgrounds=['nowhere']", "nowhere is not a folder"),
    ],
)
def test_a_bad_config_is_refused_before_training(folder, override, cause):
    with pytest.raises(InputError, match=cause):
        loop.train(load(override))
    assert not (folder / "run").exists()


def test_a_bad_data_folder_is_refused_with_the_file_named(folder):
    Image.new("L", (5, 5)).save("photos/alpha/1.png")
    assert (
        trissl("train", "c.toml").stderr
        == "Error: photos/alpha/1.png is not the size of photos/image/1.png\n"
    )
    shutil.move("photos/alpha/0.png", "elsewhere.png")
    with pytest.raises(InputError, match=r"0\.png has no match"):
        Catalogue(load())


@pytest.mark.parametrize("name", sorted(file.stem for file in config.BUNDLED.glob("*.toml")))
def test_each_bundled_config_runs_at_a_small_scale_by_override(folder, name):
    fill(folder / "set", fg="image", alpha="alpha")
    small = [
        "data.foregrounds=['set']",
        "data.photos=['photos']",
        "data.backgrounds=['photos/image']",
    ]
    small += [
        "data.unlabelled=['rough']",
        "data.labelled_share=0.5",
        "data.cache=cache",
        "data.crop=32",
    ]
    settings = config.load(name, [*small, "batch=1", "weak.start=0"])
    assert ("unlabelled" in Crops(settings, Catalogue(settings))[0]) == settings.weak.enabled
    assert settings.out.name == name
