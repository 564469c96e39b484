"""Trains many independent edits at once, each with parameters and an Adam state of its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.optim.adam import adam

from editsuite.contracts import Group, Request
from editsuite.engine.architecture import Architecture
from editsuite.engine.engine import Engine
from editsuite.engine.overlay import Overlay
from editsuite.engine.replay import Line, Replay
from editsuite.engine.settings import LayerHparams, multiples

Objective = Literal["target_new", "prompt_last"]


class FineTuningHparams(LayerHparams):
    num_steps: PositiveInt = 25
    """Passes over an update's requests."""
    batch_size: PositiveInt = 1
    """An update of several requests takes a step for every so many."""
    lr: PositiveFloat = 5e-4
    weight_decay: NonNegativeFloat = 0

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        return super().candidates(architecture) | {
            "lr": multiples(self.lr, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 2)
        }

    def operations(self, architecture: Architecture, requests: int) -> float:
        blocks = architecture.depth - min(self.layers, default=0)
        return requests * self.num_steps * 2 * architecture.operations(8, scored=1, blocks=blocks)


class Adapter(ABC):
    """What is trained, for all edits in flight."""

    parameters: Sequence[Tensor]
    """Each is [edits, ...]."""
    modules: Sequence[str]
    """The projections that the overlay changes."""

    @abstractmethod
    def overlay(self, epoch: int, batch: int) -> Overlay:
        """The edits as they stand, for one forward pass."""

    def penalty(self) -> Tensor | None:
        """What to minimise besides the NLL, summed over the edits."""
        return None

    def constrain(self) -> None:  # noqa: B027 (optional)
        """Runs after each step."""


@torch.enable_grad()
def fine_tune(
    engine: Engine,
    groups: Sequence[Group],
    adapter: Adapter,
    hparams: FineTuningHparams,
    *,
    objective: Objective = "target_new",
    mean_over: Literal["requests", "tokens"] = "requests",
    good_enough: float | None = None,
) -> None:
    """Minimises the NLL of each group's targets on the bare prompts, in the adapter's parameters.

    A batch whose NLL is under `good_enough` takes no step, and an edit whose mean is under it is done.
    """
    count, size = len(groups), hparams.batch_size
    start = min(map(engine.architecture.layer_of, adapter.modules))
    batches = []  # the n-th holds the n-th batch of every group that has one
    for first in range(0, max(len(group.requests) for group in groups), size):
        parts = {e: part for e, group in enumerate(groups) if (part := group.requests[first : first + size])}
        lines = [line for e, part in parts.items() for line in _lines(engine, e, part, objective, mean_over)]
        batches.append((parts, Replay(engine, lines, start)))

    optimizer = _Adam(adapter.parameters, hparams.lr)
    training = set(range(count))
    for epoch in range(hparams.num_steps):
        epoch_nll = dict.fromkeys(training, 0.0)
        for batch, (parts, replay) in enumerate(batches):
            stepping = sorted(training & parts.keys())
            nll = torch.zeros(count, device=engine.device)
            for stage in replay.stages(stepping, whole=True):  # dropout follows a token's place in its edit
                overlay, read = adapter.overlay(epoch, batch), stage.readout.tokens
                final, _ = engine.network.run(
                    stage.pack, overlay, hidden=stage.hidden, start=start, read=read
                )
                stage_nll = stage.nll(engine.network.logits(final).log_softmax(-1), count)
                stage_nll.sum().backward()
                nll += stage_nll.detach()
            if (penalty := adapter.penalty()) is not None:
                penalty.backward()
            if good_enough is not None:
                nlls = nll.tolist()  # the loop's only wait for the device
                for e in stepping:
                    epoch_nll[e] += nlls[e] * len(parts[e]) / len(groups[e].requests)
                stepping = [e for e in stepping if not nlls[e] < good_enough]
            with torch.no_grad():
                optimizer.step(stepping)
                adapter.constrain()
        if good_enough is not None and not (
            training := {e for e in training if not epoch_nll[e] < good_enough}
        ):
            break


def _lines(
    engine: Engine, owner: int, requests: Sequence[Request], objective: Objective, mean_over: str
) -> list[Line]:
    examples = [engine.tokenizer.example(request.prompt, request.target_new) for request in requests]
    tokens = sum(len(example.target) for example in examples)
    lines = []
    for example in examples:
        weight = 1 / (tokens if mean_over == "tokens" else len(examples) * len(example.target))
        if objective == "target_new":
            lines.append(Line(owner, example.inputs, example.predicting, example.target, weight))
        else:
            last = [len(example.prompt) - 1] * len(example.target)
            lines.append(Line(owner, example.prompt, last, example.target, weight))
    return lines


class _Adam:
    """torch's fused Adam over each edit's slice of the parameters, so that an edit can sit out a step."""

    def __init__(self, parameters: Sequence[Tensor], lr: float) -> None:
        self.parameters, self.lr = parameters, lr
        self.states = [
            [x.unbind() for x in (p.detach(), torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(len(p)))]
            for p in parameters
        ]

    def step(self, edits: Sequence[int]) -> None:
        for parameter, state in zip(self.parameters, self.states, strict=True):
            if edits and parameter.grad is not None:
                values, means, squares, steps, grads = (
                    [slices[e] for e in edits] for slices in (*state, parameter.grad.unbind())
                )
                adam(
                    values, grads, means, squares, [], steps, fused=True, lr=self.lr,
                    beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
                )  # fmt: skip
            parameter.grad = None
