"""Edits stacked for one pass, each to be laid over the rows that it owns."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from editsuite.contracts import Bias, Delta, Dense, Edit, LowRank

Term = Callable[[Tensor], Tensor]
"""What edits add to a projection's output, from its input: [edits, tokens, in] -> [edits, tokens, out]."""


@dataclass(frozen=True)
class Overlay:
    edits: int = 1
    terms: Mapping[str, Sequence[Term]] = field(default_factory=dict)
    """By projection name."""

    @classmethod
    def of(cls, edits: Sequence[Edit], device: torch.device) -> Self:
        found: dict[tuple[str, type], list[list[Delta]]] = defaultdict(lambda: [[] for _ in edits])
        for owner, edit in enumerate(edits):
            for delta in edit.deltas:
                found[delta.module, type(delta)][owner].append(delta)
        terms = defaultdict(list)
        for (module, _), deltas in found.items():
            terms[module].append(_stack(deltas, device))
        return cls(len(edits), dict(terms))

    def plus(self, module: str, term: Term) -> "Overlay":
        return Overlay(self.edits, {**self.terms, module: [*self.terms.get(module, ()), term]})


def assign_owners(edits: Sequence[Edit], device: torch.device) -> tuple[list[int], Overlay]:
    """Given each row's edit, each row's owner and their overlay. All unedited rows have one owner."""
    owners: dict[Edit | None, int] = {}
    rows = [owners.setdefault(edit if edit.deltas else None, len(owners)) for edit in edits]
    return rows, Overlay.of([edit or Edit() for edit in owners], device)


def _stack(deltas: Sequence[Sequence[Delta]], device: torch.device) -> Term:
    """One term for each owner's deltas of one kind on one projection. An owner may have none."""
    sample = next(owned[0] for owned in deltas if owned)

    def factors(name: str) -> list[list[Tensor]]:
        return [[getattr(delta, name).to(device, torch.float32) for delta in owned] for owned in deltas]

    def summed(name: str) -> Tensor:
        total = torch.zeros(len(deltas), *getattr(sample, name).shape, device=device)
        for owner, owned in enumerate(factors(name)):
            for factor in owned:
                total[owner] += factor
        return total

    def joined(owners: list[list[Tensor]], size: int) -> Tensor:
        empty = torch.zeros(0, size, device=device)
        return pad_sequence([torch.cat([empty, *owned]) for owned in owners], batch_first=True)

    match sample:
        case LowRank():
            down = joined([[d.T for d in owned] for owned in factors("down")], len(sample.down))
            up = joined(factors("up"), sample.up.shape[1])  # [edits, highest rank, out]
            return lambda x: x @ down.mT @ up
        case Dense():
            weight = summed("weight")
            return lambda x: x @ weight
        case Bias():
            bias = summed("bias")
            return lambda x: bias[:, None].expand(-1, x.shape[1], -1)
