"""What the model computes at a subject's last token."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from editsuite.contracts import Edit, Request
from editsuite.engine.engine import Engine
from editsuite.engine.overlay import assign_owners
from editsuite.engine.packing import Pack, Row
from editsuite.engine.scoring import Readout

Site = Literal["mlp", "block"]


def subject_keys(
    engine: Engine,
    requests: Sequence[Request],
    layer: int,
    templates: Sequence[str] = ("{}",),
    edits: Sequence[Edit] | None = None,
) -> Tensor:
    """The input of a layer's MLP output projection: [requests, templates, MLP width].

    `edits`, one for each request, are those already made.
    """
    return _read(engine, requests, layer, templates, edits, "key")


def subject_values(
    engine: Engine,
    requests: Sequence[Request],
    layer: int,
    templates: Sequence[str] = ("{}",),
    edits: Sequence[Edit] | None = None,
) -> Tensor:
    """That projection's output: [requests, templates, width]."""
    return _read(engine, requests, layer, templates, edits, "mlp")


def subject_states(
    engine: Engine,
    requests: Sequence[Request],
    layer: int,
    site: Site = "block",
    edits: Sequence[Edit] | None = None,
) -> Tensor:
    """The output of a block, or of its MLP, on the bare prompt: [requests, width]."""
    return _read(engine, requests, layer, ("{}",), edits, site)[:, 0]


@torch.no_grad()
def _read(
    engine: Engine,
    requests: Sequence[Request],
    layer: int,
    templates: Sequence[str],
    edits: Sequence[Edit] | None,
    site: Site | Literal["key"],
) -> Tensor:
    texts = []
    for request, edit in zip(requests, edits or [Edit()] * len(requests), strict=True):
        for template in templates:
            example, subject = engine.tokenizer.locate(request, template)
            texts.append((example.prompt[: subject + 1], edit))

    module, found = engine.architecture.mlp_output(layer), []
    for batch in engine.budget.fill(texts, lambda text: engine.budget.cost(len(text[0]))):
        owners, overlay = assign_owners([edit for _, edit in batch], engine.device)
        pack = Pack([Row(ids, owner) for (ids, _), owner in zip(batch, owners, strict=True)], engine.device)
        last = Readout(pack, (row[-1] for row in pack.tokens))
        hidden, taps = engine.network.run_edited(pack, overlay, last.tokens, stop=layer + 1, tap=[module])
        keys, values = (x[last.tokens] for x in taps[module])
        found.append({"key": keys, "mlp": values, "block": hidden}[site][last.slots])
    return torch.cat(found).float().view(len(requests), len(templates), -1)
