"""Tensors that are slow to compute, kept between runs under a hash of all that decides them."""

from pathlib import Path
from typing import Any

from torch import Tensor

from editsuite.contracts import cache_dir, digest
from editsuite.engine import tensor_file

FORMAT_VERSION = 1


def load(kind: str, key: Any) -> dict[str, Tensor] | None:
    """None if the entry is missing or damaged: either way it has to be computed."""
    try:
        return tensor_file.read(_path(kind, key))[0]
    except (FileNotFoundError, tensor_file.Damaged):
        return None


def store(kind: str, key: Any, tensors: dict[str, Tensor]) -> None:
    tensor_file.write(_path(kind, key), tensors)


def _path(kind: str, key: Any) -> Path:
    return cache_dir() / kind / f"{digest([FORMAT_VERSION, key])[:32]}.safetensors"
