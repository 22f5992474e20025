"""The values in label maps and trimaps."""

# In a label map, which holds what the strokes say of each pixel. A probability map's last axis
# follows the same order: foreground, background, unknown.
UNMARKED, FOREGROUND, BACKGROUND, UNKNOWN = range(4)
MARKS = (FOREGROUND, BACKGROUND, UNKNOWN)
CODES = {"erase": UNMARKED, "foreground": FOREGROUND, "background": BACKGROUND, "unknown": UNKNOWN}

# In a trimap.
SURE_BACKGROUND, UNSURE, SURE_FOREGROUND = 0, 128, 255
