"""Putting the plug-ins in place, and checking an install."""
