"""Attention over short rows of tokens. It is the only part of a block in which tokens meet."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

KeysValues = tuple[Tensor, Tensor]

NOWHERE = 2**30
"""The position given to padding among the keys: it lies in every query's future."""


@dataclass(frozen=True)
class AttentionSettings:
    scale: float
    softcap: float | None
    window: int | None


def attend(
    query: Tensor, parts: Sequence[KeysValues], distance: Tensor, settings: AttentionSettings
) -> Tensor:
    """Causal attention to keys in parts, so that a constant part is never copied or given a gradient.

    query     [rows, queries, heads, dim]
    parts     each [rows, key heads, keys, dim] twice
    distance  [rows, queries, keys of all parts]: the query's position less the key's
    returns   [rows, queries, heads, dim]
    """
    rows, queries, heads, dim = query.shape
    key_heads = parts[0][0].shape[1]
    # Query heads that share a key head become more queries of that head.
    query = (query * settings.scale).transpose(1, 2).reshape(rows, key_heads, -1, dim)
    scores = torch.cat([query @ keys.mT for keys, _ in parts], dim=-1)
    if settings.softcap:
        scores = settings.softcap * torch.tanh(scores / settings.softcap)

    unseen = distance < 0
    if settings.window:
        unseen |= distance >= settings.window
    scores = scores.view(rows, heads, queries, -1).masked_fill(unseen[:, None], -torch.inf)
    weights = scores.softmax(-1).view(*query.shape[:3], -1).split([k.shape[2] for k, _ in parts], dim=-1)

    output: Tensor = weights[0] @ parts[0][1]
    for weight, (_, values) in zip(weights[1:], parts[1:], strict=True):
        output = output + weight @ values
    return output.view(rows, heads, queries, -1).transpose(1, 2)
