"""What the commands' options share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def option(name: str, *aliases: str, **settings: Any) -> Callable[[F], F]:
    """A `--snake_case` option that also answers to `--snake-case`."""
    spellings = dict.fromkeys([name, name.replace("_", "-"), *aliases])
    return click.option(*(f"--{spelling}" for spelling in spellings), name, **settings)
