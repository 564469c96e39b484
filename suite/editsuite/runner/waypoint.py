"""How far a sequence has come, its weights and its editor's state, in one file so that they always agree."""

from pathlib import Path

from torch import Tensor

from editsuite.contracts import Edit, EditSuiteError, State
from editsuite.engine import tensor_file
from editsuite.engine.saved_edit import pack, unpack

FILE = "waypoint.safetensors"
FORMAT_VERSION = 1
_STATE = "state."


def write(path: Path, updates: int, total: Edit, state: State) -> None:
    tensors, deltas = pack(total)
    tensors |= {_STATE + key: value for key, value in state.items() if isinstance(value, Tensor)}
    plain = {key: value for key, value in state.items() if not isinstance(value, Tensor)}
    info = {"format_version": FORMAT_VERSION, "updates": updates, "deltas": deltas, "state": plain}
    try:
        tensor_file.write(path, tensors, info)
    except TypeError as error:
        raise EditSuiteError(
            f"An editor's state may hold tensors, and beside them what JSON can hold: {error}."
        ) from error


def read(path: Path) -> tuple[int, Edit, State]:
    tensors, info = tensor_file.read(path)
    if info["format_version"] != FORMAT_VERSION:
        raise tensor_file.Damaged(f"{path} is from another release.")
    state = {key.removeprefix(_STATE): value for key, value in tensors.items() if key.startswith(_STATE)}
    return info["updates"], Edit(unpack(tensors, info["deltas"])), state | info["state"]
