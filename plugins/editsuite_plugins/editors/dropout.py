"""Dropout whose masks follow each edit's own seed, whatever else is in the batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from editsuite.contracts import digest

_POOL = 2**21 - 9  # a prime, so that multiplying by a salt permutes the offsets


class SeededDropout:
    """A generator per edit would cost a kernel per edit. Instead, each token's mask is a window on one pool
    of random draws, at an offset hashed from the edit's seed, the token's place and the occasion.
    """

    def __init__(self, rate: float, seeds: Sequence[int], device: torch.device) -> None:
        self.rate = rate
        self.seeds = torch.tensor([seed % _POOL for seed in seeds], device=device)
        draws = torch.rand(_POOL + 2**17, generator=torch.Generator().manual_seed(0))
        self.pool = ((draws >= rate) / (1 - rate)).to(device)

    def __call__(self, x: Tensor, occasion: Any) -> Tensor:
        """[edits, tokens, features] -> the same."""
        if not self.rate:
            return x
        salt = int(digest(occasion), 16)
        first, second = salt % (_POOL - 1) + 1, (salt >> 64) % _POOL
        mixed = (
            self.seeds[:, None] * first + second + 7919 * torch.arange(x.shape[1], device=x.device)
        ) % _POOL
        offsets = (mixed * mixed % _POOL * mixed + second) % _POOL
        return x * self.pool.unfold(0, x.shape[2], 1)[offsets]
