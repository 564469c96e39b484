"""How a command ends when a launcher has started it several times. Without one, this imports no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from editsuite.contracts import EditSuiteError


class LeftToLeader(EditSuiteError):
    """The leader raises the same error, and is the one to report it."""


def follows() -> bool:
    if "WORLD_SIZE" not in os.environ:
        return False
    from editsuite.engine.team import launched_team

    return not launched_team().leads


@contextmanager
def as_a_team() -> Iterator[None]:
    """Goes around a whole command, so that even a file that one machine lacks stops all with the reason."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    from editsuite.engine.team import SharedFault, launched_team

    try:
        with launched_team().in_step():
            yield
    except SharedFault as fault:
        if follows():
            raise LeftToLeader(str(fault)) from fault
        raise
