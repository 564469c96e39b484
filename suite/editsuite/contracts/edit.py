"""An edit is a value: a description of a change, which leaves the model as it is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class LowRank:
    """Adds `x @ down @ up` to the output of the linear layer called `module`."""

    module: str
    down: Tensor  # [in, rank]
    up: Tensor  # [rank, out]


@dataclass(frozen=True, eq=False)
class Dense:
    """Adds `x @ weight`, whichever way round the model stores its own."""

    module: str
    weight: Tensor  # [in, out]


@dataclass(frozen=True, eq=False)
class Bias:
    """Adds `bias`."""

    module: str
    bias: Tensor  # [out]


Delta = LowRank | Dense | Bias


@dataclass(frozen=True, eq=False)
class Edit:
    """What an editor makes of one group of requests. `Edit()` changes nothing."""

    deltas: tuple[Delta, ...] = ()
    prefix: str | Callable[[str], str] = ""
    """Text to put before every prompt, or a function that chooses it for each."""
    notes: tuple[Mapping[str, float], ...] = ()
    """For each request, figures about its editing. They become columns of the samples."""

    @property
    def empty(self) -> bool:
        return not (self.deltas or self.prefix)

    def prefix_for(self, prompt: str) -> str:
        return self.prefix if isinstance(self.prefix, str) else self.prefix(prompt)


@dataclass(frozen=True, eq=False)
class InPlace:
    """An edit by a method that writes into the weights or adds modules.

    The engine calls `apply` on a disposable view of the model, questions the model that it returns, and
    then restores the weights bit for bit. Such edits cannot share a pass, so they are slower.
    """

    apply: Callable[[nn.Module], nn.Module]
    seed: int = 0
    """For the global random generators while `apply` runs."""
