"""Learns how a model behaves by trying it, so that an unfamiliar one is never silently run wrongly."""

import torch
from transformers import PreTrainedModel

from editsuite.contracts import Bias, Edit, EditSuiteError, describe
from editsuite.engine.in_place import StockModel
from editsuite.engine.network import Network, view_of
from editsuite.engine.overlay import Overlay
from editsuite.engine.packing import Pack, Row

_IDS = [11, 7, 23, 5, 19, 13]


@torch.no_grad()
def check_against_stock(network: Network, model: PreTrainedModel) -> None:
    """Refuses a model whose packed pass differs from its own, as one with recurrent layers does."""
    unsupported = f"{type(model).__name__} is not supported"
    expected = StockModel(view_of(model).eval(), model.device).logits(_IDS).log_softmax(-1)
    if not expected.isfinite().all():
        raise EditSuiteError(f"The unedited model's logits are not finite in {model.dtype}.")
    try:
        if not network.attends_by_layout:
            raise EditSuiteError("it has an attention function of its own")
        pack = Pack([Row([*_IDS[:2], *_IDS]), Row(_IDS[::-1]), Row(_IDS)], network.device)
        found = network.logits(network.run(pack, read=pack.index(pack.tokens[-1]))[0]).log_softmax(-1)
    except Exception as error:
        raise EditSuiteError(f"{unsupported}: its blocks cannot run packed ({describe(error)}).") from error
    tolerance = 0.005 if model.dtype == torch.float32 else 0.25  # fp32 leaves room for a GPU's TF32
    if not (found - expected).abs().mean() <= tolerance * expected.std():
        raise EditSuiteError(f"{unsupported}: its packed forward pass differs from its own.")


@torch.no_grad()
def mlp_feeds_residual(network: Network) -> bool:
    """Whether adding to the MLP's output adds the same to the block's. Gemma 2 has a norm between them."""
    shape, pack = network.architecture, Pack([Row(_IDS)], network.device)
    before, _ = network.run(pack, stop=1)
    shift = 100 * before.float().norm() * torch.linspace(-1, 2, shape.width, device=network.device)
    shift = shift.clamp(-1e4, 1e4)  # within float16
    overlay = Overlay.of([Edit((Bias(shape.mlp_output(0), shift),))], network.device)
    moved = network.run(pack, overlay, stop=1)[0].float() - before.float()
    return bool(((moved - shift).norm(dim=1) < 0.02 * shift.norm()).all())
