"""`editsuite repeat`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import exit_if_failed, option, shared


@click.command()
@click.argument("path", metavar="RESULTS_JSON")
@option("task", help="Where the task is now, if it has moved.")
@option("model", help="Where the model is now, if it has moved.")
@option("allow_changes", is_flag=True, help="Run even if the data, weights or versions have changed.")
@option(
    "output_path", default="repeated", metavar="DIR", show_default=True, help="Where the new run is kept."
)
@shared("model_args", "data_dir", "device", "batch_size", "quiet")
def repeat(**options: Any) -> None:
    """Run again what a run's results.json describes, and compare the means."""
    exit_if_failed(editsuite.repeat(**options).failed)
