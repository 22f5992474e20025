"""The resident backend, which the editors reach over ZeroMQ."""
