"""`editsuite reproduce`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import exit_if_failed, option, shared


@click.command()
@option("model", help="Instead of the paper's three.")
@option("editor", help="Instead of the paper's four.")
@option("task", "tasks", help="Instead of the paper's two.")
@shared("model_args", "editor_args", "sweep", "seed", "limit", "device", "batch_size", "data_dir")
@shared("output_path", "quiet")
def reproduce(**options: Any) -> None:
    """Run the paper's grid, and set each number beside the published one."""
    exit_if_failed(editsuite.reproduce(**options).failed)
