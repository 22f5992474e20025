"""The settings that the dialog remembers from one image to the next."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from scribblematte_plugin.settings import REMEMBERED, Settings

FORMAT = 1
FILE = "dialog.json"


def load(home: Path) -> Settings:
    try:
        return Settings().updated(dict(json.loads((home / FILE).read_bytes())))
    except (OSError, ValueError, TypeError):
        return Settings()


def save(home: Path, settings: Settings) -> None:
    with suppress(OSError):  # a read-only home must not cost the user their matte
        (home / FILE).write_text(json.dumps({"format": FORMAT} | settings.only(REMEMBERED)))
