"""Sweeps: running one, its file, and its tables and figure."""
