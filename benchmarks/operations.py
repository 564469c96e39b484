"""Counts the floating-point operations of the products, attention and solves that torch really executes."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

# Where each kind of product takes its left operand, whose last dimension is the one summed over.
_LEFT_OPERAND = {
    **dict.fromkeys(("mm", "bmm", "mv", "matmul", "linear", "_linear_pointwise", "mkldnn_linear"), 0),
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), 1),
}


class OperationCounter(TorchDispatchMode):
    """torch's FlopCounterMode knows neither oneDNN's products, nor attention on a CPU, nor solves."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.total = 0.0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.total += _operations(func.overloadpacket.__name__.rstrip("_"), args, result)
        return result


def _operations(name: str, args: Any, result: Any) -> float:
    if name in _LEFT_OPERAND:
        return float(2 * result.numel() * args[_LEFT_OPERAND[name]].shape[-1])
    if "scaled_dot_product" in name:
        products, (queries, keys) = (5, args[1:3]) if name.endswith("backward") else (2, args[:2])
        return float(2 * products * queries.numel() * keys.shape[-2])
    if name == "linalg_solve_triangular":
        return float(args[0].shape[-1] * result.numel())
    if name == "_linalg_solve_ex":
        return float(args[0].shape[-1] * (2 / 3 * args[0].numel() + 2 * args[1].numel()))
    return 0
