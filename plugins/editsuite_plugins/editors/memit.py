"""MEMIT: Meng, Sharma, Andonian, Belinkov and Bau, "Mass-Editing Memory in a Transformer", 2023."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from editsuite.contracts import Edit, Group, LowRank
from editsuite.engine import Architecture, search_values, subject_keys, subject_states
from editsuite_plugins.editors.locating import LocatingEditor, LocatingHparams


class MemitHparams(LocatingHparams):
    mom2_update_weight: PositiveFloat
    v_loss_layer: int
    clamp_norm_factor: PositiveFloat = 0.75
    context_template_length_params: list[tuple[PositiveInt, PositiveInt]] = Field(default=[(10, 5)])
    mom2_adjustment: Literal[True] = True
    layer_selection: Literal["all"] = "all"

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        last = architecture.depth // 3
        return {
            "layers": list(range(max(last - 2, 0), last + 1)),
            # A key's own weight in the solve, k^T C^-1 k, is about the MLP's width.
            "mom2_update_weight": architecture.mlp_width * 2 // 3,
            "v_loss_layer": architecture.depth - 1,
        }

    def check(self, architecture: Architecture) -> None:
        super().check(architecture)
        architecture.check_layers("v_loss_layer", [self.v_loss_layer])


class MEMIT(LocatingEditor[MemitHparams]):
    hparams_type = MemitHparams

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        engine, layers = self.engine, self.hparams.layers
        requests = [request for group in groups for request in group.requests]
        sizes = [len(group.requests) for group in groups]

        values = search_values(
            engine,
            requests,
            self.templates,
            self.hparams,
            layers[-1],
            "block",
            loss_layer=self.hparams.v_loss_layer,
        )
        z = values.initial + values.delta  # [requests, width]: what the last edited block should output

        notes = iter(values.notes())
        edits = [Edit(notes=tuple(islice(notes, size))) for size in sizes]
        for done, layer in enumerate(layers):
            so_far = [edit for edit, size in zip(edits, sizes, strict=True) for _ in range(size)]
            keys = subject_keys(engine, requests, layer, self.templates, so_far)
            # The bare prompt counts as much as all the prefixed ones together.
            keys = (keys[:, 0] + keys[:, 1:].mean(1)) / 2 if len(self.templates) > 1 else keys[:, 0]
            current = (
                subject_states(engine, requests, layers[-1], "block", so_far) if done else values.initial
            )
            residuals = (z - current) / (len(layers) - done)

            module = engine.architecture.mlp_output(layer)
            updates = zip(edits, self.solve(layer, keys, sizes), residuals.split(sizes), strict=True)
            edits = [Edit((*e.deltas, LowRank(module, down, up)), notes=e.notes) for e, down, up in updates]
        return edits

    def solve(self, layer: int, keys: Tensor, sizes: Sequence[int]) -> list[Tensor]:
        """(weight C + K K^T)^-1 K for each group's keys K: [MLP width, size]. A variant replaces this.

        By Woodbury's identity that is A (I + K^T A)^-1 with A = (weight C)^-1 K, so a group of n requests
        needs only an n x n solve beyond the factor of C.
        """
        spread = self.covariances[layer].solve(keys) / self.hparams.mom2_update_weight  # rows are A^T
        solved = []
        for k, a in zip(
            keys.to(spread.device).double().split(list(sizes)), spread.split(list(sizes)), strict=True
        ):
            identity = torch.eye(len(k), dtype=k.dtype, device=k.device)
            solved.append(torch.linalg.solve_ex(identity + a @ k.T, a).result.T.float().to(keys.device))
        return solved
