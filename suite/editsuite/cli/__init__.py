"""The command line: a file per command. Each imports its work when called, so `--help` is instant."""

import atexit
import gc
import signal
from typing import Any

import click

from editsuite.cli import analyze, edit, export, listing, publish, repeat, reproduce, run, tune, validate
from editsuite.contracts import EditSuiteError
from editsuite.runner.launching import LeftToLeader


class _Terminated(KeyboardInterrupt):
    """What a scheduler sends before it kills, and torchrun when another process has died."""


def _terminate(*_: object) -> None:
    raise _Terminated


def _kept(ctx: click.Context) -> str:
    resumable = ctx.invoked_subcommand in ("run", "reproduce", "repeat", "tune")
    return " Finished cases are kept, and the same command resumes." if resumable else ""


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        previous = signal.signal(signal.SIGTERM, _terminate)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            cause = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
            click.echo(f"Stopped by {cause.name}.{_kept(ctx)}", err=True)
            ctx.exit(128 + cause)
        except BrokenPipeError:
            raise  # `| head`; click ends quietly
        except LeftToLeader:
            ctx.exit(0)  # at any other status the launcher would stop the leader before it had said why
        except EditSuiteError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            raise click.ClickException(f"{str(error).rstrip('.')}.{_kept(ctx)}") from error
        finally:
            signal.signal(signal.SIGTERM, previous)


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
    repeat.repeat,
    analyze.analyze,
    tune.tune,
    edit.edit,
    export.export,
    validate.validate,
    publish.publish,
    listing.list_plugins,
    listing.list_tasks,
):
    main.add_command(command)
