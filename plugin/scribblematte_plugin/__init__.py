"""The editor side of Smart Scribble Matte. It needs only Python 3.10 and msgpack."""

__version__ = "0.1.0"
