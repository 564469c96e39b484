"""`editsuite analyze`."""

import click

import editsuite
from editsuite.cli.options import option


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="RUN_OR_FOLDER...")
@option("output_path", metavar="DIR", help="Write report.html, tables/ and figures/ here.")
@option("analyzers", metavar="A,B", help="Only these analyzers; see list-plugins.")
@option("full", is_flag=True, help="Print every table, not only the main ones.")
def analyze(paths: tuple[str, ...], output_path: str | None, analyzers: str | None, full: bool) -> None:
    """Analyse stored runs together, without loading a model."""
    results = editsuite.analyze(*paths, analyzers=analyzers, quiet=True)
    results.show(full or analyzers is not None)
    if output_path is not None:
        click.echo(f"Report: {results.write(output_path)}")
