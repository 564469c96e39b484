"""`editsuite export`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import option, shared


@click.command()
@click.argument("edit", metavar="DIR")
@option("output_path", required=True, metavar="MODEL", help="A new or empty folder.")
@option("model", help="Where the base model is now.  [default: as the edit names it]")
@shared("model_args")
def export(**options: Any) -> None:
    """Write a checkpoint with a saved edit in it, which plain transformers loads.

    DIR is the folder of `editsuite edit` or of a finished sequential run.
    """
    click.echo(f"Model: {editsuite.export(**options)}")
