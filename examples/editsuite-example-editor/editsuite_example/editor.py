"""The smallest change to one MLP that maps each subject's key to a new value. It needs no covariance."""

from collections.abc import Sequence
from typing import Any

from editsuite.contracts import Edit, Editor, Group, LowRank
from editsuite.engine import Architecture, ValueSearchHparams, search_values, subject_keys


class ExampleHparams(ValueSearchHparams):
    strength: float = 1.0
    """How much of the new value to write."""

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        return {"layers": [architecture.depth // 3]}


class Example(Editor[ExampleHparams]):
    hparams_type = ExampleHparams
    needs_subject = True

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        engine, hparams, layer = self.engine, self.hparams, self.hparams.layers[-1]
        requests = [request for group in groups for request in group.requests]
        sizes = [len(group.requests) for group in groups]
        templates = hparams.context_templates or ["{}"]

        # All groups go through the model together.
        keys = subject_keys(engine, requests, layer)[:, 0]  # [requests, MLP width]
        deltas = search_values(engine, requests, templates, hparams, layer, "mlp").delta  # [requests, width]

        module = engine.architecture.mlp_output(layer)
        return [
            Edit((LowRank(module, k.pinverse(), hparams.strength * d),))
            for k, d in zip(keys.split(sizes), deltas.split(sizes), strict=True)
        ]
