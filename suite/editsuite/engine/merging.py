"""An edit written into a stock model's weights."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from editsuite.contracts import Bias, Delta, Dense, Edit, EditSuiteError, LowRank
from editsuite.engine.architecture import Architecture, weight_of


def _change(delta: Delta) -> Tensor:
    match delta:
        case LowRank():
            return delta.down.float() @ delta.up.float()
        case Dense():
            return delta.weight.float()
        case Bias():
            return delta.bias.float()


def summed(deltas: Iterable[Delta], device: torch.device) -> tuple[Dense | Bias, ...]:
    """The same change, as at most one `Dense` and one `Bias` for each projection."""
    totals: dict[tuple[type[Dense | Bias], str], Tensor] = {}
    for delta in deltas:
        key, change = (Bias if isinstance(delta, Bias) else Dense, delta.module), _change(delta).to(device)
        totals[key] = totals[key] + change if key in totals else change
    return tuple(kind(module, total.detach()) for (kind, module), total in totals.items())


def check_finite(edit: Edit) -> None:
    for delta in edit.deltas:
        if not all(x.isfinite().all() for x in vars(delta).values() if isinstance(x, Tensor)):
            raise EditSuiteError(f"the change to {delta.module} is not finite")


def check_fits(edit: Edit, architecture: Architecture) -> None:
    """Exactly, since torch would broadcast some wrong shapes."""
    for delta in edit.deltas:
        architecture.layer_of(delta.module)
        inputs, outputs = architecture.projections[delta.module]
        found = [tuple(x.shape) for x in vars(delta).values() if isinstance(x, Tensor)]
        rank = found[0][-1:]
        needed: dict[type, list[tuple[int, ...]]] = {
            LowRank: [(inputs, *rank), (*rank, outputs)],
            Dense: [(inputs, outputs)],
            Bias: [(outputs,)],
        }
        if found != needed[type(delta)] or not rank:
            raise EditSuiteError(
                f"A {type(delta).__name__} of shape {' and '.join(map(str, found))} does not fit "
                f"{delta.module}, which maps {inputs} values to {outputs}."
            )


@torch.no_grad()
def merge(edit: Edit, model: nn.Module) -> None:
    """Adds an edit's deltas to a stock model's weights, for good. Each weight is rounded once."""
    for name in _modules(edit):  # one at a time, since a dense change is as large as its weight
        projection = model.get_submodule(name)
        weight = weight_of(projection)
        for delta in summed((d for d in edit.deltas if d.module == name), weight.device):
            if isinstance(delta, Bias) and projection.bias is None:
                projection.bias = nn.Parameter(weight.new_zeros(weight.shape[1]))
            target = projection.get_parameter("bias") if isinstance(delta, Bias) else weight
            target.copy_(target + _change(delta))


def merge_into_copies(edit: Edit, model: nn.Module, originals: nn.Module) -> ExitStack:
    """Gives `model` weights of its own where the edit lies: those of `originals`, plus the edit.

    A fault undoes that, and so does closing the stack that is returned.
    """
    with ExitStack() as undo:
        for name in _modules(edit):
            parameters = model.get_submodule(name)._parameters
            undo.callback(parameters.update, dict(parameters))
            for key, x in originals.get_submodule(name)._parameters.items():
                parameters[key] = None if x is None else nn.Parameter(x.detach().clone(), x.requires_grad)
        merge(edit, model)
        return undo.pop_all()


@contextmanager
def merged(edit: Edit, model: nn.Module) -> Iterator[None]:
    """The model gets its very own parameters back, since subtracting the edit would leave rounding errors."""
    with merge_into_copies(edit, model, model):
        yield


def _modules(edit: Edit) -> list[str]:
    return list(dict.fromkeys(delta.module for delta in edit.deltas))
