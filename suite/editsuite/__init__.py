"""Evaluate knowledge editing in language models.

Plugins build on `editsuite.contracts` and `editsuite.engine`. The functions here are imported on first use,
so that importing the package costs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from editsuite.contracts import EditSuiteError, Plugin
from editsuite.hookspecs import hookimpl

if TYPE_CHECKING:
    from editsuite.analysis import analyze
    from editsuite.catalog.tasks import list_tasks
    from editsuite.keeping import applied, edit, export
    from editsuite.publishing import publish
    from editsuite.registry import list_plugins
    from editsuite.runner.grid import run
    from editsuite.runner.repeat import repeat
    from editsuite.runner.reproduce import reproduce
    from editsuite.tuning import tune
    from editsuite.validation import validate

__all__ = [
    "EditSuiteError",
    "Plugin",
    "analyze",
    "applied",
    "edit",
    "export",
    "hookimpl",
    "list_plugins",
    "list_tasks",
    "publish",
    "repeat",
    "reproduce",
    "run",
    "tune",
    "validate",
]

_HOMES = {
    "analyze": "analysis",
    "applied": "keeping",
    "edit": "keeping",
    "export": "keeping",
    "list_plugins": "registry",
    "list_tasks": "catalog.tasks",
    "publish": "publishing",
    "repeat": "runner.repeat",
    "reproduce": "runner.reproduce",
    "run": "runner.grid",
    "tune": "tuning",
    "validate": "validation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'editsuite' has no attribute {name!r}")
    return getattr(import_module(f"editsuite.{_HOMES[name]}"), name)
