"""Log-probabilities of targets, with logits only where a target reads them."""

from collections.abc import Iterable, Sequence
from itertools import islice

import torch
from torch import Tensor

from editsuite.contracts import Edit, Scored
from editsuite.engine.memory import Budget
from editsuite.engine.network import Network
from editsuite.engine.overlay import assign_owners
from editsuite.engine.packing import Pack, Row
from editsuite.engine.tokens import Example


class Readout:
    """Tokens of a pack whose states are wanted. Several reads may fall on one token, which is run once."""

    def __init__(self, pack: Pack, tokens: Iterable[int]) -> None:
        distinct: dict[int, int] = {}
        self.slots = pack.index([distinct.setdefault(token, len(distinct)) for token in tokens])
        """For each read, its place in `tokens`."""
        self.tokens = pack.index(list(distinct))


@torch.no_grad()
def score(network: Network, budget: Budget, examples: Sequence[tuple[Example, Edit]]) -> list[Scored]:
    """Each example under its own edit."""
    scores: list[Scored] = []
    for batch in budget.fill(examples, lambda e: budget.cost(len(e[0].inputs), scored=len(e[0].target))):
        chosen = [example for example, _ in batch]
        owners, overlay = assign_owners([edit for _, edit in batch], network.device)
        pack = Pack([Row(e.inputs, owner) for e, owner in zip(chosen, owners, strict=True)], network.device)
        readout = Readout(
            pack, (row[p] for e, row in zip(chosen, pack.tokens, strict=True) for p in e.predicting)
        )
        hidden, _ = network.run_edited(pack, overlay, readout.tokens)
        targets = pack.index([token for example in chosen for token in example.target])
        nlls = iter(token_nlls(network.logits(hidden), readout.slots, targets).tolist())
        scores += [Scored(tuple(islice(nlls, len(example.target)))) for example in chosen]
    return scores


def token_nlls(logits: Tensor, slots: Tensor, targets: Tensor) -> Tensor:
    """[tokens, vocabulary], [reads], [reads] -> [reads]."""
    return -logits.log_softmax(-1)[slots, targets]
