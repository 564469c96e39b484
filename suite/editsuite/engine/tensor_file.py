"""A safetensors file with JSON beside its tensors, written whole or not at all, and checked when read."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from editsuite.contracts import EditSuiteError, replacing


class Damaged(EditSuiteError):
    pass


def checksum(tensors: Iterable[Tensor], text: str = "") -> str:
    """A fast hash of the bytes of some tensors."""
    state = xxhash.xxh3_128(text.encode())
    for tensor in tensors:
        state.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return state.hexdigest()


def write(path: Path, tensors: Mapping[str, Tensor], info: Any = None) -> None:
    # Copies, since safetensors refuses tensors that share their memory.
    own = {
        name: tensors[name].detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name in sorted(tensors)
    }
    text = "" if info is None else json.dumps(info)
    with replacing(path) as scratch:
        scratch.touch()
        usual = scratch.stat().st_mode  # safetensors makes its files private, even in a shared cache
        try:
            save_file(
                own, scratch, {"checksum": checksum(own.values(), text)} | ({"info": text} if text else {})
            )
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
        scratch.chmod(usual)


def read(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise Damaged(f"{path} is damaged: {error}") from error
    text = metadata.get("info", "")
    if metadata.get("checksum") != checksum(tensors.values(), text):
        raise Damaged(f"{path} is damaged, or editsuite did not write it: its checksum does not match.")
    return tensors, json.loads(text) if text else None
