"""Log-probabilities of targets and of next tokens, with logits only where they are read."""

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

Ids = Sequence[int]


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
        logits, slots = _logits(network, [(e.inputs, e.predicting, edit) for e, edit in batch])
        scores += scored(logits, slots, [example for example, _ in batch])
    return scores


def scored(logits: Tensor, slots: Tensor, examples: Sequence[Example]) -> list[Scored]:
    """`slots` holds, for every target token in turn, its row of `logits` [tokens, vocabulary]."""
    targets = slots.new_tensor([token for example in examples for token in example.target])
    nlls = iter((-logits.log_softmax(-1)[slots, targets]).tolist())
    likeliest = iter(logits.max(-1).indices[slots].tolist())
    return [
        Scored(tuple(islice(nlls, len(e.target))), e.target, tuple(islice(likeliest, len(e.target))))
        for e in examples
    ]


@torch.no_grad()
def divergences(
    unedited: Network, network: Network, budget: Budget, pairs: Sequence[tuple[Ids, Ids, Edit]]
) -> list[float]:
    """For a prompt as the unedited model reads it, and as the edited one does, KL of the next token."""
    found: list[float] = []
    for batch in budget.fill(pairs, lambda pair: budget.cost(len(pair[0]) + len(pair[1]), scored=2)):
        # In two passes, since an overlay costs as much for rows that it leaves alone.
        before = next_logits(unedited, [(ids, Edit()) for ids, _, _ in batch])
        after = next_logits(network, [(ids, edit) for _, ids, edit in batch])
        found += kl_divergence(before, after).tolist()
    return found


@torch.no_grad()
def next_logits(network: Network, prompts: Sequence[tuple[Ids, Edit]]) -> Tensor:
    """[prompts, vocabulary]"""
    logits, slots = _logits(network, [(ids, [len(ids) - 1], edit) for ids, edit in prompts])
    return logits[slots]


def kl_divergence(logits: Tensor, other: Tensor) -> Tensor:
    """KL(logits || other): [rows, vocabulary] twice -> [rows]."""
    log_p, log_q = logits.log_softmax(-1), other.log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).sum(-1).clamp(min=0)  # rounding can leave it just under


def _logits(network: Network, rows: Sequence[tuple[Ids, Sequence[int], Edit]]) -> tuple[Tensor, Tensor]:
    """For rows of (ids, positions to read, edit): the distinct tokens' logits, and each read's among them."""
    owners, overlay = assign_owners([edit for _, _, edit in rows], network.device)
    pack = Pack([Row(ids, owner) for (ids, _, _), owner in zip(rows, owners, strict=True)], network.device)
    readout = Readout(
        pack, (tokens[p] for (_, read, _), tokens in zip(rows, pack.tokens, strict=True) for p in read)
    )
    hidden, _ = network.run_edited(pack, overlay, readout.tokens)
    return network.logits(hidden), readout.slots
