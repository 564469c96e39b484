"""`editsuite list-plugins` and `editsuite list-tasks`."""

import json
from collections.abc import Mapping, Sequence

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

import editsuite
from editsuite.cli.options import shared

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


@click.command("list-plugins")
@json_option
def list_plugins(as_json: bool) -> None:
    """List the installed editors, metrics, datasets and analyzers."""
    keys = ("kind", "name", "package", "version", "summary", "error")
    _print([{key: getattr(entry, key) for key in keys} for entry in editsuite.list_plugins()], as_json)


@click.command("list-tasks")
@shared("include_path")
@json_option
def list_tasks(include_path: str | None, as_json: bool) -> None:
    """List the tasks that --task knows by name."""
    keys = ("name", "version", "summary", "error")
    _print([{key: getattr(e, key) for key in keys} for e in editsuite.list_tasks(include_path)], as_json)


def _print(rows: Sequence[Mapping[str, str | None]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    keys = [key for key in rows[0] if key not in ("summary", "error")] if rows else []
    table = Table(box=None, pad_edge=False)
    for key in keys:
        table.add_column(key, no_wrap=True)
    table.add_column("summary", overflow="fold")
    for row in rows:
        last = Text(f"unavailable: {row['error']}", "yellow") if row["error"] else Text(row["summary"] or "")
        table.add_row(*(Text(row[key] or "") for key in keys), last)
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a row a line, for grep
    console.print(table)
