"""The errors that callers are expected to handle."""


class InputError(ValueError):
    """The image, strokes, file or setting cannot be used. The message names the cause."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop the work. The `Matting` stays usable."""
