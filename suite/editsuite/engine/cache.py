"""Tensors that are slow to compute, kept between runs under a hash of all that decides them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from editsuite.contracts import cache_dir, digest, replacing

FORMAT_VERSION = 1


def checksum(tensors: Iterable[Tensor]) -> str:
    """A fast hash of the bytes of some tensors."""
    state = xxhash.xxh3_128()
    for tensor in tensors:
        state.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return state.hexdigest()


def load(kind: str, key: Any) -> dict[str, Tensor] | None:
    """None if the entry is missing or damaged: either way it has to be computed."""
    try:
        with safe_open(_path(kind, key), "pt") as file:
            tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
            return tensors if (file.metadata() or {}).get("checksum") == checksum(tensors.values()) else None
    except (FileNotFoundError, SafetensorError):
        return None


def store(kind: str, key: Any, tensors: dict[str, Tensor]) -> None:
    tensors = {name: tensors[name].cpu().contiguous() for name in sorted(tensors)}
    with replacing(_path(kind, key)) as scratch:
        save_file(tensors, scratch, {"checksum": checksum(tensors.values())})


def _path(kind: str, key: Any) -> Path:
    return cache_dir() / kind / f"{digest([FORMAT_VERSION, key])[:32]}.safetensors"
