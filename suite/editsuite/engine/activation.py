"""GPT-2's and GPT-J's GELU, which transformers spells out in eight kernels."""

from math import pi, sqrt
from typing import Any

import torch
from torch import Tensor, nn

_LINEAR = 2 * sqrt(2 / pi)
_CUBIC = 0.044715 * _LINEAR


class TanhGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu" and x.dtype == torch.float32:
            result: Tensor = _BySigmoid.apply(x)  # type: ignore[no-untyped-call]
            return result
        return nn.functional.gelu(x, approximate="tanh")


class _BySigmoid(torch.autograd.Function):
    """The same function, as (1 + tanh u) / 2 = sigmoid 2u. On a processor, torch's tanh is slow."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        linear = x.new_tensor(_LINEAR)
        # The floor, at a gate of 4e-18, keeps out subnormal numbers, which some processors are slow on.
        gate = torch.addcmul(linear, x, x, value=_CUBIC).mul_(x).clamp_(min=-40).sigmoid_()
        y = x * gate
        if ctx.needs_input_grad[0]:
            inner = torch.addcmul(linear, x, x, value=3 * _CUBIC)
            ctx.save_for_backward(gate.addcmul_(inner, torch.addcmul(y, y, gate, value=-1)))  # the slope
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return grads[0] * ctx.saved_tensors[0]
