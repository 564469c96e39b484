"""`editsuite reproduce`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import exit_if_failed, option, running_options


@click.command()
@option("model", help="Instead of the paper's three.")
@option("editor", help="Instead of the paper's four.")
@option("task", "tasks", help="Instead of the paper's two.")
@running_options
def reproduce(**options: Any) -> None:
    """Run the paper's grid, and set each number beside the published one."""
    exit_if_failed(editsuite.reproduce(**options).failed)
