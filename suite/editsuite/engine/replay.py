"""Runs once whatever training cannot change, and replays only the rest at each step."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from editsuite.engine.engine import Engine
from editsuite.engine.network import UNEDITED
from editsuite.engine.overlay import Overlay
from editsuite.engine.packing import Memory, Pack, Row
from editsuite.engine.scoring import Readout


@dataclass(frozen=True)
class Line:
    """A text to train on: the logits at `positions` should predict `targets`, each NLL counting `weight`.

    A line without targets is only watched: its logits are read, for a loss of the caller's own.
    """

    owner: int
    ids: Sequence[int]
    positions: Sequence[int]
    targets: Sequence[int] = ()
    weight: float = 0
    frozen: int = 0
    """How many leading tokens no step can affect."""

    def cost(self, engine: Engine, start: int) -> int:
        return engine.budget.cost(
            len(self.ids) - self.frozen,
            scored=len(set(self.positions)),
            remembered=self.frozen,
            trained_blocks=engine.architecture.depth - start,
        )


class Replay:
    """Keeps the frozen tokens' keys and values, and the other tokens' states on entering block `start`."""

    @torch.no_grad()
    def __init__(
        self,
        engine: Engine,
        lines: Sequence[Line],
        start: int,
        overlay: Overlay = UNEDITED,
    ) -> None:
        self.engine, self.lines, self.start = engine, lines, start
        frozen = Pack(
            [Row(li.ids[: li.frozen], li.owner if overlay.terms else 0) for li in lines], engine.device
        )
        memory: Memory = {}
        if frozen.owners:
            engine.network.run(frozen, overlay, read=frozen.index([]), memory=memory)
        self._rows = [
            Row(li.ids[li.frozen :], li.owner, past) for li, past in zip(lines, frozen.tokens, strict=True)
        ]
        pack = Pack(self._rows, engine.device, memory)
        self._hidden, _ = engine.network.run(pack, overlay, stop=start)
        self._tokens = pack.tokens
        self._memory = {layer: pair for layer, pair in memory.items() if layer >= start}
        self._latest: tuple[set[int], list[Stage]] = set(), []

    def stages(self, owners: Collection[int], whole: bool = False) -> list["Stage"]:
        """The passes that cover these owners' lines. With `whole`, each owner's are in one pass."""
        if self._latest[0] != set(owners):
            self._latest = set(owners), []  # frees the old stages before the new ones are made
            chosen = [index for index, line in enumerate(self.lines) if line.owner in self._latest[0]]
            units = [list(unit) for _, unit in groupby(chosen, lambda i: self.lines[i].owner if whole else i)]
            for filled in self.engine.budget.fill(
                units, lambda unit: sum(self.lines[i].cost(self.engine, self.start) for i in unit)
            ):
                batch = [i for unit in filled for i in unit]
                pack = Pack([self._rows[i] for i in batch], self.engine.device, self._memory)
                hidden = pack.take(self._hidden, [self._tokens[i] for i in batch])
                self._latest[1].append(Stage(pack, hidden, [self.lines[i] for i in batch]))
        return self._latest[1]


class Stage:
    """One pass of a step: its tokens, their states on entering the first replayed block, and its reads."""

    def __init__(self, pack: Pack, hidden: Tensor, lines: Sequence[Line]) -> None:
        self.pack, self.hidden = pack, hidden
        rows = list(zip(lines, pack.tokens, strict=True))
        reads = [(row[position - line.frozen], line) for line, row in rows for position in line.positions]
        self.readout = Readout(pack, (token for token, _ in reads))

        def select(wanted: bool) -> tuple[Tensor, Tensor]:
            chosen = [i for i, (_, line) in enumerate(reads) if bool(line.targets) == wanted]
            return self.readout.slots[pack.index(chosen)], pack.index([reads[i][1].owner for i in chosen])

        self._slots, self._owners = select(True)
        self._targets = pack.index([target for line in lines for target in line.targets])
        self._weights = torch.tensor(
            [line.weight for line in lines for _ in line.targets], device=pack.device
        )
        self.watched, self.watched_owners = select(False)
        heads = {row[0]: line.owner for line, row in rows}
        self.heads, self.head_owners = pack.index(list(heads)), pack.index(list(heads.values()))
        """The first token of each line that is not frozen."""

    def nll(self, log_probs: Tensor, owners: int) -> Tensor:
        """[read tokens, vocabulary] -> each owner's weighted NLL [owners]."""
        nlls = -log_probs[self._slots, self._targets] * self._weights
        return nlls.new_zeros(owners).index_add(0, self._owners, nlls)
