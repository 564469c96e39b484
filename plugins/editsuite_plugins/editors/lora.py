"""LoRA (Hu et al. 2021), and AdaLoRA (Zhang et al. 2023) with its rank allocation never run.

Both add scale * B diag(E) A x to a projection. Plain LoRA has no E.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from editsuite.contracts import Edit, Editor, EditSuiteError, Group, LowRank, State, unknown
from editsuite.engine import (
    Adapter,
    Architecture,
    Engine,
    FineTuningHparams,
    Overlay,
    Term,
    fine_tune,
    listed,
)
from editsuite_plugins.editors.dropout import SeededDropout

_QUERY_AND_VALUE = ("c_attn", "query_key_value", "qkv_proj", "q_proj", "v_proj")


class LoraHparams(FineTuningHparams):
    """Empty `layers` means all of them."""

    target_modules: Annotated[list[str], listed, Field(min_length=1)]
    lora_type: Literal["lora", "adalora"] = "lora"
    rank: PositiveInt = 8
    init_r: PositiveInt = 12
    """AdaLoRA's rank."""
    orth_reg_weight: NonNegativeFloat = 0.5
    lora_alpha: PositiveFloat = 32
    lora_dropout: float = Field(0.1, ge=0, lt=1)
    num_steps: PositiveInt = 30
    lr: PositiveFloat = 5e-3

    unused = FineTuningHparams.unused | {"kl_factor", "norm_constraint"}

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        names = {name.rpartition(".")[2] for name in architecture.projections}
        return {"layers": [], "target_modules": [name for name in _QUERY_AND_VALUE if name in names]}

    @model_validator(mode="after")
    def _rank_is_used(self) -> Self:
        # EasyEdit's AdaLoRA files all carry `rank: 8`, to no effect. Any other value was meant to have one.
        if self.lora_type == "adalora" and self.rank != 8:
            raise ValueError("AdaLoRA ignores rank; set init_r instead")
        return self

    def check(self, architecture: Architecture) -> None:
        super().check(architecture)
        for target in self.target_modules:
            if not any(name.endswith(f".{target}") for name in architecture.projections):
                names = {name.rpartition(".")[2] for name in architecture.projections}
                raise EditSuiteError(f"target_modules: {unknown('projection', target, names)}")

    def shapes(self, architecture: Architecture) -> dict[str, list[tuple[int, int]]]:
        """For each adapted projection, the shapes of A, E and B^T."""
        rank = self.init_r if self.lora_type == "adalora" else self.rank
        return {
            name: [(rank, inputs), (rank, 1), (rank, outputs)]
            for name, (inputs, outputs) in architecture.projections.items()
            if name.endswith(tuple(f".{target}" for target in self.target_modules))
            and (not self.layers or architecture.layer_of(name) in self.layers)
        }


class LoRA(Editor[LoraHparams]):
    hparams_type = LoraHparams

    def bytes_per_edit(self) -> int:
        shapes = self.hparams.shapes(self.engine.architecture).values()
        return 4 * 6 * sum(prod(shape) for module in shapes for shape in module)

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        adapters = LowRankAdapters(self.engine, self.hparams, groups)
        fine_tune(self.engine, groups, adapters, self.hparams, mean_over="tokens")
        return [Edit(deltas) for deltas in adapters.deltas()]

    def edit_next(self, group: Group, state: State) -> tuple[Edit, State]:
        """A sequence keeps training one adapter. The weights hold it as it was, so that is taken out."""
        adapters = LowRankAdapters(self.engine, self.hparams, [group])
        if state:
            adapters.vectors.data.copy_(state["adapter"])
            adapters.beneath = [LowRank(d.module, d.down, -d.up) for d in adapters.deltas()[0]]
        fine_tune(self.engine, [group], adapters, self.hparams, mean_over="tokens")
        return Edit((*adapters.beneath, *adapters.deltas()[0])), {"adapter": adapters.vectors.detach()}


class LowRankAdapters(Adapter):
    """All of an edit's factors are slices of one vector, so that a step is one kernel, not hundreds."""

    def __init__(self, engine: Engine, hparams: LoraHparams, groups: Sequence[Group]) -> None:
        self.hparams, self.adaptive = hparams, hparams.lora_type == "adalora"
        self.shapes = hparams.shapes(engine.architecture)
        self.modules = list(self.shapes)
        self.scale = hparams.lora_alpha / (
            hparams.init_r + 1e-5 if self.adaptive else hparams.rank
        )  # as peft
        self.dropout = SeededDropout(hparams.lora_dropout, [group.seed for group in groups], engine.device)
        self.vectors = torch.stack([self._start(group.seed) for group in groups]).to(engine.device)
        self.parameters = [self.vectors.requires_grad_()]
        self.beneath: Sequence[LowRank] = ()
        """Constant deltas, under the adapters."""

    def _start(self, seed: int) -> Tensor:
        random = torch.Generator().manual_seed(seed)
        parts = []
        for a, e, b in self.shapes.values():
            if self.adaptive:
                parts += [
                    0.02 * torch.randn(a, generator=random),
                    torch.zeros(e),
                    0.02 * torch.randn(b, generator=random),
                ]
            else:
                parts += [
                    (2 * torch.rand(a, generator=random) - 1) / a[1] ** 0.5,
                    torch.zeros(e),
                    torch.zeros(b),
                ]
        return torch.cat([part.flatten() for part in parts])

    def factors(self) -> dict[str, list[Tensor]]:
        """By module: A [edits, rank, in], E [edits, rank, 1] and B^T [edits, rank, out]."""
        parts = iter(self.vectors.split([prod(s) for shapes in self.shapes.values() for s in shapes], dim=1))
        return {name: [next(parts).unflatten(1, s) for s in shapes] for name, shapes in self.shapes.items()}

    def _gain(self, e: Tensor) -> Tensor | float:
        return self.scale * e.mT if self.adaptive else self.scale

    def overlay(self, epoch: int, batch: int) -> Overlay:
        def term(name: str, a: Tensor, e: Tensor, b: Tensor, x: Tensor) -> Tensor:
            return (self.dropout(x, [epoch, batch, name]) @ a.mT * self._gain(e)) @ b

        terms: dict[str, list[Term]] = {name: [partial(term, name, *f)] for name, f in self.factors().items()}
        for delta in self.beneath:
            terms[delta.module].append(partial(lambda d, x: x @ d.down @ d.up, delta))
        return Overlay(len(self.vectors), terms)

    def penalty(self) -> Tensor | None:
        penalties = []
        if self.adaptive:  # the mean distance of A A^T and B^T B from the identity
            grams = torch.stack([m @ m.mT for a, _, b in self.factors().values() for m in (a, b)])
            distances = (grams - torch.eye(grams.shape[-1], device=grams.device)).norm(dim=(2, 3))
            penalties.append(self.hparams.orth_reg_weight * distances.mean(0).sum())
        if self.hparams.weight_decay:
            penalties.append(self.hparams.weight_decay / 2 * self.vectors.square().sum())
        return torch.stack(penalties).sum() if penalties else None

    @torch.no_grad()
    def deltas(self) -> list[tuple[LowRank, ...]]:
        """Each edit's."""
        modules = [(name, a.mT * self._gain(e), b.clone()) for name, (a, e, b) in self.factors().items()]
        return [
            tuple(LowRank(name, down[i], up[i]) for name, down, up in modules)
            for i in range(len(self.vectors))
        ]
