"""The command line: a file per command. Each imports its work when called, so `--help` is instant."""

import atexit
import gc
from typing import Any

import click

from editsuite.cli import analyze, listing, publish, reproduce, run, validate
from editsuite.contracts import EditSuiteError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # `| head`; click ends quietly
        except (EditSuiteError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="editsuite")
def main() -> None:
    """Evaluate knowledge editing in language models."""
    # torch and transformers make a million lasting objects, and sweeping them costs seconds at each end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for command in (
    run.run,
    reproduce.reproduce,
    analyze.analyze,
    validate.validate,
    publish.publish,
    listing.list_plugins,
    listing.list_tasks,
):
    main.add_command(command)
