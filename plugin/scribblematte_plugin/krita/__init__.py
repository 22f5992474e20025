"""The Krita plugin: an extension, a document adapter and a Qt view."""
