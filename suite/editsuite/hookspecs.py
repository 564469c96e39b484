"""The four hooks. Each only hands over names; the objects behind them are imported on first use."""

from collections.abc import Iterable

import pluggy

from editsuite.contracts import Plugin

hookspec = pluggy.HookspecMarker("editsuite")
hookimpl = pluggy.HookimplMarker("editsuite")


@hookspec
def editsuite_editors() -> Iterable[Plugin]:
    """Subclasses of `Editor`, for `--editor`."""
    return ()


@hookspec
def editsuite_metrics() -> Iterable[Plugin]:
    """Subclasses of `Metric`, for `--metrics` and a task's `metric_list`."""
    return ()


@hookspec
def editsuite_datasets() -> Iterable[Plugin]:
    """Subclasses of `Dataset`, for a task's `dataset` and for data files given as `--task`."""
    return ()


@hookspec
def editsuite_analyzers() -> Iterable[Plugin]:
    """Subclasses of `Analyzer`, for a task's `analyzer_list` and for `editsuite analyze`."""
    return ()
