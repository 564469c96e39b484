"""`editsuite publish`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import option, shared


@click.command()
@option("task", required=True, help="A task's name, a task YAML, a data file or a dataset folder.")
@option("output_path", required=True, metavar="DIR", help="A new or empty folder.")
@option("license", "licence", metavar="ID", help="For a data file of your own: mit, cc-by-4.0, ...")
@option("credit", help="For a data file of your own: who made it.")
@option("repo_id", metavar="USER/NAME", help="Also upload to this dataset on the Hugging Face Hub.")
@option("public", is_flag=True, help="Create that repository for all to see, instead of private.")
@shared("include_path", "data_dir")
def publish(**options: Any) -> None:
    """Write a task as a Hugging Face dataset, with a card that carries its credit and licence."""
    click.echo(f"Wrote {editsuite.publish(**options)}")
    if options["repo_id"]:
        click.echo(f"Uploaded to {options['repo_id']}")
