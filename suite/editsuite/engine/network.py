"""Runs the stock transformers blocks on packed tokens, from any block to any other, under an overlay.

No architecture is written again. The network is a view of the model that shares its weights and differs in
three ways: its linear layers know about overlays, its attention knows about packs, and its own forward pass
skips the blocks, so that it serves as the embedding and as the head while we call the blocks ourselves.
"""

import copy
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel
from transformers.activations import NewGELUActivation

from editsuite.contracts import EditSuiteError
from editsuite.engine.activation import TanhGelu
from editsuite.engine.architecture import Architecture, is_projection, weight_of
from editsuite.engine.attention import AttentionSettings
from editsuite.engine.memory import can_repack
from editsuite.engine.overlay import Overlay
from editsuite.engine.packing import Layout, Memory, Pack, Row
from editsuite.engine.products import FrozenWeight

M = TypeVar("M", bound=nn.Module)

Taps = dict[str, tuple[Tensor, Tensor]]
"""By projection name, its input and its output: [tokens, in] and [tokens, out]."""

UNEDITED = Overlay()


def view_of(model: M) -> M:
    """New modules around the same weights. Only a write into a weight reaches the original."""
    shared: dict[int, Any] = {id(p): nn.Parameter(p.detach(), p.requires_grad) for p in model.parameters()}
    for hook in (getattr(module, "_hf_hook", None) for module in model.modules()):
        offloaded = getattr(hook, "weights_map", None)  # where accelerate keeps those in main memory
        shared[id(offloaded)] = offloaded
    return copy.deepcopy(model, shared)


