"""The GIMP 3 plug-in: a procedure, a document adapter and a GTK view."""

import gi

gi.require_versions({"Gimp": "3.0", "Gegl": "0.4"})
