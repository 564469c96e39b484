"""What a hook hands over, and how a run records it."""

from dataclasses import dataclass

from pydantic import BaseModel


@dataclass(frozen=True)
class Plugin:
    name: str
    summary: str
    target: type | str
    """The class, or its "module:attr". The string keeps `list-plugins` from importing torch."""
    unavailable: str | None = None
    """Why it cannot run on this machine and what to do about it, if so."""


class PluginId(BaseModel, frozen=True):
    name: str
    package: str
    version: str
