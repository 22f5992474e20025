"""Training of the trimap head, which turns strokes and SAM's features into a trimap."""
