"""An edit as a file that names its base model. The file may be anyone's, so all of it is checked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_args

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor
from transformers import PreTrainedModel

from editsuite.contracts import Delta, Edit, EditorInfo, EditSuiteError, ModelInfo, Request, describe
from editsuite.engine import tensor_file
from editsuite.engine.architecture import Architecture
from editsuite.engine.merging import check_finite, check_fits, merged

FORMAT_VERSION = 1
FILE = "edit.safetensors"
_KINDS = {kind.__name__: kind for kind in get_args(Delta)}
_SAMPLED = 4096


class Origin(BaseModel, frozen=True):
    """Where an edit came from."""

    model: ModelInfo
    editor: EditorInfo
    seed: int
    requests: list[Request]


class _Header(BaseModel):
    format_version: int = FORMAT_VERSION
    base: list[str]
    prefix: str
    deltas: list[tuple[str, str]]
    origin: Origin


@dataclass(frozen=True, eq=False)
class SavedEdit:
    edit: Edit
    origin: Origin
    base: Sequence[str]
    """Hashes of the weights that the edit was made for."""

    @classmethod
    def of(cls, edit: Edit, origin: Origin, base_model: PreTrainedModel) -> Self:
        check_fits(edit, Architecture.of(base_model))
        check_finite(edit)
        return cls(edit, origin, _hashes(edit, base_model))

    def save(self, folder: str | Path) -> Path:
        if not isinstance(self.edit.prefix, str):
            raise EditSuiteError("An edit that chooses a prefix for each prompt cannot be saved.")
        tensors, deltas = pack(self.edit)
        header = _Header(base=list(self.base), prefix=self.edit.prefix, deltas=deltas, origin=self.origin)
        path = Path(folder, FILE).expanduser()
        tensor_file.write(path, tensors, header.model_dump(mode="json"))
        return path

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """From the file, or the folder that holds it."""
        given = Path(folder).expanduser()
        path = given / FILE if given.is_dir() else given
        if not path.is_file():
            raise EditSuiteError(
                f"There is no {path}. `editsuite edit` saves one, and so does a finished --sequential run "
                "whose editor returns deltas."
            )
        try:
            tensors, info = tensor_file.read(path)
            if not isinstance(info, dict) or "format_version" not in info:
                raise EditSuiteError(f"{path} is not a saved edit.")
            if info["format_version"] != FORMAT_VERSION:
                raise EditSuiteError(
                    f"{path} has format {info['format_version']!r} and this editsuite reads "
                    f"{FORMAT_VERSION}; upgrade editsuite."
                )
            header = _Header.model_validate(info)
            edit = Edit(unpack(tensors, header.deltas), header.prefix)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise EditSuiteError(f"{path} is not a saved edit: its {key!r} is missing or wrong.") from error
        except (KeyError, ValueError, RecursionError) as error:
            raise EditSuiteError(f"{path} is not a saved edit ({describe(error)}).") from error
        if tensors.keys() != pack(edit)[0].keys():
            raise EditSuiteError(f"{path} is not a saved edit: it has tensors that belong to no delta.")
        if not all(x.is_floating_point() and x.float().isfinite().all() for x in tensors.values()):
            raise EditSuiteError(f"{path} holds values that are not finite floating-point numbers.")
        return cls(edit, header.origin, header.base)

    def check_is_weights(self) -> None:
        if self.edit.prefix:
            raise EditSuiteError(
                f"This edit is text to put before prompts, not weights: {self.edit.prefix!r}"
            )

    @contextmanager
    def applied(self, model: PreTrainedModel, check_base: bool = True) -> Iterator[None]:
        """Writes the edit into a transformers model, and takes it off again bit for bit."""
        self.check_is_weights()
        base = self.origin.model
        if not isinstance(model, PreTrainedModel):
            raise EditSuiteError(f"An edit goes into a transformers model, not a {type(model).__name__}.")
        if any(weight.is_meta for weight in model.parameters()):
            raise EditSuiteError("Some of the model's weights are offloaded, so it cannot be edited.")
        try:
            check_fits(self.edit, Architecture.of(model))
        except EditSuiteError as error:
            raise EditSuiteError(f"This edit is for {base.name!r}. {error}") from error
        if check_base and not set(_hashes(self.edit, model)) & set(self.base):
            raise EditSuiteError(
                f"This edit is for {base.name!r} in {base.dtype}, and this model's weights are different: "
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


def _hashes(edit: Edit, model: PreTrainedModel) -> list[str]:
    """Of the projections that the edit changes, and the start of every other, which tells a fine-tune.

    In both half precisions, so that one of them matches whichever type the checkpoint is loaded in.
    """
    changed = {delta.module for delta in edit.deltas}
    weights = [
        weight if name in changed else weight.flatten()[:_SAMPLED]
        for name in sorted(Architecture.of(model).projections)
        for _, weight in sorted(model.get_submodule(name).named_parameters())
    ]
    return [tensor_file.checksum(w.to(dtype) for w in weights) for dtype in (torch.bfloat16, torch.float16)]
