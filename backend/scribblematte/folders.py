"""The user's own folder for this product."""

import os
from pathlib import Path

import platformdirs


def data() -> Path:
    """Holds the private environment, SAM, the daemon's config, its log and its connection file."""
    chosen = os.environ.get("SCRIBBLEMATTE_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("scribblematte", appauthor=False)
