"""The run folder: writing it as cases finish, and reading it back."""

from editsuite.results.folder import RunFolder
from editsuite.results.reading import CHECKPOINTS, SAMPLES, aggregate, load_run, load_runs, make_run

__all__ = ["CHECKPOINTS", "SAMPLES", "RunFolder", "aggregate", "load_run", "load_runs", "make_run"]
