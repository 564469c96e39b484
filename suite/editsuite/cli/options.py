"""What the commands' options share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from editsuite.runner.arguments import DEFAULT_MODEL
from editsuite.runner.launching import follows

F = TypeVar("F", bound=Callable[..., Any])


def option(name: str, *aliases: str, **settings: Any) -> Callable[[F], F]:
    """A `--snake_case` option that also answers to `--snake-case`."""
    if "=" in settings.get("metavar", ""):
        # Of a repeated option click keeps the last, which would drop settings without a word.
        settings |= {"multiple": True, "callback": _joined}
    spellings = dict.fromkeys([name, name.replace("_", "-"), *aliases])
    return click.option(*(f"--{spelling}" for spelling in spellings), name, **settings)


def _joined(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
    return ",".join(filter(None, given)) or None


def _batch_size(text: str) -> int | None:
    return None if text == "auto" else int(text)


_SHARED: dict[str, dict[str, Any]] = {
    "model": {"default": DEFAULT_MODEL, "show_default": True, "help": "A Hub name or a folder."},
    "model_args": {"metavar": "K=V,...", "help": "dtype, revision, device_map, trust_remote_code, ..."},
    "apply_chat_template": {
        "is_flag": True,
        "help": "Put each prompt in the user's turn of an instruct model.",
    },
    "system_instruction": {"metavar": "TEXT", "help": "The system's turn, with --apply_chat_template."},
    "hparams": {"metavar": "FILE|paper", "help": "A YAML file over the preset, or the paper's settings."},
    "editor_args": {"metavar": "K=V,...", "help": "Settings over the preset, such as layers=[3,4]."},
    "sweep": {"metavar": "K=A,B,...", "help": "A run for each value of a setting."},
    "seed": {"default": "0", "show_default": True, "help": "A seed, or a comma list of them."},
    "limit": {"type": float, "metavar": "N", "help": "Only the first N cases; under 1, that share."},
    "device": {"help": "cpu, cuda:1, mps, ...  [default: the accelerator, if any]"},
    "batch_size": {"type": _batch_size, "metavar": "N", "help": "Cases in flight.  [default: auto]"},
    "include_path": {"metavar": "DIR", "help": "A folder with task files of your own."},
    "data_dir": {"metavar": "DIR", "help": "Read tasks' files from here instead of downloading."},
    "output_path": {
        "default": "results",
        "metavar": "DIR",
        "show_default": True,
        "help": "Where runs are kept.",
    },
    "quiet": {"is_flag": True, "help": "Print no progress and no tables."},
}


def shared(*names: str) -> Callable[[F], F]:
    """Options that mean the same in several commands."""

    def add(command: F) -> F:
        for name in reversed(names):
            command = option(name, **_SHARED[name])(command)
        return command

    return add


def exit_if_failed(failed: int) -> None:
    """Of several processes, the leader's exit status stands for the run."""
    if failed and not follows():
        raise click.ClickException(
            f"{failed} case(s) failed; the run folder has the reasons, and the same command tries them again "
            "(in a sequence, with --retry_failed)."
        )
