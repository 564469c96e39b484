"""Renders analyses for the terminal, and as HTML, CSV, LaTeX, PDF and PNG."""

from editsuite.report.content import Report, Section

__all__ = ["Report", "Section"]
