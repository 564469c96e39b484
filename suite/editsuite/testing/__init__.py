"""The checks that every editor must pass, for a plugin's own tests. They need pytest and no download."""

from editsuite.testing.checks import EditorChecks

__all__ = ["EditorChecks"]