class Network:
    def __init__(self, model: PreTrainedModel, architecture: Architecture) -> None:
        self.architecture = architecture
        self.device = model.device
        self._model = view_of(model).eval().requires_grad_(False)
        self._model.set_attn_implementation("editsuite")  # which a model that cannot do it ignores
        self.attends_by_layout = self._model.config._attn_implementation == "editsuite"
        head, self._repack = self._model.get_output_embeddings(), can_repack(model)
        for name, module in list(self._model.named_modules()):
            if name in architecture.projections:
                self.replace(name, module)
            elif module is head and is_projection(module):
                self._model.set_submodule(name, _Head(_frozen(module, self._repack)))
            elif isinstance(module, NewGELUActivation):
                self._model.set_submodule(name, TanhGelu())

        self._blocks = list(self._model.get_submodule(architecture.blocks).children())
        self._calls: list[tuple[Tensor, tuple[Any, ...], dict[str, Any]]] = []
        self._final: Tensor | None = None
        for block in self._blocks:
            block.forward = self._skip_block

    def replace(self, name: str, projection: nn.Module) -> None:
        """From now on the projection called `name` has the weights of this stock one."""
        self._model.set_submodule(name, _Projection(name, _frozen(projection, self._repack)))

    def run(
        self,
        layout: Layout,
        overlay: Overlay = UNEDITED,
        *,
        hidden: Tensor | None = None,
        start: int = 0,
        stop: int | None = None,
        read: Tensor | None = None,
        tap: Iterable[str] = (),
        memory: Memory | None = None,
    ) -> tuple[Tensor, Taps]:
        """Runs blocks `start` to `stop - 1` on `hidden` [tokens, width], by default the embeddings.

        With `read`, distinct token indices, only those tokens' states are returned, and only theirs are
        valid in the last block's taps. `memory` is filled with every block's keys and values.
        """
        for module in overlay.terms:
            self.architecture.layer_of(module)  # raises for one that no block would apply
        calls = self._block_calls(layout)
        layers = range(start, len(self._blocks) if stop is None else stop)
        state = _Pass(layout, overlay, memory, frozenset(tap))
        hidden = calls[0][0] if hidden is None else hidden[None]
        token = _PASS.set(state)
        try:
            for layer in layers:
                state.layer, state.read = layer, read if layer == layers[-1] else None
                block, (_, args, kwargs) = self._blocks[layer], calls[layer]
                hidden = type(block).forward(block, hidden, *args, **kwargs)
        finally:
            _PASS.reset(token)
        return hidden[0] if read is None else hidden[0].index_select(0, read), state.taps

    def run_edited(
        self, pack: Pack, overlay: Overlay, read: Tensor, stop: int | None = None, tap: Sequence[str] = ()
    ) -> tuple[Tensor, Taps]:
        """`run` from the embeddings, with all owners sharing their tokens below the first edited block."""
        stop = self.architecture.depth if stop is None else stop
        start = min([*map(self.architecture.layer_of, [*overlay.terms, *tap]), stop - 1])
        shared = Pack([Row(row.ids) for row in pack.rows], self.device)
        hidden = pack.take(self.run(shared, stop=start)[0], shared.tokens)
        return self.run(pack, overlay, hidden=hidden, start=start, stop=stop, read=read, tap=tap)

    def logits(self, hidden: Tensor) -> Tensor:
        """[tokens, width] -> [tokens, vocabulary], through the model's own final norm, head and scaling."""
        blank = torch.zeros(1, len(hidden), dtype=torch.long, device=self.device)
        self._calls, self._final = [], hidden[None]
        try:
            logits: Tensor = self._model(input_ids=blank, position_ids=blank, use_cache=False).logits
        finally:
            self._calls, self._final = [], None
        return logits.squeeze(0).float()

    def _block_calls(self, layout: Layout) -> list[tuple[Tensor, tuple[Any, ...], dict[str, Any]]]:
        if not layout.block_calls:
            self._calls = []
            self._model.base_model(
                input_ids=layout.ids[None], position_ids=layout.positions[None], use_cache=False
            )
            layout.block_calls = self._calls
        return layout.block_calls

    def _skip_block(self, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        self._calls.append((hidden_states, args, kwargs))
        return hidden_states if self._final is None else self._final


@dataclass
class _Pass:
    """What the layers inside a stock block need to know, and have no argument for."""

    layout: Layout
    overlay: Overlay
    memory: Memory | None
    tapped: frozenset[str]
    taps: Taps = field(default_factory=dict)
    layer: int = 0
    read: Tensor | None = None
    only: Tensor | None = None
    """The tokens that still matter. After the last block's attention, they are those that are read."""


_PASS: ContextVar[_Pass] = ContextVar("pass")


def _frozen(projection: nn.Module, repack: bool) -> FrozenWeight:
    bias = dict(projection.named_parameters()).get("bias")
    return FrozenWeight(weight_of(projection), None if bias is None else bias.detach(), repack)


class _Projection(nn.Module):
    def __init__(self, name: str, product: FrozenWeight) -> None:
        super().__init__()
        self.name = name
        self.product = product

    def forward(self, inputs: Tensor) -> Tensor:
        state = _PASS.get()
        x = inputs.flatten(0, -2)  # [tokens, in]
        if state.only is None:
            y = self.product(x)
        else:
            y = self.product(x.index_select(0, state.only))
            y = y.new_zeros(len(x), y.shape[1]).index_copy_(0, state.only, y)
        if terms := state.overlay.terms.get(self.name):
            grouped = state.layout.by_owner(x.float(), state.overlay.edits)
            for term in terms:
                y = y + state.layout.by_token(term(grouped)).to(y.dtype)
        if self.name in state.tapped:
            state.taps[self.name] = x, y
        return y.view(*inputs.shape[:-1], -1)


class _Head(nn.Module):
    """Scores come from fp32 logits in any precision: near GPT-2's -100, bfloat16 has steps of 0.5."""

    def __init__(self, product: FrozenWeight) -> None:
        super().__init__()
        self.product = product
        self.weight = product.weight.T  # some models read its dtype
        bias = None if product.bias is None else product.bias.float()
        half = product.weight.dtype != torch.float32
        self.precise = FrozenWeight(product.weight.float(), bias, repack=False) if half else product

    def forward(self, hidden: Tensor) -> Tensor:
        x = hidden.squeeze(0)
        return (self.product(x) if x.requires_grad else self.precise(x.float())).unsqueeze(0)


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: object, **options: Any
) -> tuple[Tensor, None]:
    """In transformers' terms: [1, heads, tokens, dim] three times -> [1, tokens, heads, dim]."""
    if attention_mask is not None or options.get("s_aux") is not None:
        raise EditSuiteError("its attention has a mask or sinks of its own")
    state = _PASS.get()
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    settings = AttentionSettings(scale, options.get("softcap"), options.get("sliding_window"))
    q, k, v = (x.squeeze(0).transpose(0, 1).float() for x in (query, key, value))
    if state.memory is not None:
        state.memory[state.layer] = k.contiguous(), v.contiguous()
    state.only = state.read
    return state.layout.attend(state.layer, q, (k, v), settings).to(query.dtype).unsqueeze(0), None


AttentionInterface.register("editsuite", _attention)
