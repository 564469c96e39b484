"""Tensors that are slow to compute, kept between runs under a hash of all that decides them."""

from contextlib import suppress
from pathlib import Path
from time import time
from typing import Any

from torch import Tensor

from editsuite.contracts import cache_dir, digest
from editsuite.engine import tensor_file

FORMAT_VERSION = 1
_ABANDONED = 24 * 3600  # seconds after which a half-written file is surely a killed run's


def load(kind: str, key: Any) -> dict[str, Tensor] | None:
    """None if the entry is missing or damaged: either way it has to be computed."""
    try:
        return tensor_file.read(_path(kind, key))[0]
    except (FileNotFoundError, tensor_file.Damaged):
        return None


def store(kind: str, key: Any, tensors: dict[str, Tensor]) -> None:
    path = _path(kind, key)
    for scratch in path.parent.glob(".*"):
        with suppress(FileNotFoundError, PermissionError):  # another run's, or another user's
            if time() - scratch.stat().st_mtime > _ABANDONED:
                scratch.unlink()
    tensor_file.write(path, tensors)


def _path(kind: str, key: Any) -> Path:
    return cache_dir() / kind / f"{digest([FORMAT_VERSION, key])[:32]}.safetensors"
