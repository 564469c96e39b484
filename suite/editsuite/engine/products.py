"""Matrix products with a frozen weight, which is where nearly all of the time goes."""

import os
from functools import cached_property
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

_CAPABILITY = torch.backends.cpu.get_cpu_capability()

# Measured on AVX2: oneDNN with a repacked weight is up to 2.4 times as fast as the default (MKL) below this
# many rows and no faster above. With AVX-512 it is twice as fast at any size and without repacking on AMD,
# where MKL does not use those units.
_FEW_ROWS = 320

# oneDNN and torch each keep a kernel for every shape, and our row counts vary: 1,024 of them hold up to 1 GB.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "128")


def supports_repacking(device: torch.device, dtype: torch.dtype) -> bool:
    vectors = _CAPABILITY.startswith("AVX")
    return (
        device.type == "cpu" and dtype == torch.float32 and vectors and torch.backends.mkldnn.is_available()
    )


class FrozenWeight:
    """Computes `x @ weight + bias`, with a gradient for `x` alone.

    With `repack`, each direction keeps a copy of the weight in oneDNN's layout, made when first needed.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, repack: bool) -> None:
        self.weight = weight  # [in, out]
        self.bias = None if bias is None else bias.contiguous()  # oneDNN ignores its strides
        self.repack = repack
        self.always_onednn = _CAPABILITY == "AVX512" and supports_repacking(weight.device, weight.dtype)
        # AVX2 has no half-precision products, and torch's stand-in is many times slower than fp32.
        self.widen = _CAPABILITY == "AVX2" and weight.device.type == "cpu" and weight.dtype.itemsize == 2

    def __call__(self, x: Tensor) -> Tensor:
        if x.device != self.weight.device:
            return self(x.to(self.weight.device)).to(x.device)
        onednn = self.always_onednn or (self.repack and len(x) < _FEW_ROWS)
        if self.widen or (onednn and len(x)):
            route = _WidenedProduct if self.widen else _OneDnnProduct
            product: Tensor = route.apply(x, self)  # type: ignore[no-untyped-call]
            return product
        return x @ self.weight if self.bias is None else torch.addmm(self.bias, x, self.weight)

    @cached_property
    def for_forward(self) -> Any:
        return self._for_onednn(self.weight.T)

    @cached_property
    def for_backward(self) -> Any:
        return self._for_onednn(self.weight)

    def _for_onednn(self, weight: Tensor) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256) if self.repack else weight


class _OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, frozen: FrozenWeight) -> Any:
        ctx.frozen = frozen
        return torch.ops.mkldnn._linear_pointwise(x, frozen.for_forward, frozen.bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(
            grads[0], ctx.frozen.for_backward, None, "none", [], ""
        ), None


class _WidenedProduct(torch.autograd.Function):
    """Sums in fp32 and rounds once, as half-precision units do. No fp32 weight outlives its product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, frozen: FrozenWeight) -> Any:
        ctx.frozen = frozen
        y = x.float() @ frozen.weight.float()
        return (y if frozen.bias is None else y.add_(frozen.bias)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return (grads[0].float() @ ctx.frozen.weight.float().T).to(grads[0].dtype), None


def product_rate(device: torch.device, dtype: torch.dtype, seconds: float = 0.3) -> float:
    """The most floating-point operations a second that a large product reaches here, by either route."""
    size = 1024 if device.type == "cpu" else 8192
    x, weight = (torch.randn(*shape, device=device).to(dtype) for shape in ((size, size), (size, 3 * size)))
    best = 0.0
    for repack in {False, supports_repacking(device, dtype)}:
        frozen, end = FrozenWeight(weight, None, repack), perf_counter() + seconds
        frozen(x)[0, 0].item()
        while (start := perf_counter()) < end or not best:
            frozen(x)[0, 0].item()  # waits for the device
            best = max(best, 2 * size * weight.numel() / (perf_counter() - start))
    return best
