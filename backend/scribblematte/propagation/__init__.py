"""From strokes to a probability of each label at every pixel."""
