"""AlphaEdit: Fang et al., "Null-Space Constrained Knowledge Editing for Language Models", 2024.

It is MEMIT with another solve: (P (K K^T + M) + L2 I) update^T = P K R^T. P projects onto the directions that
ordinary text hardly uses, and M sums K K^T over the earlier edits of a sequence. The solution lies within P,
so MEMIT's formula holds with G = P (P M P + L2 I)^-1 P in place of (weight C)^-1.
"""

from collections.abc import Mapping
from copy import copy
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor

from editsuite.contracts import Edit, EditSuiteError, Group, State
from editsuite.engine import Architecture, multiples
from editsuite_plugins.editors.memit import SpreadingEditor, SpreadingHparams, woodbury


class AlphaEditHparams(SpreadingHparams):
    nullspace_threshold: PositiveFloat = 0.02
    L2: PositiveFloat = 10

    unused = SpreadingHparams.unused | {"mom2_update_weight", "P_loc"}

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        return super().candidates(architecture) | {"L2": multiples(self.L2, 0.01, 0.1, 0.3, 3, 10)}


class AlphaEdit(SpreadingEditor[AlphaEditHparams]):
    hparams_type = AlphaEditHparams

    def prepare(self) -> Mapping[str, Any]:
        prepared, dimensions = super().prepare(), {}
        self.inverses: dict[int, Tensor] = {}  # G by layer: [MLP width, MLP width] in fp64
        for layer in self.hparams.layers:
            eigenvalues, eigenvectors = torch.linalg.eigh(self.covariances.pop(layer).moment())
            null = eigenvectors[:, eigenvalues < self.hparams.nullspace_threshold]
            if not null.numel():
                raise EditSuiteError(
                    f"nullspace_threshold leaves no direction to edit in layer {layer}, "
                    f"whose smallest eigenvalue is {eigenvalues[0]:.3g}."
                )
            self.inverses[layer], dimensions[layer] = null @ null.T / self.hparams.L2, null.shape[1]
        return {**prepared, "null_space_dimensions": dimensions}

    def spread(self, layer: int, keys: Tensor) -> Tensor:
        return keys.to(self.inverses[layer].device).double() @ self.inverses[layer]

    def edit_next(self, group: Group, state: State) -> tuple[Edit, State]:
        """The state is G, and not M, so that no update solves a system as large as the MLP."""
        now = copy(self)
        now.inverses = {layer: state.get(str(layer), g).to(g.device) for layer, g in self.inverses.items()}
        [edit] = now.edit([group])
        following = {}
        for layer, inverse in now.inverses.items():
            keys = self.keys(group.requests, layer, [edit] * len(group.requests))
            spread = now.spread(layer, keys)
            following[str(layer)] = torch.addmm(inverse, woodbury(keys, spread), spread, alpha=-1)
        return edit, following
