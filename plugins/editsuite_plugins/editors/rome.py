"""ROME: Meng, Bau, Andonian and Belinkov, "Locating and Editing Factual Associations in GPT", 2022."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from editsuite.contracts import Edit, Group, LowRank, Request
from editsuite.engine import Architecture, Values, search_values, subject_keys
from editsuite_plugins.editors.locating import LocatingEditor, LocatingHparams


class RomeHparams(LocatingHparams):
    unused = LocatingHparams.unused | {"v_loss_layer"}  # ROME reads its loss from the final logits

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        return {"layers": [architecture.depth // 6]}  # higher up, an edit reaches more neighbours


class ROME(LocatingEditor[RomeHparams]):
    hparams_type = RomeHparams

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        # ROME has no batch form: a group's requests go in one after another, each on top of those before.
        edits = [Edit() for _ in groups]
        for turn in range(max(len(group.requests) for group in groups)):
            members = [i for i, group in enumerate(groups) if turn < len(group.requests)]
            requests = [groups[i].requests[turn] for i in members]
            for layer in self.hparams.layers:
                updates, notes = self.insert(requests, layer, [edits[i] for i in members])
                for i, update, note in zip(members, updates, notes, strict=True):
                    edits[i] = Edit((*edits[i].deltas, update), notes=(*edits[i].notes[:turn], note))
        return edits

    def insert(
        self, requests: Sequence[Request], layer: int, edits: Sequence[Edit]
    ) -> tuple[list[LowRank], list[dict[str, float]]]:
        """The update d u^T / (k . u) for each request, which adds d to the MLP's output for the key k."""
        engine, hparams = self.engine, self.hparams
        values = search_values(engine, requests, self.templates, hparams, layer, "mlp", edits)
        # [requests, templates, MLP width]
        keys = subject_keys(engine, requests, layer, self.templates, edits)

        u = keys.mean(1)
        if hparams.mom2_adjustment:
            u = self.covariances[layer].solve(u).float().to(keys.device)
        key, change = self.association(requests, layer, edits, keys, values)
        u = u / (key * u).sum(1, keepdim=True)

        module = engine.architecture.mlp_output(layer)
        updates = [LowRank(module, down[:, None], up[None]) for down, up in zip(u, change, strict=True)]
        return updates, values.notes()

    def association(
        self, requests: Sequence[Request], layer: int, edits: Sequence[Edit], keys: Tensor, values: Values
    ) -> tuple[Tensor, Tensor]:
        """The key k for which the MLP's output must change, and the change d. A variant replaces this."""
        return keys[:, 0], values.delta  # the bare prompt's, though u comes from the mean
