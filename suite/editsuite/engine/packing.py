"""Lays the rows of many edits end to end as one flat sequence, so that no matrix product sees padding."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from editsuite.engine.attention import NOWHERE, AttentionSettings, KeysValues, attend

Memory = dict[int, KeysValues]
"""By layer, the keys and values of a pack that has been run: [tokens, key heads, dim] twice."""


@dataclass(frozen=True)
class Row:
    ids: Sequence[int]
    owner: int = 0
    """Which edit lies over the row."""
    past: Sequence[int] = ()
    """The tokens that come before `ids`, as indices into a `Memory`."""


class Layout(ABC):
    """A flat sequence of tokens that knows whose each token is and which others it sees."""

    def __init__(self, ids: Tensor, positions: Tensor, owners: Sequence[int]) -> None:
        self.ids = ids  # [tokens]
        self.positions = positions  # [tokens]
        self.owners = owners
        self.device = ids.device
        self.block_calls: list[tuple[Tensor, tuple[Any, ...], dict[str, Any]]] = []
        """What the stock model passes to each block for these tokens. `Network` fills it in."""

    @abstractmethod
    def attend(self, layer: int, query: Tensor, new: KeysValues, settings: AttentionSettings) -> Tensor:
        """All tensors are [tokens, heads, dim]."""

    def index(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)

    def by_owner(self, x: Tensor, owners: int) -> Tensor:
        """[tokens, features] -> [owners, most tokens of one owner, features], padded with zeros."""
        slots, most = self._slots
        return x.new_zeros(owners * most, x.shape[1]).index_copy_(0, slots, x).view(owners, most, -1)

    def by_token(self, x: Tensor) -> Tensor:
        """The inverse of `by_owner`."""
        return x.flatten(0, 1).index_select(0, self._slots[0])

    @cached_property
    def _slots(self) -> tuple[Tensor, int]:
        most = max(Counter(self.owners).values())
        seen: Counter[int] = Counter()
        slots = []
        for owner in self.owners:
            slots.append(owner * most + seen[owner])
            seen[owner] += 1
        return self.index(slots), most


class Pack(Layout):
    """Rows of one owner that begin alike share the tokens of that beginning, which are then run once."""

    def __init__(self, rows: Sequence[Row], device: torch.device, memory: Memory | None = None) -> None:
        self.rows = rows
        self.memory = memory or {}
        self.tokens: list[list[int]] = []
        """For each row, where its tokens are in the flat sequence."""
        self._branches: list[_Branch] = []

        tree: dict[tuple[object, int], int] = {}  # (parent, token id) -> index
        positions: list[int] = []
        owners: list[int] = []
        for row in rows:
            known, tokens = len(tree), []
            parent: object = (row.owner, tuple(row.past))
            for token_id in row.ids:
                parent = tree.setdefault((parent, token_id), len(tree))
                tokens.append(parent)
            self.tokens.append(tokens)
            if new := len(tree) - known:
                length = len(row.past) + len(tokens)
                positions += range(length - new, length)
                owners += [row.owner] * new
                self._branches.append(_Branch(row.past, tokens, tokens[-new:]))

        ids = torch.tensor([token_id for _, token_id in tree], dtype=torch.long, device=device)
        super().__init__(ids, torch.tensor(positions, dtype=torch.long, device=device), owners)

    def attend(self, layer: int, query: Tensor, new: KeysValues, settings: AttentionSettings) -> Tensor:
        buckets, order = self._buckets
        if not torch.is_grad_enabled():
            # Only then do cases share tokens. A masked NaN in a value would reach the shared ones before
            # it, as 0 * NaN, so it moves to the key, which the mask does hide.
            new = new[0] + 0 * new[1].sum(-1, keepdim=True), new[1].nan_to_num(0, 0, 0)
        outputs = [bucket.attend(layer, query, new, settings).flatten(0, 1) for bucket in buckets]
        return torch.cat(outputs).index_select(0, order)

    def take(self, states: Tensor, tokens: Sequence[Sequence[int]]) -> Tensor:
        """Another pack's `states` in this pack's order, given the `tokens` that our rows have in that one."""
        source = [0] * len(self.owners)
        for ours, theirs in zip(self.tokens, tokens, strict=True):
            for token, other in zip(ours, theirs, strict=True):
                source[token] = other
        return states.index_select(0, self.index(source))

    @cached_property
    def _buckets(self) -> tuple[list["_Bucket"], Tensor]:
        """Branches of like length are padded together. Also where each token is among their outputs."""
        alike = defaultdict(list)
        for branch in self._branches:
            keys = len(branch.past) + len(branch.keys)
            alike[(len(branch.queries) - 1).bit_length(), (keys // 32).bit_length()].append(branch)
        buckets = [_Bucket(branches, self) for branches in alike.values()]
        order, offset = [0] * len(self.owners), 0
        for bucket, branches in zip(buckets, alike.values(), strict=True):
            for branch in branches:
                first, count = branch.queries[0], len(branch.queries)
                order[first : first + count] = range(offset, offset + count)
                offset += bucket.queries.shape[1]
        return buckets, self.index(order)


@dataclass(frozen=True)
class _Branch:
    """The tokens that a row adds to the pack, and all that they see."""

    past: Sequence[int]
    keys: Sequence[int]
    queries: Sequence[int]


class _Bucket:
    def __init__(self, branches: Sequence[_Branch], pack: Pack) -> None:
        self.memory = pack.memory
        self.queries, _ = padded([branch.queries for branch in branches], pack.device)
        self.keys, has_key = padded([branch.keys for branch in branches], pack.device)
        self.past, has_past = padded([branch.past for branch in branches], pack.device)
        positions = torch.cat([has_past.cumsum(1) - 1, pack.positions[self.keys]], dim=1)
        positions = positions.where(torch.cat([has_past, has_key], dim=1), NOWHERE)
        self.distance = pack.positions[self.queries][:, :, None] - positions[:, None, :]
        self._has_past = has_past[:, None, :, None]
        self._recalled: Memory = {}

    def attend(self, layer: int, query: Tensor, new: KeysValues, settings: AttentionSettings) -> Tensor:
        parts = [(gather(new[0], self.keys).transpose(1, 2), gather(new[1], self.keys).transpose(1, 2))]
        if self.past.numel():
            parts.insert(0, self._recall(layer))
        return attend(gather(query, self.queries), parts, self.distance, settings)

    def _recall(self, layer: int) -> KeysValues:
        if layer not in self._recalled:
            keys, values = (gather(x, self.past).transpose(1, 2).contiguous() for x in self.memory[layer])
            # A row with no past is padded with someone else's token, whose NaN must not reach it.
            self._recalled[layer] = (
                keys.masked_fill_(~self._has_past, 0),
                values.masked_fill_(~self._has_past, 0),
            )
        return self._recalled[layer]


def padded(lists: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Lists as a matrix, and which entries are real.

    A list is padded with its own last entry: a masked NaN from another row would still spread, as 0 * NaN.
    """
    longest = max(map(len, lists))
    matrix = [[*items, *[items[-1] if items else 0] * (longest - len(items))] for items in lists]
    lengths = torch.tensor([len(items) for items in lists], device=device)
    real = torch.arange(longest, device=device) < lengths[:, None]
    return torch.tensor(matrix, dtype=torch.long, device=device), real


def gather(x: Tensor, index: Tensor) -> Tensor:
    """`x[index]`, with a much cheaper backward pass."""
    return x.index_select(0, index.flatten()).view(*index.shape, *x.shape[1:])
