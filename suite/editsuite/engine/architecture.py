"""Finds a model's blocks and projections from its structure, so that nobody writes module names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from editsuite.contracts import EditSuiteError


def is_projection(module: nn.Module) -> bool:
    return type(module) in (nn.Linear, Conv1D)  # not subclasses: a quantised one stores something else


def weight_of(projection: nn.Module) -> Tensor:
    """A view of the weight as [in, out]."""
    return in_by_out(projection.get_parameter("weight").detach(), projection)


def in_by_out(stored: Tensor, projection: nn.Module) -> Tensor:
    """GPT-2 stores a weight as [in, out], and everyone else transposed."""
    return stored if isinstance(projection, Conv1D) else stored.T


def _max_positions(config: PreTrainedConfig) -> int:
    """Texts stop short of where a model changes its rules, by a mask or for the whole batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [
        getattr(config, "max_position_embeddings", 2048),
        getattr(config, "attention_chunk_size", None),
        rope.get("original_max_position_embeddings") if rope.get("rope_type") == "longrope" else None,
    ]
    return min(filter(None, limits))


@dataclass(frozen=True)
class Architecture:
    model_type: str
    depth: int
    width: int
    vocab_size: int
    max_positions: int
    blocks: str
    """The name of the list of blocks: "transformer.h"."""
    mlp_path: str
    """The MLP's output projection within a block: "mlp.c_proj"."""
    projections: Mapping[str, tuple[int, int]]
    """(in, out) of every linear layer in the blocks, by full name. These are what an edit can change."""

    @classmethod
    def of(cls, model: PreTrainedModel) -> Self:
        config = model.config.get_text_config()
        depth, width = config.num_hidden_layers, config.hidden_size
        lists = [n for n, m in model.named_modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
        projections = {
            name: (weight_of(module).shape[0], weight_of(module).shape[1])
            for name, module in model.named_modules()
            if lists and name.startswith(f"{lists[0]}.") and is_projection(module)
        }
        # In a block, the last projection back to the model's width is the MLP's.
        outputs = [name for name, (_, size) in projections.items() if size == width]
        if not outputs or re.search("attn|attention|expert", outputs[-1]):
            raise EditSuiteError(
                f"{type(model).__name__} is not supported: editing needs a plain, unquantised MLP."
            )
        return cls(
            model_type=config.model_type,
            depth=depth,
            width=width,
            vocab_size=config.vocab_size,
            max_positions=_max_positions(config),
            blocks=lists[0],
            mlp_path=outputs[-1].removeprefix(f"{lists[0]}.{depth - 1}."),
            projections=projections,
        )

    def mlp_output(self, layer: int | str) -> str:
        """The full name of a block's MLP output projection, which is what ROME, MEMIT and FT edit."""
        return f"{self.blocks}.{layer}.{self.mlp_path}"

    @property
    def mlp_width(self) -> int:
        return self.projections[self.mlp_output(self.depth - 1)][0]

    def layer_of(self, projection: str) -> int:
        if projection not in self.projections:
            raise EditSuiteError(
                f"An edit names {projection!r}, which is not a linear layer in the model's blocks."
            )
        return int(projection.removeprefix(f"{self.blocks}.").partition(".")[0])

    def operations(self, tokens: float, scored: float = 0, blocks: int | None = None) -> float:
        """The floating-point operations of a forward pass. A backward pass to the inputs takes as many."""
        weights = sum(inputs * outputs for inputs, outputs in self.projections.values())
        share = 1 if blocks is None else blocks / self.depth
        return 2 * (tokens * weights * share + scored * self.width * self.vocab_size)

    def check_layers(self, key: str, layers: Iterable[int]) -> None:
        for layer in layers:
            if not 0 <= layer < self.depth:
                raise EditSuiteError(
                    f"{key}: there is no layer {layer}; the model has 0 to {self.depth - 1}."
                )
