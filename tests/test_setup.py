"""Installing, checking and removing the product, in a home folder of the test's own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import install
from scribblematte import InputError, folders, pretrained
from scribblematte.daemon import control
from scribblematte.setup import doctor, editors, plugins
from tests.conftest import run_cli

CHECKOUT = Path(__file__).parent.parent
KRITARC = b"Odd[$e]=100%\n\n[python]\nenable_other=true\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "my hôme"
    (home / "bin").mkdir(parents=True)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "SCRIBBLEMATTE_HOME", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "bin"))
    yield home
    control.stop()


@pytest.fixture
def both_editors(home):
    (home / ".config/GIMP/3.0/plug-ins/other").mkdir(parents=True)
    (home / ".config/kritarc").write_bytes(KRITARC)


def pretend(home, program, says):
    (home / "bin" / program).write_text(f"#!/bin/sh\necho {says}\n")
    (home / "bin" / program).chmod(0o755)


@pytest.mark.parametrize(
    ("platform", "present", "target", "sandboxed"),
    [
        ("linux", ".config/GIMP/3.2", ".config/GIMP/3.2/plug-ins", False),
        ("linux", ".var/app/org.gimp.GIMP", ".config/GIMP/3.0/plug-ins", True),
        (
            "linux",
            ".var/app/org.gimp.GIMP/config/GIMP/3.0",
            ".var/app/org.gimp.GIMP/config/GIMP/3.0/plug-ins",
            True,
        ),
        (
            "linux",
            "snap/gimp/current/.config/GIMP/3.0",
            "snap/gimp/current/.config/GIMP/3.0/plug-ins",
            True,
        ),
        ("linux", ".local/share/krita", ".local/share/krita/pykrita", False),
        ("linux", ".var/app/org.kde.krita", ".var/app/org.kde.krita/data/krita/pykrita", True),
        ("win32", "Roaming/GIMP/3.0", "Roaming/GIMP/3.0/plug-ins", False),
        ("win32", "Roaming/krita", "Roaming/krita/pykrita", False),
        (
            "darwin",
            "Library/Application Support/GIMP/3.0",
            "Library/Application Support/GIMP/3.0/plug-ins",
            False,
        ),
        (
            "darwin",
            "Library/Application Support/krita",
            "Library/Application Support/krita/pykrita",
            False,
        ),
    ],
)
def test_each_build_is_found(home, monkeypatch, platform, present, target, sandboxed):
    (home / present).mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(shutil, "which", lambda _: None)
        patch.setenv("APPDATA", str(home / "Roaming"))
        assert (home / target, sandboxed) in [(e.plugins, e.sandboxed) for e in editors.find()]


def test_a_gimp_that_has_never_run_is_found(home):
    pretend(home, "gimp", "GNU Image Manipulation Program version 3.0.4")
    assert [editor.plugins for editor in editors.find()] == [home / ".config/GIMP/3.0/plug-ins"]


def test_uninstalling_removes_only_what_was_installed(home, both_editors):
    for _ in range(2):
        assert run_cli("install-plugin", "--at-login").stdout.count("Installed in") == 2
    assert (home / ".config/kritarc").read_bytes().count(b"enable_smart_scribble_matte=true") == 1
    assert '"serve"' in plugins.login_entry().read_text()
    run_cli("uninstall-plugin")
    assert [file.name for file in home.rglob("*") if file.is_file()] == ["kritarc"]
    assert (home / ".config/kritarc").read_bytes() == KRITARC
    assert (home / ".config/GIMP/3.0/plug-ins/other").exists()


def test_the_installed_plugin_needs_only_the_standard_library(both_editors):
    plugins.install(editor := editors.find()[0])
    code = "import scribblematte_plugin.controller as c, msgpack;"
    code += "print(c.Launcher.installed().python, msgpack.Packer.__module__)"
    said = subprocess.check_output(
        [sys.executable, "-S", "-c", code], cwd=plugins.folder_in(editor), text=True
    )
    assert said.split() == [sys.executable, "msgpack.fallback"]


def remedies():
    return {finding.text: finding.remedy for finding in doctor.examine() if finding.remedy}


def test_doctor_gives_the_remedy_for_each_fault(home, both_editors, sam_folder, tmp_path):
    assert sorted(remedy.split()[-1] for remedy in remedies().values()) == [
        "fetch-model",
        *["install-plugin"] * 2,
    ]
    assert (
        run_cli("fetch-model", "--from", sam_folder).returncode
        == run_cli("install-plugin").returncode
        == 0
    )
    assert not remedies()
    note = plugins.folder_in(editors.find()[0]) / "scribblematte_plugin/launcher.json"
    note.write_text(json.dumps(json.loads(note.read_text()) | {"version": "0.0.1"}))
    (home / ".config/kritarc").write_bytes(KRITARC)
    (pretrained.SAM.folder() / "model.safetensors").write_text("cut short")
    pretend(home, "gimp", "GNU Image Manipulation Program version 2.10.34")
    result = run_cli("doctor")
    assert result.returncode == 1
    for fault in ("This is GIMP 2.10", "version 0.0.1", "switched off", "SAM 2.1 is damaged"):
        assert fault in result.stdout


def test_a_folder_with_only_sam_installs_and_is_no_fault(home, sam_folder):
    for name in pretrained.FILES:
        (home / name).symlink_to(sam_folder / name)
    assert "To add DETR" in run_cli("fetch-model", "--from", home).stdout
    assert not remedies()
    assert not pretrained.DETR.installed()
    (pretrained.SAM.folder() / "config.json").write_text("the user's own")
    assert run_cli("fetch-model", "--missing", "--from", sam_folder).returncode == 0
    assert pretrained.DETR.installed()
    assert (pretrained.SAM.folder() / "config.json").read_text() == "the user's own"


def test_fetching_sam_offline_or_from_a_wrong_folder_says_what_to_do(home):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(home / "hub")}
    assert "fetch-model --from FOLDER" in run_cli("fetch-model", env=offline).stderr
    with pytest.raises(InputError, match=r"has no config\.json"):
        pretrained.SAM.fetch(home)


@pytest.mark.parametrize(
    ("platform", "nvidia", "build"),
    [
        ("linux", False, "cpu"),
        ("linux", True, None),
        ("win32", True, "cu130"),
        ("darwin", False, None),
    ],
)
def test_the_torch_build_suits_the_hardware(home, monkeypatch, platform, nvidia, build):
    if nvidia:
        pretend(home, "nvidia-smi", "")
    monkeypatch.setattr(install, "WINDOWS", platform == "win32")
    monkeypatch.setattr(install, "sys", type("System", (), {"platform": platform}))
    assert install.torch_build() == build


def environment_with(package, environment):
    """A new environment with only the product in it. It borrows the libraries from this one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = environment / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", package]
    subprocess.run(pip, check=True, env=os.environ | {"PATH": os.defpath})
    next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, CHECKOUT],
        check=True,
    )
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_main_job(home, both_editors, ball, wheel, source):
    environment_with(wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}", home / "env")
    Image.fromarray(ball.image).save(home / "photo.png")
    Image.fromarray(ball.scribbled()).save(home / "s.png")
    for arguments in ("cut photo.png --scribbles s.png -o out.png", "install-plugin"):
        subprocess.run([home / "env/bin/scribblematte", *arguments.split()], cwd=home, check=True)
    assert ball.error(np.array(Image.open(home / "out.png"))[..., 3] / 255) < 0.02
    assert plugins.note_in(editors.find()[1])["python"] == str(home / "env/bin/python")


def test_an_upgrade_replaces_the_daemon_and_a_failed_one_changes_nothing(
    home, both_editors, wheel, sam_folder, monkeypatch
):
    def offline(*_):
        raise install.Failure

    def backend():
        return Path(plugins.note_in(editors.find()[0])["python"]).parent.parent

    monkeypatch.setattr(
        install, "build", lambda environment, _: environment_with(wheel, environment)
    )
    install.install(sam_folder)
    assert install.data_folder() == folders.data()
    cutout = np.array(Image.open(folders.data() / "scribblematte-sample.png"))
    assert cutout[[120, 100], [225, 40], 3].tolist() == [255, 0]
    first, pid = backend(), control.status()["pid"]
    install.install(None)
    second = backend()
    assert not first.exists()
    assert control.status()["pid"] != pid
    monkeypatch.setattr(install, "build", offline)
    with pytest.raises(install.Failure):
        install.install(None)
    assert list(folders.data().glob("environment-*")) == [backend()] == [second]
    assert subprocess.run([install.command_link(), "status"], check=False).returncode == 0
    install.uninstall()
    assert not second.exists()
    assert not os.path.lexists(install.command_link())
    assert not plugins.note_in(editors.find()[0])
