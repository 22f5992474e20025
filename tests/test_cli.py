"""The command line, on files as people save them."""

import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import pyvips
from click.testing import CliRunner
from PIL import Image

from scribblematte import files
from scribblematte.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, ball, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = {
        "photo": ball.image,
        "trimap": ball.trimap,
        "scribbles": ball.scribbled(),
        "mask": ball.alpha > 0.5,
    }
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(f"{name}.png")
    return tmp_path


def vips(pixels):
    return pyvips.Image.new_from_array(pixels, interpretation="srgb")


@pytest.mark.parametrize("kind", ["scribbles", "trimap", "mask"])
def test_cut_takes_each_kind_of_guide(folder, ball, kind):
    assert (
        run(
            "cut", "photo.png", f"--{kind}", f"{kind}.png", "-o", "out.png", "--alpha", "a.png"
        ).exit_code
        == 0
    )
    cutout = np.array(Image.open("out.png"))
    assert ball.error(cutout[..., 3] / 255) < 0.015
    assert (cutout[..., 3] == np.array(Image.open("a.png"))).all()


def turned(pixels, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(name, exif=exif, quality=95)


SAVERS = {
    "a.jpg": lambda p, name: Image.fromarray(p).save(name, quality=95, progressive=True),
    "turned.JPG": turned,
    "a.webp": lambda p, name: Image.fromarray(p).save(name, quality=95),
    "a.tif": lambda p, name: Image.fromarray(p).save(name, compression="tiff_lzw"),
    "palette.png": lambda p, name: Image.fromarray(p).quantize().save(name),
    "cmyk.jpg": lambda p, name: (
        vips(p).icc_transform("cmyk", input_profile="srgb").jpegsave(name, Q=95)
    ),
    "float.tif": lambda p, name: vips(p).colourspace("scrgb").tiffsave(name),
    "alpha.png": lambda p, name: Image.fromarray(p).convert("RGBA").save(name),
    "фото 猫 [1].png": lambda p, name: Image.fromarray(p).save(name),
    "misnamed.png": lambda p, name: Image.fromarray(p).save(name, "JPEG", quality=95),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_photo_gives_one_result_however_it_was_saved(folder, ball, name):
    SAVERS[name](ball.image, name)
    assert run("cut", name, "--trimap", "trimap.png", "-o", f"{name} [cut].tif").exit_code == 0
    cutout = files.read(folder / f"{name} [cut].tif").srgb
    cutout = cutout / np.iinfo(cutout.dtype).max
    assert ball.error(cutout[..., 3]) < 0.015  # lossy formats halve the colour detail
    assert np.abs(cutout[120, 160, :3] - ball.image[120, 160] / 255).max() < 0.1


def test_the_depth_and_the_profile_are_kept(folder, ball):
    vips(ball.image).icc_transform("p3", input_profile="srgb", depth=16).pngsave("p3.png")
    run("cut", "p3.png", "--trimap", "trimap.png", "-o", "out.png")
    before, after = files.read(folder / "p3.png"), files.read(folder / "out.png")
    assert after.profile == before.profile is not None
    assert after.pixels.dtype == np.uint16
    assert (after.pixels[120, 160] == (*before.pixels[120, 160], 65535)).all()


def test_grey_stays_grey(folder, ball):
    Image.fromarray(ball.image[..., 0]).save("grey.png")
    run("cut", "grey.png", "--trimap", "trimap.png", "-o", "out.png", "--invert")
    assert Image.open("out.png").mode == "LA"
    assert ball.error(1 - np.array(Image.open("out.png"))[..., 1] / 255) < 0.01


def enormous_png():
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(99)))
        + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.png --trimap trimap.png -o out.png", "no file absent.png"),
        ("short.png --trimap trimap.png -o out.png", "cut short"),
        ("short.jpg --trimap trimap.png -o out.png", "cut short"),
        ("text.png --trimap trimap.png -o out.png", "not a JPEG"),
        ("enormous.png --trimap trimap.png -o out.png", "limit is 250 MP"),
        ("photo.png -o out.png", "give --scribbles"),
        ("photo.png --scribbles black.png -o out.png", "nothing is marked"),
        ("photo.png --trimap trimap.png -o out.jpg", "drop the alpha"),
        ("photo.png --trimap trimap.png -o photo.png", "is an input"),
        ("photo.png --trimap trimap.png -o out.png --alpha trimap.png", "is an input"),
        ("photo.png --trimap trimap.png -o out.png --alpha out.png", "different names"),
        ("photo.png --trimap trimap.png -o absent/out.png", "folder is missing"),
        ("photo.png --trimap trimap.png -o out.png --feather -1", "feather must be"),
    ],
)
def test_a_fault_is_one_line_and_leaves_the_files_as_they_were(folder, ball, arguments, cause):
    jpeg = vips(ball.image).jpegsave_buffer()
    broken = {
        "short.png": (folder / "photo.png").read_bytes()[:9000],
        "short.jpg": jpeg[: len(jpeg) // 2],
    }
    for name, data in (broken | {"text.png": b"hello", "enormous.png": enormous_png()}).items():
        (folder / name).write_bytes(data)
    Image.new("RGB", (320, 240)).save("black.png")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = run("cut", *arguments.split())
    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_failed_write_leaves_the_old_file_whole(folder, ball, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    (folder / "out.png").write_bytes(b"old")
    monkeypatch.setattr(pyvips.Image, "write_to_target", full_disk)
    assert run("cut", "photo.png", "--trimap", "trimap.png", "-o", "out.png").exit_code == 1
    assert (folder / "out.png").read_bytes() == b"old"
    assert not list(folder.glob(".*"))


def test_one_bad_photo_does_not_stop_a_folder(folder, ball):
    for name in ("photos", "trimaps"):
        (folder / name).mkdir()
    for stem in "abcd":
        Image.fromarray(ball.image).save(f"photos/{stem}.jpg")
    for stem in "abd":
        Image.fromarray(ball.trimap).save(f"trimaps/{stem}.png")
    (folder / "photos/b.jpg").write_text("broken")
    result = run("cut", "photos", "--trimap", "trimaps", "-o", "cut")
    assert result.exit_code == 1
    assert "2 of 4 photos failed" in result.stderr
    assert sorted(file.name for file in (folder / "cut").iterdir()) == ["a.png", "d.png"]
    assert "holds inputs" in run("cut", "photos", "--trimap", "trimaps", "-o", "trimaps").stderr


def test_suggest_prints_json_and_draws_its_box(folder):
    box = json.loads(run("suggest", "photo.png", "--draw", "box.png").stdout)
    assert Image.open("box.png").getpixel((box["x"], box["y"])) == (255, 217, 26)
    assert json.loads(run("suggest", "photo.png", "--skip", 1).stdout) not in (box, None)
    assert (
        json.loads(run("suggest", "photo.png", "--scribbles", "scribbles.png", "--skip", 16).stdout)
        is None
    )


def test_the_quick_commands_import_nothing_slow():
    code = "import sys, scribblematte.cli, scribblematte.daemon.control; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "cv2", "pydantic"} & set(loaded)
