"""Runs the manual's examples."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from scribblematte.cli import main
from scribblematte.daemon.config import Config
from trissl import config
from trissl.cli import main as trissl

CHECKOUT = Path(__file__).parent.parent
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def commands(page, program):
    lines = (
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    )
    return [words[1:] for words in lines if words[:1] == [program]]


def test_the_library_example_cuts_out_the_astronaut(sam):
    names = {}
    exec(blocks("docs/library.md", "python")[0], names)
    assert names["rgba"][[120, 300, 100], [225, 120, 470], 3].tolist() == [255, 255, 0]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_command_line_examples_run(page, ball, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"photo.jpg": ball.image, "strokes.png": ball.scribbled(), "trimap.png": ball.trimap}
    for name, pixels in (
        files | {"photos/a.jpg": ball.image, "masks/a.png": ball.alpha > 0.5}
    ).items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(name)
    assert {
        CliRunner().invoke(main, words).exit_code for words in commands(page, "scribblematte")
    } == {0}


def test_the_example_configs_and_training_commands_are_valid(tmp_path):
    assert Config(**tomllib.loads(blocks("docs/backend.md", "toml")[0])).port == 7341
    (tmp_path / "mine.toml").write_text(blocks("docs/training.md", "toml")[0])
    assert config.load(str(tmp_path / "mine.toml")).weak.enabled
    for command, *words in commands("docs/training.md", "trissl"):
        options = (
            trissl.commands[command].make_context(command, words, resilient_parsing=True).params
        )
        if command == "train" and options["config"] != "mine.toml":
            assert config.load(options["config"], options["overrides"] or ()).steps


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
