"""The hook. It names the editor by a string, so that listing the plugins does not import torch."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_editors() -> list[Plugin]:
    return [Plugin("example", "Writes each new value under its subject's key", f"{__name__}.editor:Example")]
