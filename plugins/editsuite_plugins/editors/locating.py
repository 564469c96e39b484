"""What ROME, MEMIT and their relatives prepare: context templates and the keys' covariance."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from editsuite.contracts import Column, Editor
from editsuite.engine import (
    Architecture,
    Covariance,
    CovarianceHparams,
    ValueSearchHparams,
    context_templates,
    covariance_source,
    covariances,
)


class LocatingHparams(ValueSearchHparams, CovarianceHparams):
    mom2_adjustment: bool = True
    """Whether to use the covariance."""

    def check(self, architecture: Architecture) -> None:
        super().check(architecture)
        if self.mom2_adjustment:
            covariance_source(self.corpus(architecture), self.layers, architecture)

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        found = super().candidates(architecture)
        if self.mom2_adjustment and self.corpus(architecture).kind == "npz":
            del found["layers"]  # the files are for these layers
        return found

    def operations(self, architecture: Architecture, requests: int) -> float:
        sampled = 1 + sum(count for _, count in self.context_template_length_params)
        rows = len(self.context_templates) if self.context_templates else sampled
        step = 2 * architecture.operations(
            4 * rows, scored=rows, blocks=architecture.depth - 1 - self.layers[-1]
        )
        tokens = (self.corpus(architecture).tokens or 0) if self.mom2_adjustment else 0
        return requests * self.v_num_grad_steps * step + 1.5 * architecture.operations(tokens, scored=tokens)


H = TypeVar("H", bound=LocatingHparams)


class LocatingEditor(Editor[H]):
    needs_subject = True
    columns: ClassVar[tuple[Column, ...]] = (
        Column("search_converged", "The value search converged", higher_is_better=True),
    )

    templates: Sequence[str]
    covariances: dict[int, Covariance]

    def inputs(self) -> Mapping[str, Any]:
        if not self.hparams.mom2_adjustment:
            return {}
        shape = self.engine.architecture
        return {"covariance": covariance_source(self.hparams.corpus(shape), self.hparams.layers, shape)}

    def prepare(self) -> Mapping[str, Any]:
        engine, hparams = self.engine, self.hparams
        self.templates = context_templates(engine, hparams, self.seed)
        prepared: dict[str, Any] = {"context_templates": self.templates}
        if hparams.mom2_adjustment:
            self.covariances = covariances(engine, hparams.layers, hparams.corpus(engine.architecture))
            tokens = self.covariances[hparams.layers[0]].tokens
            prepared["covariance"] = {"mom2_dataset": hparams.mom2_dataset, "tokens": tokens}
        return prepared
