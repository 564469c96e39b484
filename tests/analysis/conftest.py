from functools import partial

import pytest

from analysis.synthetic import write_run


@pytest.fixture
def make(tmp_path):
    """Writes a run below tmp_path/runs and returns it."""
    return partial(write_run, tmp_path / "runs")
