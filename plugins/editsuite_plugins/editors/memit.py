"""MEMIT: Meng, Sharma, Andonian, Belinkov and Bau, "Mass-Editing Memory in a Transformer", 2023."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal, TypeVar

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from editsuite.contracts import Edit, Group, LowRank, Request
from editsuite.engine import Architecture, Values, multiples, search_values, subject_keys, subject_states
from editsuite_plugins.editors.locating import LocatingEditor, LocatingHparams


class SpreadingHparams(LocatingHparams):
    v_loss_layer: int
    clamp_norm_factor: PositiveFloat = 0.75
    context_template_length_params: list[tuple[PositiveInt, PositiveInt]] = Field(default=[(10, 5)])
    mom2_adjustment: Literal[True] = True
    layer_selection: Literal["all"] = "all"

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        blocks = range(architecture.depth)
        return {"layers": [x for x in blocks if abs(x - len(blocks) // 4) <= 1], "v_loss_layer": blocks[-1]}

    def check(self, architecture: Architecture) -> None:
        super().check(architecture)
        architecture.check_layers("v_loss_layer", [self.v_loss_layer])


H = TypeVar("H", bound=SpreadingHparams)


class SpreadingEditor(LocatingEditor[H]):
    """MEMIT but for what its solve preserves, which a variant says in `spread`."""

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        engine, layers = self.engine, self.hparams.layers
        requests = [request for group in groups for request in group.requests]
        sizes = [len(group.requests) for group in groups]

        values = self.search(requests)
        z = values.initial + values.delta  # [requests, width]: what the last edited block should output

        notes = iter(values.notes())
        edits = [Edit(notes=tuple(islice(notes, size))) for size in sizes]
        for done, layer in enumerate(layers):
            so_far = [edit for edit, size in zip(edits, sizes, strict=True) for _ in range(size)]
            keys = self.keys(requests, layer, so_far)
            current = (
                subject_states(engine, requests, layers[-1], "block", so_far) if done else values.initial
            )
            residuals = (z - current) / (len(layers) - done)

            module = engine.architecture.mlp_output(layer)
            updates = zip(edits, self.solve(layer, keys, sizes), residuals.split(sizes), strict=True)
            edits = [Edit((*e.deltas, LowRank(module, down, up)), notes=e.notes) for e, down, up in updates]
        return edits

    def search(self, requests: Sequence[Request]) -> Values:
        hparams, layer = self.hparams, self.hparams.layers[-1]
        return search_values(
            self.engine, requests, self.templates, hparams, layer, "block", None, hparams.v_loss_layer
        )

    def keys(self, requests: Sequence[Request], layer: int, edits: Sequence[Edit]) -> Tensor:
        """[requests, MLP width]"""
        keys = subject_keys(self.engine, requests, layer, self.templates, edits)
        return template_weights(len(self.templates)).to(keys) @ keys

    def solve(self, layer: int, keys: Tensor, sizes: Sequence[int]) -> list[Tensor]:
        """(B + K K^T)^-1 K for each group's keys K: [MLP width, size]. B says what is to be preserved."""
        groups = zip(keys.split(list(sizes)), self.spread(layer, keys).split(list(sizes)), strict=True)
        return [woodbury(k, a).float().to(keys.device) for k, a in groups]

    @abstractmethod
    def spread(self, layer: int, keys: Tensor) -> Tensor:
        """B^-1 k for each key: [keys, MLP width] -> the same in fp64."""


def template_weights(count: int) -> Tensor:
    """The bare prompt counts as much as all the prefixed ones together."""
    return torch.tensor([1.0] if count == 1 else [0.5] + [0.5 / (count - 1)] * (count - 1))


def woodbury(keys: Tensor, spread: Tensor) -> Tensor:
    """(B + K K^T)^-1 K = A (I + K^T A)^-1 with A = B^-1 K, so n keys need only an n x n solve.

    K^T and A^T, each [n, MLP width] -> [MLP width, n].
    """
    identity = torch.eye(len(keys), dtype=spread.dtype, device=spread.device)
    solved: Tensor = torch.linalg.solve_ex(
        identity + spread @ keys.to(spread.device).double().T, spread
    ).result
    return solved.T


class MemitHparams(SpreadingHparams):
    mom2_update_weight: PositiveFloat

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        # A key's own weight in the solve, k^T C^-1 k, is about the MLP's width.
        return super().derive(architecture) | {"mom2_update_weight": architecture.mlp_width // 3}

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        weights = multiples(self.mom2_update_weight, 0.1, 0.25, 0.5, 2, 4)
        return super().candidates(architecture) | {"mom2_update_weight": weights}


class MEMIT(SpreadingEditor[MemitHparams]):
    hparams_type = MemitHparams

    def spread(self, layer: int, keys: Tensor) -> Tensor:
        return self.covariances[layer].solve(keys) / self.hparams.mom2_update_weight
