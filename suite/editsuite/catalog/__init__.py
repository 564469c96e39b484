"""Finds tasks and presets by name."""
