"""Finds the installed plugins. One that is broken is listed with the reason and stops no other."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

import pluggy

from editsuite import hookspecs
from editsuite.contracts import EditSuiteError, PluginId, describe, unknown

KINDS = ("editor", "metric", "dataset", "analyzer")


@dataclass(frozen=True)
class Entry:
    """A plugin as installed. `kind` is "unknown" where its package broke before it could say."""

    kind: str
    name: str
    package: str
    version: str
    summary: str = ""
    error: str | None = None
    target: type | str = field(default="", repr=False)

    @property
    def id(self) -> PluginId:
        return PluginId(name=self.name, package=self.package, version=self.version)

    def load(self) -> Any:
        """The plugin's class."""
        if self.error:
            raise EditSuiteError(f"The {self.kind} {self.name!r} cannot be used: {self.error}")
        try:
            return resolve_name(self.target) if isinstance(self.target, str) else self.target
        except Exception as error:
            raise EditSuiteError(
                f"The {self.kind} {self.name!r} of {self.package} failed to import: {describe(error)}"
            ) from error


@cache
def list_plugins() -> tuple[Entry, ...]:
    """Every installed plugin, by kind, and within a kind in the order that each package gives."""
    points = sorted(entry_points(group="editsuite"), key=lambda point: point.value)
    entries = [entry for point in points for entry in _entries(point)]
    entries = [_mark_clash(entry, entries) for entry in entries]
    return tuple(sorted(entries, key=lambda entry: (*KINDS, "unknown").index(entry.kind)))


def installed(kind: str) -> list[Entry]:
    """The usable plugins of one kind."""
    return [entry for entry in list_plugins() if entry.kind == kind and not entry.error]


def find(kind: str, name: str) -> Entry:
    entries = {entry.name: entry for entry in list_plugins() if entry.kind == kind}
    if name in entries:
        return entries[name]
    broken = [f" {e.package} failed to load: {e.error}." for e in list_plugins() if e.kind == "unknown"]
    raise EditSuiteError(unknown(kind, name, entries) + "".join(broken))


def _entries(point: EntryPoint) -> Iterator[Entry]:
    package, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
    # A manager for each entry point, since pluggy ends a hook call at the first plugin that raises.
    manager = pluggy.PluginManager("editsuite")
    manager.add_hookspecs(hookspecs)
    try:
        manager.register(point.load())
        manager.check_pending()  # a misspelt hook name
        for kind in KINDS:
            for plugins in getattr(manager.hook, f"editsuite_{kind}s")():
                for p in plugins:
                    yield Entry(kind, p.name, package, version, p.summary, p.unavailable, p.target)
    except (Exception, SystemExit) as error:
        yield Entry("unknown", point.name, package, version, error=describe(error))


def _mark_clash(entry: Entry, entries: list[Entry]) -> Entry:
    packages = [other.package for other in entries if (other.kind, other.name) == (entry.kind, entry.name)]
    if len(packages) == 1 or entry.kind == "unknown":
        return entry
    return replace(entry, error=f"{' and '.join(packages)} both define this name; uninstall one")
