"""The captioners: shared layers and settings, then a module or folder for each kind."""
