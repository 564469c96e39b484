"""EasyEdit's side of a comparison: the settings of one of our runs, and the time inside its function."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from typing import Any
from unittest.mock import patch

import torch
import yaml
from harness import Bench, Measured, now, time_call
from operations import OperationCounter
from transformers import AutoConfig, AutoModelForCausalLM

from editsuite.contracts import Run
from editsuite.engine import Architecture
from editsuite_plugins.editors.easyedit.bridge import Bridge
from editsuite_plugins.editors.easyedit.checkout import methods
from editsuite_plugins.editors.easyedit.hparams import BridgeHparams

METHODS = {
    "rome": "ROME",
    "memit": "MEMIT",
    "lora": "LoRA",
    "ft": "FT",
    "r_rome": "R-ROME",
    "alphaedit": "AlphaEdit",
}
# EasyEdit demands these keys where we leave them unset or have no use for them.
_REQUIRED: dict[str, Any] = {
    "stats_dir": "unused",
    "attn_module_tmp": "unused",
    "mom2_dtype": "float32",
    "mom2_n_samples": None,
    "mom2_update_weight": 1,
    "P_loc": "unused",
    "kl_factor": 0,
    "norm_constraint": False,
}


def matching(bench: Bench, ours: Run, indices: list[int], **more: Any) -> dict[str, Any]:
    """The options that run EasyEdit with the settings, templates and covariance of our run."""
    editor, name = ours.config.editor, METHODS[ours.config.editor.name]
    with methods()[name].imported() as loaded:
        keys = {field.name for field in fields(loaded.hparams_class)} | BridgeHparams.model_fields.keys()
    values = _REQUIRED | _module_names(bench.args.model)
    values |= {key: value for key, value in editor.hparams.items() if value is not None}
    values["context_templates"] = ours.record.prepared.get("context_templates")
    file = bench.folder() / "hparams.yaml"
    file.write_text(yaml.safe_dump({key: value for key, value in values.items() if key in keys}))
    return bench.options(f"easyeditor:{name}", indices, hparams=file, **more)


def _module_names(name: str) -> dict[str, Any]:
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name))
    shape, head = Architecture.of(model), model.get_output_embeddings().weight
    norms = [n for n, module in model.named_modules() if "Norm" in type(module).__name__]
    return {
        "v_loss_layer": shape.depth - 1,
        "rewrite_module_tmp": shape.mlp_output("{}"),
        "layer_module_tmp": f"{shape.blocks}.{{}}",
        "mlp_module_tmp": shape.mlp_output("{}").rpartition(".")[0],
        "ln_f_module": next(n for n in reversed(norms) if not n.startswith(f"{shape.blocks}.")),
        "lm_head_module": next(n for n, p in model.named_parameters() if p is head).removesuffix(".weight"),
    }


def time_inside(options: dict[str, Any], counter: OperationCounter | None = None) -> Measured:
    """The seconds in EasyEdit's function, less those of inverting the covariance, which it does once."""
    seconds = 0.0

    def timed(function: Callable[..., Any], sign: int, mode: OperationCounter | None) -> Callable[..., Any]:
        def wrapper(*args: Any) -> Any:
            nonlocal seconds
            start = now()
            with mode or nullcontext():
                result = function(*args)
            seconds += sign * (now() - start)
            return result

        return wrapper

    with (
        patch.object(Bridge, "call", timed(Bridge.call, +1, counter)),
        patch.object(torch, "inverse", timed(torch.inverse, -1, None)),
    ):
        whole = time_call(options)
    return Measured(seconds, whole.peak_gb, whole.runs)
