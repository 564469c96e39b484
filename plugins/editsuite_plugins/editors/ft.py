"""FT: fine-tuning of an MLP's output projection, with each weight kept near its start (Zhu et al. 2020)."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, PositiveFloat
from torch import Tensor

from editsuite.contracts import Bias, Delta, Dense, Edit, Editor, Group
from editsuite.engine import (
    Adapter,
    Architecture,
    Engine,
    FineTuningHparams,
    MlpHparams,
    Overlay,
    fine_tune,
    multiples,
    weight_of,
)

GOOD_ENOUGH = 0.01


class FtHparams(FineTuningHparams, MlpHparams):
    norm_constraint: Annotated[PositiveFloat | None, BeforeValidator(lambda v: None if v is False else v)] = (
        None
    )
    """How far each weight may move. `false` is no bound."""
    objective_optimization: Literal["target_new", "prompt_last"] = "target_new"

    unused = FineTuningHparams.unused | {"kl_factor"}

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        return {"layers": [architecture.depth // 3]}

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        bounds = multiples(self.norm_constraint or 1e-3, 0.1, 0.2, 0.5, 2, 5, 10)
        return super().candidates(architecture) | {"norm_constraint": [*bounds, None]}


class FT(Editor[FtHparams]):
    hparams_type = FtHparams

    def bytes_per_edit(self) -> int:
        shape = self.engine.architecture  # the change, its gradient and Adam's two moments
        return 4 * 4 * shape.mlp_width * shape.width * len(self.hparams.layers)

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        changes = WeightChanges(self.engine, self.hparams, len(groups))
        objective = self.hparams.objective_optimization
        fine_tune(self.engine, groups, changes, self.hparams, objective=objective, good_enough=GOOD_ENOUGH)
        return [changes.edit(index) for index in range(len(groups))]


class WeightChanges(Adapter):
    """Each edit's change to the weight of each module, and to its bias where it has one."""

    def __init__(self, engine: Engine, hparams: FtHparams, count: int) -> None:
        self.hparams, self.count, self.device = hparams, count, engine.device
        self.modules = [engine.architecture.mlp_output(layer) for layer in hparams.layers]
        self.originals: list[Tensor] = []
        self.weights: dict[str, Tensor] = {}  # [edits, in, out]
        self.biases: dict[str, Tensor] = {}  # [edits, 1, out]
        self.parameters: list[Tensor] = []
        for name in self.modules:
            module = engine.model.get_submodule(name)
            self.weights[name] = self._change_to(weight_of(module))
            if isinstance(module.bias, Tensor) and not (hparams.rewrite_module_tmp or "").endswith(".weight"):
                self.biases[name] = self._change_to(module.bias.detach()[None])

    def _change_to(self, original: Tensor) -> Tensor:
        self.originals.append(original.to(self.device))
        self.parameters.append(
            torch.zeros(self.count, *original.shape, device=self.device, requires_grad=True)
        )
        return self.parameters[-1]

    def overlay(self, epoch: int, batch: int) -> Overlay:
        terms = {
            name: [lambda x, name=name: x @ self.weights[name] + self.biases.get(name, 0)]
            for name in self.modules
        }
        return Overlay(self.count, terms)

    def penalty(self) -> Tensor | None:
        if not self.hparams.weight_decay:
            return None
        squares = [
            (original + change).square().sum()
            for original, change in zip(self.originals, self.parameters, strict=True)
        ]
        return self.hparams.weight_decay / 2 * torch.stack(squares).sum()

    def constrain(self) -> None:
        if bound := self.hparams.norm_constraint:
            for change in self.parameters:
                change.clamp_(-bound, bound)

    def edit(self, index: int) -> Edit:
        deltas: list[Delta] = [Dense(name, weight[index].detach()) for name, weight in self.weights.items()]
        deltas += [Bias(name, bias[index, 0].detach()) for name, bias in self.biases.items()]
        return Edit(tuple(deltas))
