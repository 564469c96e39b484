"""Edits that are kept: made, saved, applied to a stock model and exported."""

from editsuite.keeping.making import edit
from editsuite.keeping.using import applied, export

__all__ = ["applied", "edit", "export"]
