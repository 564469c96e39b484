"""`editsuite validate`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import option, shared


@click.command()
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@option("task", "tasks", help="A task's name, a task YAML, a data file or a dataset folder.")
@option("editor", help="Also require what these editors need, such as a subject.")
@option("metrics", metavar="A,B,...", help="Instead of the task's metric_list.")
@shared("include_path", "data_dir")
def validate(tasks: tuple[str, ...], task: str | None, **options: Any) -> None:
    """Name every bad record of a task, or say how it was understood. Loads no model."""
    if not (given := [*tasks, *filter(None, [task])]):
        raise click.UsageError("Give a task, as in `editsuite validate --task my_edits.csv`.")
    for names in given:
        for validation in editsuite.validate(names, **options):
            click.echo(validation)
