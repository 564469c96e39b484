"""The run folder: writing it as cases finish, and reading it back."""

from editsuite.results.folder import RunFolder
from editsuite.results.reading import aggregate, load_run, load_runs

__all__ = ["RunFolder", "aggregate", "load_run", "load_runs"]
