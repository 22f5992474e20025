"""The stated limits. Past one, input is refused before its memory is allocated."""

PIXELS = 250_000_000
STROKES = 10_000  # in one image
POINTS = 100_000  # in one stroke
COORDINATE = 1e7  # how far off the canvas a point may lie, and the largest brush radius
OPEN_IMAGES = 16  # in the daemon
HEADER_BYTES = 64 << 20  # a message, less its pixels
CHUNK_BYTES = 16 << 20  # pixels travel to the daemon in messages of this size
VIEW_SIDE = 8192  # of a rendered preview


def check_pixels(width: int, height: int) -> str | None:
    """Why an image of this size is refused, if it is."""
    if width < 1 or height < 1:
        return "the image is empty"
    if width * height > PIXELS:
        megapixels = width * height / 1e6
        return f"the image has {megapixels:.0f} MP, and the limit is {PIXELS // 10**6} MP: crop it"
    return None
