"""Sampling with a cache of keys and values, each row under its own edit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import torch
from torch import Tensor

from editsuite.contracts import Edit, EditSuiteError
from editsuite.engine.attention import NOWHERE, AttentionSettings, KeysValues, attend
from editsuite.engine.memory import Budget
from editsuite.engine.network import Network
from editsuite.engine.overlay import assign_owners
from editsuite.engine.packing import Layout, Memory, Pack, Row, gather, padded
from editsuite.engine.scoring import Readout

_WINDOWS = 2**22
NOT_FINITE = "the logits to generate from are not finite"
BROKEN = -1
"""Stands for the tokens of a row whose logits were not finite. Sampling would make text of NaNs too."""


@dataclass(frozen=True)
class Draft:
    """A prompt to continue by `length` tokens."""

    ids: Sequence[int]
    length: int
    seed: int = 0
    edit: Edit = field(default_factory=Edit)

    def draws(self, steps: int) -> Tensor:
        """The row's own random numbers, so that its text does not depend on its batch or device."""
        draws = torch.rand(self.length, generator=torch.Generator().manual_seed(self.seed))
        return torch.cat([draws, torch.zeros(steps - self.length)])


@torch.no_grad()
def generate(
    network: Network,
    budget: Budget,
    drafts: Sequence[Draft],
    top_k: int | None,
    advance: Callable[[int], None] = lambda tokens: None,
) -> list[list[int]]:
    """The new tokens of each draft. The end-of-text token is one like any other here."""
    continuations: list[list[int]] = []
    steps, longest = max((d.length for d in drafts), default=0), max((len(d.ids) for d in drafts), default=0)
    cost = budget.cost(longest, scored=1, remembered=longest + steps)
    for batch in budget.fill(drafts, lambda draft: cost):
        owners, overlay = assign_owners([draft.edit for draft in batch], network.device)
        pack = Pack([Row(d.ids, owner) for d, owner in zip(batch, owners, strict=True)], network.device)
        last = Readout(pack, (row[-1] for row in pack.tokens))
        memory: Memory = {}
        hidden = network.run(pack, overlay, read=last.tokens, memory=memory)[0][last.slots]
        decoding = _Decoding(pack, memory, owners, steps, network.architecture.max_positions)
        draws = torch.stack([draft.draws(steps) for draft in batch], dim=1).to(network.device)
        written: list[Tensor] = []
        finite = torch.ones_like(draws[0], dtype=torch.bool)
        for step in range(steps):
            if step:
                hidden, _ = network.run(decoding.append(written[-1]), overlay)
            logits = network.logits(hidden)
            written.append(sample(logits, top_k, draws[step]))
            finite &= logits.amax(-1).isfinite()
            advance(len(batch))
        rows = torch.stack(written, dim=1).where(finite[:, None], BROKEN).tolist()
        continuations += [row[: draft.length] for row, draft in zip(rows, batch, strict=True)]
    return continuations


def unbroken(tokens: list[int]) -> list[int]:
    if BROKEN in tokens:
        raise EditSuiteError(NOT_FINITE)
    return tokens


def sample(logits: Tensor, top_k: int | None, draws: Tensor) -> Tensor:
    """[rows, vocabulary] and uniform draws [rows] -> [rows]."""
    if top_k is None:
        # The Gumbel-max trick. Among so many tokens, inverting the distribution function would let the
        # logits' rounding choose, and the text would differ from one batch size or machine to the next.
        windows = _gumbel_noise(logits.shape[1], logits.device).unfold(0, logits.shape[1], 1)
        return windows[(draws * _WINDOWS).long()].add_(logits).max(-1).indices
    best = logits.topk(top_k)
    cumulative = best.values.softmax(-1).cumsum_(-1)
    chosen = torch.searchsorted(cumulative, draws[:, None] * cumulative[:, -1:], right=True)
    return best.indices.gather(1, chosen.clamp(max=top_k - 1))[:, 0]


@lru_cache(maxsize=1)
def _gumbel_noise(vocabulary: int, device: torch.device) -> Tensor:
    """One pool, on which each draw picks a window. Fresh noise for every logit would be slow."""
    uniform = torch.rand(
        _WINDOWS + vocabulary, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    return (-(-uniform.log()).log()).float().to(device)


class _Decoding(Layout):
    """One new token in each row. The cache holds the padded prompts and then a column per step."""

    def __init__(
        self, prompts: Pack, memory: Memory, owners: list[int], steps: int, max_positions: int
    ) -> None:
        tokens, real = padded(prompts.tokens, prompts.device)  # [rows, longest prompt]
        super().__init__(tokens[:, 0], real.sum(1) - 1, owners)
        self.last_position = max_positions - 1
        self.filled = tokens.shape[1]
        self.key_positions = torch.nn.functional.pad(
            prompts.positions[tokens].where(real, NOWHERE), (0, steps)
        )
        self.cache = {
            layer: [
                torch.nn.functional.pad(gather(x, tokens).transpose(1, 2), (0, 0, 0, steps)).contiguous()
                for x in pair
            ]
            for layer, pair in memory.items()
        }  # [rows, key heads, columns, dim]

    def append(self, ids: Tensor) -> "_Decoding":
        # A row that is done runs on with the others, and must not run off the position embeddings.
        self.ids, self.positions = ids, (self.positions + 1).clamp(max=self.last_position)
        self.block_calls = []
        self.key_positions[:, self.filled] = self.positions
        self.filled += 1
        return self

    def attend(self, layer: int, query: Tensor, new: KeysValues, settings: AttentionSettings) -> Tensor:
        keys, values = (x[:, :, : self.filled] for x in self.cache[layer])
        keys[:, :, -1], values[:, :, -1] = new
        distance = self.positions[:, None] - self.key_positions[:, : self.filled]
        return attend(query[:, None], [(keys, values)], distance[:, None], settings)[:, 0]
