"""Chooses the device, and runs a model that is spread over several."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from editsuite.contracts import EditSuiteError
from editsuite.engine.architecture import is_projection
from editsuite.engine.memory import free_bytes
from editsuite.engine.network import view_of


def choose_device(name: str | None) -> torch.device:
    """By default the accelerator. Under torchrun, "cuda" is each process's own GPU."""
    name = name or str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise EditSuiteError(
            f"The device {name!r} cannot be used: {str(error).splitlines()[0][:200]}"
        ) from error


def room_for_weights() -> dict[int | str, int]:
    """transformers' `max_memory`. Left to itself it fills the first GPU, which holds all activations."""
    shares = [0.6, *[0.9] * torch.cuda.device_count()]
    gpus = {i: int(shares[i] * free_bytes(torch.device("cuda", i))) for i in range(torch.cuda.device_count())}
    return dict([*gpus.items(), ("cpu", int(0.9 * free_bytes(torch.device("cpu"))))])


def around_one_device(model: PreTrainedModel) -> PreTrainedModel:
    """A view of a spread model in which only the linear layers, nearly all of its size, stay where they are.

    They take their input from the first device and send their output back, so nothing else in the engine
    needs to know that there is more than one.
    """
    dispatched = any(hasattr(module, "_hf_hook") for module in model.modules())
    if not dispatched and len({weight.device for weight in model.parameters()}) == 1:
        return model
    if "disk" in getattr(model, "hf_device_map", {}).values():
        raise EditSuiteError("The model does not fit in the GPUs and main memory together; some is on disk.")
    view = view_of(model)
    if dispatched:
        from accelerate.hooks import remove_hook_from_module

        remove_hook_from_module(view, recurse=True)  # which brings offloaded weights into main memory
    home = view.device
    for module in view.modules():
        if not is_projection(module):
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                tensor.data = tensor.data.to(home)
    for module in filter(is_projection, view.modules()):
        if module.get_parameter("weight").device != home:
            module.register_forward_pre_hook(_fetch)
            module.register_forward_hook(lambda module, inputs, output: output.to(home))
    return view


def _fetch(module: nn.Module, inputs: tuple[Tensor, ...]) -> Any:
    return inputs[0].to(module.get_parameter("weight").device)
