"""Runs inside an editor, and answers the calls that a test leaves in the home folder."""

import json
import traceback
from pathlib import Path


def answer(functions):
    call = Path.home() / "call"
    if not call.exists():
        return
    name, arguments, options = json.loads(call.read_text())
    call.unlink()
    try:
        reply = None, functions[name](*arguments, **options)
    except Exception:
        reply = traceback.format_exc(), None
    (Path.home() / "answer").write_text(json.dumps(reply))
    (Path.home() / "answer").rename(Path.home() / "reply")


def dumped(data):
    """Pixels go back through a file."""
    path = Path.home() / "pixels.raw"
    path.write_bytes(bytes(data))
    return str(path)
