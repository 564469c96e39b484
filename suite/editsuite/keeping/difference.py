"""What a method that works in place did to the weights, as an edit that can be saved."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from editsuite.contracts import Bias, Delta, Dense, Edit, EditSuiteError, InPlace, Request
from editsuite.engine import Engine
from editsuite.engine.architecture import in_by_out
from editsuite.engine.in_place import Snapshot, StockModel
from editsuite.engine.merging import check_finite, merged
from editsuite.engine.network import view_of

_CANNOT = "which a saved edit cannot hold. `editsuite run` scores it."


def as_deltas(made: InPlace, engine: Engine, requests: Sequence[Request]) -> Edit:
    """Refuses a method that does anything but change the weights and biases of the blocks' projections."""
    examples = (engine.tokenizer.example(request.prompt, request.target_new) for request in requests)
    texts = [[*example.prompt, *example.target] for example in examples]
    snapshot = Snapshot(engine.model)
    before = dict(zip(dict(engine.model.named_parameters()), snapshot.weights, strict=True))
    with snapshot.edited(made) as edited:
        edit = Edit(_differences(before, edited.model, engine))
        expected = _summary(edited, texts)
    check_finite(edit)
    # A hook or a flag leaves no trace in the weights, so the deltas alone must give the same outputs.
    with merged(edit, view := view_of(engine.model).eval()):
        found = _summary(StockModel(view, engine.device), texts)
    if not torch.allclose(found, expected, rtol=1e-3, atol=1e-3):
        raise EditSuiteError(f"The editor changes more than weights, {_CANNOT}")
    return edit


def _differences(before: Mapping[str, Tensor], model: nn.Module, engine: Engine) -> tuple[Delta, ...]:
    after = dict(model.named_parameters())
    if {name: x.shape for name, x in after.items()} != {name: x.shape for name, x in before.items()}:
        raise EditSuiteError(f"The editor adds or replaces modules, {_CANNOT}")
    deltas: list[Delta] = []
    for name, weight in after.items():
        if torch.equal(now := weight.detach().cpu(), before[name]):
            continue
        module, _, part = name.rpartition(".")
        if module not in engine.architecture.projections:
            raise EditSuiteError(f"The editor changes {name}, {_CANNOT}")
        change = now.float() - before[name].float()
        if part == "bias":
            deltas.append(Bias(module, change))
        else:
            deltas.append(Dense(module, in_by_out(change, engine.model.get_submodule(module))))
    return tuple(deltas)


def _summary(model: StockModel, texts: Sequence[list[int]]) -> Tensor:
    """The ten largest log-probabilities after each token. All of them would not fit for many texts."""
    return torch.cat([model.logits(ids).log_softmax(-1).topk(10).values for ids in texts])
