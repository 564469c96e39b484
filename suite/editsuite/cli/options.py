"""What the commands' options share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def option(name: str, *aliases: str, **settings: Any) -> Callable[[F], F]:
    """A `--snake_case` option that also answers to `--snake-case`."""
    spellings = dict.fromkeys([name, name.replace("_", "-"), *aliases])
    return click.option(*(f"--{spelling}" for spelling in spellings), name, **settings)


def running_options(command: F) -> F:
    """The options that `run` and `reproduce` share."""
    options = [
        option("model_args", metavar="K=V,...", help="dtype, revision, trust_remote_code, ..."),
        option("editor_args", metavar="K=V,...", help="Settings over the preset, such as layers=[3,4]."),
        option("sweep", metavar="K=A,B,...", help="A run for each value of a setting."),
        option("seed", default="0", show_default=True, help="A seed, or a comma list of them."),
        option("limit", type=float, metavar="N", help="Only the first N cases; under 1, that share."),
        option("device", help="cpu, cuda:1, mps, ...  [default: the accelerator, if any]"),
        option("batch_size", type=_batch_size, metavar="N", help="Cases in flight.  [default: auto]"),
        option("data_dir", metavar="DIR", help="Read tasks' files from here instead of downloading."),
        option(
            "output_path", default="results", metavar="DIR", show_default=True, help="Where runs are kept."
        ),
        click.option("--quiet", is_flag=True, help="Print no progress and no tables."),
    ]
    for add in reversed(options):
        command = add(command)
    return command


def _batch_size(text: str) -> int | None:
    return None if text == "auto" else int(text)


def exit_if_failed(failed: int) -> None:
    if failed:
        raise click.ClickException(
            f"{failed} case(s) failed; samples.jsonl has the reasons, and the same command tries them again."
        )
