"""A document held in memory, for a dialog with no editor around it. It needs no NumPy."""


class MemoryDocument:
    linear = False
    mask_depth = "u1"

    def __init__(self, picture, selection=None, mask=None):
        self.picture, self._selection, self._mask = picture, selection, mask
        self.work = self.output = self.alpha = self.colours = None

    def selection(self):
        return self._selection

    def mask(self, depth="u1"):
        return self._mask

    def backdrop(self):
        return self.picture

    def native(self):
        return None

    def stored_work(self):
        return self.work

    def apply(self, output, alpha, colours, work):
        self.output, self.alpha, self.colours, self.work = output, alpha, colours, work or self.work
        self._mask = alpha if output == "mask" else self._mask
