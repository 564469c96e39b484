"""An edit as a file that names its base model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_args

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor, nn

from editsuite.contracts import Delta, Edit, EditorInfo, EditSuiteError, ModelInfo, Request, explain
from editsuite.engine import tensor_file
from editsuite.engine.merging import check_finite, merged

FORMAT_VERSION = 1
FILE = "edit.safetensors"
_KINDS = {kind.__name__: kind for kind in get_args(Delta)}


class Origin(BaseModel, frozen=True):
    """Where an edit came from."""

    model: ModelInfo
    editor: EditorInfo
    seed: int
    requests: list[Request]


@dataclass(frozen=True, eq=False)
class SavedEdit:
    edit: Edit
    origin: Origin
    base: Sequence[str]
    """Hashes of the weights that the edit changes, as they were."""

    @classmethod
    def of(cls, edit: Edit, origin: Origin, base_model: nn.Module) -> Self:
        check_finite(edit)
        return cls(edit, origin, _hashes(edit, base_model))

    def save(self, folder: str | Path) -> Path:
        info = {"format_version": FORMAT_VERSION, "base": self.base, "prefix": self.edit.prefix}
        tensors, deltas = pack(self.edit)
        path = Path(folder, FILE)
        tensor_file.write(
            path, tensors, info | {"deltas": deltas, "origin": self.origin.model_dump(mode="json")}
        )
        return path

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """From the file, or the folder that holds it."""
        given = Path(folder).expanduser()
        path = given / FILE if given.is_dir() else given
        if not path.is_file():
            raise EditSuiteError(
                f"There is no {path}. `editsuite edit` saves one, and so does a finished --sequential run."
            )
        tensors, info = tensor_file.read(path)
        if (version := (info or {}).get("format_version")) != FORMAT_VERSION:
            raise EditSuiteError(
                f"{path} has format {version} and this editsuite reads {FORMAT_VERSION}; upgrade editsuite."
                if version
                else f"{path} is not a saved edit."
            )
        try:
            origin = Origin.model_validate(info["origin"])
        except ValidationError as error:
            raise EditSuiteError(f"{path} is not a saved edit: {explain(error, ())}") from error
        return cls(Edit(unpack(tensors, info["deltas"]), info["prefix"]), origin, info["base"])

    @contextmanager
    def applied(self, model: nn.Module, check_base: bool = True) -> Iterator[None]:
        """Writes the edit into a transformers model, and takes it off again bit for bit."""
        name = self.origin.model.name
        if self.edit.prefix:
            raise EditSuiteError(
                f"This edit is text to put before prompts, not weights: {self.edit.prefix!r}"
            )
        modules = dict(model.named_modules())
        for delta in self.edit.deltas:
            if delta.module not in modules:
                raise EditSuiteError(f"This edit is for {name}, and the model has no {delta.module}.")
            if modules[delta.module].get_parameter("weight").is_meta:
                raise EditSuiteError(f"The model's {delta.module} is offloaded, so it cannot be edited.")
        if check_base and not set(_hashes(self.edit, model)) & set(self.base):
            raise EditSuiteError(
                f"This edit is for {name}, and the weights that it changes are different in this model: "
                "it is another checkpoint, or it is edited already."
            )
        with merged(self.edit, model):
            yield


def pack(edit: Edit) -> tuple[dict[str, Tensor], list[tuple[str, str]]]:
    """The deltas' tensors by name, and each delta's kind and module."""
    tensors = {
        f"{index}.{field.name}": getattr(delta, field.name)
        for index, delta in enumerate(edit.deltas)
        for field in fields(delta)[1:]
    }
    return tensors, [(type(delta).__name__, delta.module) for delta in edit.deltas]


def unpack(tensors: Mapping[str, Tensor], deltas: Sequence[Any]) -> tuple[Delta, ...]:
    return tuple(
        _KINDS[kind](module, *(tensors[f"{index}.{field.name}"] for field in fields(_KINDS[kind])[1:]))
        for index, (kind, module) in enumerate(deltas)
    )


def _hashes(edit: Edit, model: nn.Module) -> list[str]:
    """In both half precisions, so that one of them matches whichever type the checkpoint is loaded in."""
    weights = [model.get_parameter(f"{name}.weight") for name in sorted({d.module for d in edit.deltas})]
    return [tensor_file.checksum(w.to(dtype) for w in weights) for dtype in (torch.bfloat16, torch.float16)]
